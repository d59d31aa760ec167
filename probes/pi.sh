#!/bin/sh
# pi under perf: threads that sum a series through one mutex, or without it.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload pi

probe_functions pi_task pi_lock
probe_lines_of pi_task

record_events sched:sched_pi_setprio
count_events context-switches syscalls:sys_enter_futex

# Each term fires two probes: a thousand runs would be eight million events.
if { given '--probes functions' "$@" || given --line "$@"; } && ! given --runs "$@"; then
	echo "With probes on the lock there are 10 runs. To time the algorithm, pass --probes none."
	defaults --runs 10
fi

main "$@"
