#!/bin/sh
# iobench under perf: one I/O engine reads or writes one file.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload iobench

probe_functions engine_turn
probe_lines_of engine_turn

record_events mmc:mmc_request_start jbd2:jbd2_start_commit io_uring:io_uring_queue_async_work

main "$@"
