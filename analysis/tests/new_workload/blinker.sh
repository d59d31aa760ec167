#!/bin/sh
# The probe script for blinker/.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload blinker
writes_no_file

main "$@"
