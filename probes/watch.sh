#!/bin/sh
# Any program, as it is: finds each thread's jobs, and records the kernel's events around the worst.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload watch wcrt-watch
writes_no_file

# For the example controllers.
PATH=$PATH:$WCRT_SHEET_BIN

record_events jbd2:jbd2_start_commit mmc:mmc_request_start

! given '--scope process' "$@" || defaults --no-interrupts

main "$@"
