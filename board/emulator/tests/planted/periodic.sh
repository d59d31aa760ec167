#!/bin/sh
# The probe script for planted.c, which the test puts beside the others.
# shellcheck disable=SC2317 # the library calls the hook

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload periodic

disks=/sys/kernel/config/nullb

# A disk that takes that long over each request, for each disk:MICROSECONDS in PLANT.
before_workload() {
	[ -d "$disks" ] || mount -t configfs configfs "${disks%/*}"
	for us in $(say "$PLANT" | grep -o 'disk:[0-9]*' | cut -d: -f2); do
		mkdir "$disks/slow$us" 2>/dev/null || continue
		say 1 >"$disks/slow$us/size"
		say 2 >"$disks/slow$us/irqmode"
		say $((us * 1000)) >"$disks/slow$us/completion_nsec"
		say 1 >"$disks/slow$us/power"
	done
}

main "$@"
