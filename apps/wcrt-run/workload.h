/* The app that a script runs. */
#pragma once

#include <sys/types.h>

/* Has it look its options over. Returns its exit status. */
int workload_check(void);

/*
 * Its process exists, so that a tracer can attach, but waits for workload_release(). Until then a
 * word sent to the pipe "gate" among the notes is a wcrt-trace command, which it runs as its child.
 */
pid_t workload_launch(void);
void workload_release(void);
