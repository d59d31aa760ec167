#!/bin/sh
# alloc under perf: the allocation stress or, with --anatomy, all that one malloc makes the kernel do.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload alloc

probe_functions alloc_task
probe_marks main_entry start_alloc end_alloc
probe_lines_of alloc_task

record_events syscalls:sys_enter_brk syscalls:sys_enter_mmap syscalls:sys_enter_munmap

if given --anatomy "$@"; then
	defaults --probes functions --trace all
	# These fire for every page, which would slow the stress down.
	record_events kmem:kmalloc kmem:kmem_cache_alloc kmem:mm_page_alloc
	summarise_with anatomy.sh
	! { given '--probes none' "$@" || given '--probes events' "$@"; } ||
		echo "No anatomy: it needs --probes functions."
fi

main "$@"
