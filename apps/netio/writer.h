/* --write buffered: the task gathers ten records, and a thread of lower priority writes them. */
#pragma once

#include "sink.h"

/* Takes sink_config as set up for single records, and opens the sink in the new thread. */
int writer_start(void);

/* Takes no lock. Blocks only when every batch in the queue is full. */
void writer_add(const struct batch *record);

/* Hands over the last, partial batch and waits until all is written. */
void writer_finish(void);
