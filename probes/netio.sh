#!/bin/sh
# netio under perf: a periodic task that sends, receives, encrypts and writes.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload netio

probe_functions netio_task encrypt_now safe_write
probe_libc send recv fopen fprintf
probe_lines_of netio_task

record_events jbd2:jbd2_start_commit mmc:mmc_request_start

main "$@"
