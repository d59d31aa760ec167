/*
 * Positioned I/O on one file, in one direction. An engine is one file and one table of operations;
 * engine.c carries on after short transfers and explains failures for all of them.
 *
 * Take a request, fill it in, queue it, and call engine_turn(). Only the thread that opened an
 * engine may use it.
 */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base.h"

struct request {
	char *data; /* its own buffer, unless the caller points it elsewhere */
	size_t length;
	off_t offset;
	int64_t start_ns; /* the caller's */
	bool failed;

	unsigned slot;	/* below the depth, and never changes */
	size_t moved;	/* by earlier attempts */
	ssize_t result; /* of the last attempt: bytes, or -errno */
};

struct ring_options {
	bool register_file, register_buffers, sqpoll, iopoll;
	int sqpoll_cpu;
	const cpu_set_t *worker_cpus; /* NULL: wherever the kernel puts them */
};

struct engine {
	/* Set before engine_open(). An idle engine's fd may change, unless mapped or registered. */
	const struct engine_ops *ops;
	const char *path;
	int fd;
	bool writing;
	unsigned depth; /* a blocking engine makes it 1 */
	size_t buffer_bytes;
	off_t file_bytes; /* how much to map */
	bool random;	  /* a mapping is then not to read ahead */
	struct ring_options ring;

	int64_t syscalls;
	unsigned outstanding; /* queued or under way */
	struct request **finished;

	char *buffers;
	struct request *requests, **idle, **queued;
	unsigned idle_count, queued_count;
	void *state;
};

/* An engine has either transfer or exchange. open and close are optional. */
struct engine_ops {
	int (*open)(struct engine *engine);

	/* Blocks. Returns the bytes moved, or -errno. */
	ssize_t (*transfer)(struct engine *engine, char *data, size_t length, off_t offset);

	/*
	 * Submits all that is queued and waits for `least` results, or for a signal. Puts every
	 * request that has a result into engine->finished, and returns how many, or -1.
	 */
	int (*exchange)(struct engine *engine, unsigned least);

	void (*close)(struct engine *engine);
	bool hides_syscalls; /* a library makes them, so engine->syscalls stays 0 */
};

extern const struct engine_ops engine_sync, engine_uring, engine_libaio, engine_posixaio,
	engine_mmap;

int engine_open(struct engine *engine);

/* An idle request, or NULL if there is none. */
static inline struct request *engine_take(struct engine *engine)
{
	struct request *request;

	if (!engine->idle_count)
		return NULL;
	request = engine->idle[--engine->idle_count];
	request->data = engine->buffers + request->slot * engine->buffer_bytes;
	request->moved = 0;
	request->failed = false;
	return request;
}

static inline void engine_queue(struct engine *engine, struct request *request)
{
	engine->queued[engine->queued_count++] = request;
	engine->outstanding++;
}

/*
 * Submits what is queued and waits for up to `least` requests. Returns how many are now in
 * engine->finished, where they stay valid until the next engine_take(), or -1 if the engine broke.
 * A request that failed is among them, and has given the reason to stop.
 */
int engine_turn(struct engine *engine, unsigned least);

/* Waits for every request. Fails if one of them did. */
int engine_drain(struct engine *engine);

void engine_close(struct engine *engine);

/* For engines: the part of a request that is still to be moved. */
struct extent {
	char *data;
	size_t length;
	off_t offset;
};

static inline struct extent request_rest(const struct request *request)
{
	return (struct extent){ request->data + request->moved, request->length - request->moved,
				request->offset + request->moved };
}
