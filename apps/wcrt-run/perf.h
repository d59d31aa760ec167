/* Function probes and counts, where a run has any. probes/lib/perf.sh is the other side. */
#pragma once

#include <sys/types.h>

#include "base.h"

/* Each prints what it has to say itself, and returns an exit status. */
int perf_check(void);
int perf_list_lines(void);

int perf_start(pid_t workload);
void perf_stop(void);
void perf_end(bool save);
