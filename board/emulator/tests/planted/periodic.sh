#!/bin/sh
# The probe script for planted.c, which the test puts beside the others.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload periodic

disks=/sys/kernel/config/nullb

# A disk that takes that long over each request, for each disk:MICROSECONDS in PLANT.
make_disks() {
	[ -d "$disks" ] || mount -t configfs configfs "${disks%/*}"
	for us in $(echo "$PLANT" | grep -o 'disk:[0-9]*' | cut -d: -f2); do
		mkdir "$disks/slow$us" 2>/dev/null || continue
		echo 1 >"$disks/slow$us/size"
		echo 2 >"$disks/slow$us/irqmode"
		echo $((us * 1000)) >"$disks/slow$us/completion_nsec"
		echo 1 >"$disks/slow$us/power"
	done
}

make_disks
main "$@"
