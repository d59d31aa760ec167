/* Three ways to copy a block of copy_source to the same offset of an engine's file. */
#pragma once

#include "engine.h"

extern int copy_source;
extern const struct engine_ops copy_readwrite, copy_sendfile, copy_splice;
