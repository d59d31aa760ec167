#!/bin/sh
# echobench under perf: round trips to an epoll or io_uring echo server.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload echobench

probe_functions client_turn
probe_lines_of client_turn

record_events sched:sched_switch sched:sched_waking

# It has no --file.
launch_workload() {
	launch "$app" --progress --stalls "$work/stalls" "$@" --out "$out"
}

main "$@"
