/* A TIFF whose bytes go through one of the engines, by libtiff's client I/O hooks. */
#pragma once

#include <tiffio.h>

#include "engine.h"

/* The first study's way: a ring is set up and torn down for each write. */
extern const struct engine_ops engine_ring_per_write;

struct output {
	struct engine engine; /* writes are gathered into its buffers, if it has any */
	struct request *gathering;
	off_t position, size;
	int64_t writes; /* that libtiff asked for */
	bool failed;
};

/* Creates engine.path. The engine must be open. */
TIFF *output_create(struct output *output);

/* Returns when the kernel has taken every byte or, if durable, the medium has. */
int output_finish(struct output *output, TIFF *tiff, bool durable);
