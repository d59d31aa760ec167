#!/bin/sh
# The probe script for planted.c, which the test puts beside the others.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload periodic

disks=/sys/kernel/config/nullb

# A disk that takes that long over each request, for each fault in PLANT that needs one.
make_disks() {
	[ -d "$disks" ] || mount -t configfs configfs "${disks%/*}"
	for us in $(echo "$PLANT" | grep -oE '(disk|logger|chain):[0-9]*' | cut -d: -f2); do
		mkdir "$disks/slow$us" 2>/dev/null || continue
		echo 1 >"$disks/slow$us/size"
		echo 2 >"$disks/slow$us/irqmode"
		echo $((us * 1000)) >"$disks/slow$us/completion_nsec"
		echo 1 >"$disks/slow$us/power"
	done
}

make_cgroup() {
	groups=/sys/fs/cgroup
	[ ! -d "$groups/limited" ] && mount -t cgroup2 cgroup2 "$groups" || return 0
	echo +cpu >"$groups/cgroup.subtree_control"
	mkdir "$groups/limited"
	echo threaded >"$groups/limited/cgroup.type"
	echo 9000 10000 >"$groups/limited/cpu.max"
}

make_disks
case $PLANT in *cgroup*) make_cgroup ;; esac
main "$@"
