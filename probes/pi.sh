#!/bin/sh
# pi under perf: threads that sum a series through one mutex, or without it.
# shellcheck disable=SC2317 # the library calls the hooks

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"
# shellcheck source=probes/lib/counts.sh
. "$probes_dir/lib/counts.sh"

workload pi

probe_functions pi_task pi_lock
probe_lines_of pi_task

record_events sched:sched_pi_setprio
count_events context-switches syscalls:sys_enter_futex

# Each term fires two probes: a thousand runs would be eight million events.
probed_runs=10

script_option() {
	taken=0
	[ "${1%%=*}" != --runs ] || probed_runs=
}

launch_workload() {
	if [ "$probes" = functions ] && [ -n "$probed_runs" ]; then
		say "With probes on the lock there are $probed_runs runs. To time the algorithm, pass --probes none."
		set -- --runs "$probed_runs" "$@"
	fi
	launch_app "$@"
}

before_workload() {
	start_counting
}

after_workload() {
	stop_counting
}

main "$@"
