/* What the operations cost, apart from their latency. The figures become the run's facts. */
#pragma once

#include "engine.h"

/* Before the run starts: fails if --count-syscalls cannot be had. */
int cost_prepare(void);

/* Call both from the thread that does the I/O. latency_ns is the sum over all operations. */
void cost_begin(const struct engine *engine);
void cost_end(const struct engine *engine, int64_t operations, int64_t latency_ns);
