/* Every wait of the supervisor's goes through here, so that none misses an interrupt. */
#pragma once

#include "base.h"

int signals_catch(void);

/* The first signal that asked us to stop, or 0. A reader that has left counts as a hang-up. */
int interruption(void);

/* Waits for any signal, at most that long. Returns one that the workload should get, or 0. */
int signals_wait(int64_t ns);

/* A line from a child, or NULL at its end or, if we may be interrupted, once we are. */
const char *read_line(int fd, bool interruptible);
