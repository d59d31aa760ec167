#!/bin/sh
# echobench under perf: round trips to an epoll or io_uring echo server.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload echobench
writes_no_file

probe_functions client_turn
probe_lines_of client_turn

main "$@"
