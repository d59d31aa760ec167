#!/bin/sh
# alloc under perf: the allocation stress or, with --anatomy, all that one malloc makes the kernel do.
# shellcheck disable=SC2317 # the library calls the hooks

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload alloc

probe_functions alloc_task
probe_marks main_entry start_alloc end_alloc
probe_lines_of alloc_task

record_events syscalls:sys_enter_brk syscalls:sys_enter_mmap syscalls:sys_enter_munmap

anatomy=

# These fire for every page, which would slow the stress down.
script_option() {
	taken=0
	[ "$1" = --anatomy ] || return 0
	anatomy=yes
	trace=all
	imply_function_probes
	record_events kmem:kmalloc kmem:kmem_cache_alloc kmem:mm_page_alloc
}

# A count from a trace with gaps would be too low.
is_traced_whole() {
	[ "$probes/$trace/$lost_events" = functions/all/0 ] &&
		grep -qs '"sched:sched_switch"' "$out"/trace/*.json && grep -qs '"page-faults"' "$out"/trace/*.json
}

summarise_run() {
	[ -n "$anatomy" ] || return 0
	if ! is_traced_whole; then
		say "No anatomy: it needs --probes functions, --trace all and a trace that lost nothing."
		return
	fi
	for window in "$out"/trace/*.txt.gz; do
		gzip -dc "$window"
	done | sed -n 's|.* \([0-9]*\)/[0-9]* *\[[0-9]*\] *\([0-9.]*\): *\([^ ]*\):.*|\2 \1 \3|p' |
		sort -n | awk -v absent="$missing_events " -f "$probes_dir/lib/anatomy.awk"
}

main "$@"
