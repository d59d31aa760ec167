/* The whole of what the supervisor knows of tracing. probes/lib/tracer.sh is the other side. */
#pragma once

#include <sys/types.h>

#include "json.h"

/* Each prints what it has to say itself, and returns an exit status. */
int tracer_check(void);
int tracer_list_lines(void);

/* Returns once the kernel's events are being recorded. */
int tracer_start(pid_t workload);

/* Safe to repeat. */
void tracer_stop(void);

/* Has it write the run's trace/ and counts.json, if asked, and waits until all of it has gone. */
void tracer_end(bool save);

/* Those of the group that is noted, which a killed tracer or workload leaves behind. */
void tracer_remove_probes(void);

/* Writes its members of probe.json. */
void tracer_describe(struct json *json);
