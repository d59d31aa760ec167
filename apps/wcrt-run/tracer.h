/* The flight recorder for the kernel's events, and perf for function probes and counts. */
#pragma once

#include <sys/types.h>

#include "json.h"

/* Prints what it has to say itself, and returns an exit status. */
int tracer_check(void);

/* Returns once all is being recorded. */
int tracer_start(pid_t workload);

/* Safe to repeat. */
void tracer_stop(void);

/* Has it write the run's trace/ and counts.json, if asked, and waits until all of it has gone. */
void tracer_end(bool save);

/* Removes the buffers and probes that are noted, which a killed tracer or workload leaves. */
void tracer_clear(void);

/* Writes its members of probe.json. */
void tracer_describe(struct json *json);
