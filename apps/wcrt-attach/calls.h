/* Pairs the probes' hits into calls, thread by thread, and records them. */
#pragma once

#include "uprobes.h"

/* Declares a table for each target. `most` is the calls to take of each; either may be 0. */
int calls_init(int64_t most, int64_t duration_ns);

void calls_take(const struct hit *hit);
bool calls_are_enough(void);

/* Notes which threads are still there. It must come before the program is told to end. */
void calls_note_survivors(void);

/* Records what was held back and counts the rest. Open calls are known to last until end_ns. */
void calls_finish(int64_t end_ns);
