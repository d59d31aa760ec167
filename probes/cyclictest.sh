#!/bin/sh
# The baseline from rt-tests, under the same loads. It measures the wake-up latency and no more.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload cyclictest wcrt-cyclictest
writes_no_file
takes_no_probes

main "$@"
