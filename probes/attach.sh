#!/bin/sh
# Your own program: times its functions, and records the kernel's events around the worst calls.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload attach wcrt-attach
writes_no_file

record_events jbd2:jbd2_start_commit mmc:mmc_request_start

main "$@"
