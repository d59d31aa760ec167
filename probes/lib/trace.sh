# shellcheck shell=sh disable=SC2034,SC2154 # the tracer's files share their variables
# Recording with perf, and turning the recordings into the run's trace windows.
#
# Function probes watch the workload's process alone, for the whole run. Kernel events can be
# millions, so they pass through a buffer that keeps those around the worst stalls. Page faults do too,
# in a recording of their own: the load's are many and do not matter.

# What `wcrt explain` needs. Each costs the task time, so a script adds only what its study is about.
wanted_events="sched:sched_switch sched:sched_waking
	irq:irq_handler_entry irq:irq_handler_exit irq:softirq_entry irq:softirq_exit
	block:block_getrq block:block_rq_issue block:block_rq_complete $WCRT_SHEET_EVENTS"
# The first marks a fault's start, and the others its end.
fault_events="page-faults/period=1/ minor-faults/period=1/ major-faults/period=1/"

events=
missing_events=
tracefs=
perf_pid=
functions_pid=
recordings=
probe_cost_ns=null
event_cost_ns=null
windows=0
lost_events=0

# perf would otherwise fetch debug information from the network.
export DEBUGINFOD_URLS=

record_events() {
	wanted_events="$wanted_events $*"
}

find_tracefs() {
	for tracefs in /sys/kernel/tracing /sys/kernel/debug/tracing; do
		[ ! -d "$tracefs/events" ] || return 0
	done
	return 1
}

check_perf() {
	command -v "$perf" >/dev/null ||
		die "$perf is missing (install linux-perf, or linux-tools-generic on Ubuntu; or pass --probes none)"
	# Our own board's is known to work, and it is slow to start.
	[ ! -f /etc/wcrt.conf ] || [ "$perf" != perf ] || return 0
	"$perf" --version >/dev/null 2>&1 ||
		die "$perf does not run on this kernel (install linux-perf, or give --perf the path of the real program)"
}

config_option_for() {
	case $1 in
	jbd2:*) say CONFIG_EXT4_FS ;;
	mmc:*) say CONFIG_MMC ;;
	syscalls:*) say CONFIG_FTRACE_SYSCALLS ;;
	io_uring:*) say CONFIG_IO_URING ;;
	*) say CONFIG_FTRACE ;;
	esac
}

check_events() {
	# An x86's timer is not among its ordinary interrupts.
	[ ! -d "$tracefs/events/irq_vectors/local_timer_entry" ] ||
		record_events irq_vectors:local_timer_entry irq_vectors:local_timer_exit
	# A child leaves the trace of one process before it wakes its parent.
	[ "$scope" = system ] || record_events sched:sched_process_exit
	for event in $wanted_events; do
		case " $events $fault_events " in *" $event "*) continue ;; esac
		name=${event%%/*}
		if [ "$name" = "${name#*:}" ] || [ -d "$tracefs/events/${name%:*}/${name#*:}" ]; then
			events="$events $event"
		else
			missing_events="$missing_events $name"
			say "Going on without $name, which this kernel lacks ($(config_option_for "$name"))."
		fi
	done
}

check_tracing() {
	for basic in awk:mawk gzip:gzip; do
		command -v "${basic%:*}" >/dev/null || die "${basic%:*} is missing (install the package ${basic#*:})"
	done
	check_perf
	[ "$(id -u)" = 0 ] || die "only root can trace (use sudo, or pass --probes none)"
	# perf mounts tracefs when it first needs it.
	find_tracefs || "$perf" probe --list >/dev/null 2>&1
	find_tracefs || die "this kernel has no tracefs (it needs CONFIG_FTRACE; or pass --probes none)"
	[ "$probes" != functions ] || [ -f "$tracefs/uprobe_events" ] ||
		die "this kernel cannot probe functions (it needs CONFIG_UPROBE_EVENTS; or pass --probes events)"
	check_events
}

# start_perf NAME ARGUMENT...: returns once perf is recording, with its id in $perf_pid.
start_perf() {
	dir=$work/$1
	shift
	mkdir -p "$dir" && mkfifo "$dir/control" "$dir/ack" || exit 2
	exec 7<>"$dir/control"
	# perf alone holds the other end of ack, so its death ends the read below. Its weight lets it
	# drain its buffers under load.
	"$tool" bound "$tool" no-symbols "$perf" record -k CLOCK_MONOTONIC --no-buildid --no-buildid-cache \
		--no-bpf-event --sample-cpu --delay -1 --control fd:7,6 "$@" \
		6>"$dir/ack" >"$dir/output" 2>"$dir/log" 3>&- &
	perf_pid=$!
	echo enable >&7
	if ! read -r _ <"$dir/ack"; then
		said=$(sed '/^WARNING: Kernel address maps/,/^even with/d; /^$/d' "$dir/log" | head -n 3 | tr '\n' ' ')
		die "perf record failed: $said(it needs perf 5.10 or later; or pass --probes none)"
	fi
	exec 7>&-
	renice -n -20 -p "$perf_pid" >/dev/null 2>&1
}

start_function_recording() {
	add_uprobes
	start_perf functions -e "$group:*" -o "$work/functions/perf.data" --mmap-pages 1024 \
		--max-size "$((memory_kb / 8))K" -p "$workload_pid"
	functions_pid=$perf_pid
	# A child inherits the probes.
	run_errand probe-cost && probe_cost_ns=$noted
}

# start_pruned NAME EVENTS WHOLE_KB ARGUMENT...: a recording of up to WHOLE_KB is not cut down.
start_pruned() {
	name=$1 listed=$2 whole_kb=$3
	shift 3
	mkdir "$work/$name" && mkfifo "$work/$name/output" || exit 2
	if [ "$trace" = all ]; then
		buffer_kb=$((memory_kb / 10)) stalls=
	else
		buffer_kb=$((memory_kb / 32)) stalls=$work/stalls
	fi
	buffer_kb=${WCRT_TRACE_BUFFER_KB:-$buffer_kb}
	{ [ "$buffer_kb" -ge 256 ] && [ "$buffer_kb" -le 1000000 ]; } 2>/dev/null ||
		die "WCRT_TRACE_BUFFER_KB cannot be '$buffer_kb': give a whole number, from 256 to 1000000"
	spawn "$tool" prune "$work/$name/output" "$work/$name/perf.data" "$buffer_kb" "$whole_kb" \
		${stalls:+"$stalls"} >"$work/$name/kept"
	note "$name/prune" $!
	recordings="$recordings $name"
	renice -n -20 -p $! >/dev/null 2>&1
	for event in $listed; do
		# Only a thread that leaves the CPU has a call chain worth its cost.
		[ "$event" != sched:sched_switch ] || event=$event/call-graph=fp,max-stack=24/
		set -- "$@" -e "$event"
	done
	start_perf "$name" -o - "$@"
	note "$name/perf" "$perf_pid"
}

start_kernel_recordings() {
	process=${traced_pid:-$workload_pid}
	start_pruned faults "$fault_events" 0 --mmap-pages 256 -p "$process"
	# A thread's arrival on a CPU is an event of the thread before it, which may not be ours.
	set -- -p "$process" --switch-events
	[ "$scope" = process ] || set -- -a
	start_pruned kernel "$events" 256 --mmap-pages 512 --kernel-callchains "$@"
}

# price_events UNTRACED_NS: no errand is traced when perf watches only another's process.
price_events() {
	[ -n "$1" ] && { [ -z "$traced_pid" ] || [ "$scope" = system ]; } && run_errand switch-time || return 0
	event_cost_ns=$((noted > $1 ? noted - $1 : 0))
}

start_tracing() {
	untraced_ns=$("$tool" switch-time)
	read -r _ memory_kb _ </proc/meminfo
	[ "$memory_kb" -le 4000000 ] || memory_kb=4000000
	[ "$probes" != functions ] || start_function_recording
	start_kernel_recordings
	price_events "$untraced_ns"
	traced_from_ns=$("$tool" now)
}

stop_tracing() {
	traced_until_ns=$("$tool" now)
	[ -z "$functions_pid" ] || end_process INT "$functions_pid"
	[ "$perf_pid" != "$functions_pid" ] || perf_pid=
	for name in $recordings; do
		noted "$name/perf" || continue
		[ "$perf_pid" != "$noted" ] || perf_pid=
		# One that died has left events in the kernel's buffers, and nothing says which.
		end_process INT "$noted" || [ "$reaped" = 130 ] || note "$name/trouble" "perf record died"
	done
	# One that was still starting when the script was interrupted.
	[ -z "$perf_pid" ] || end_process KILL "$perf_pid"
	for name in $recordings; do
		# This ends its wait for a perf that never came.
		: <>"$work/$name/output"
		noted "$name/prune"
		end_process TERM "$noted" || note "$name/trouble" "its buffer could not be saved"
	done
}

# print_events NAME FIELDS ARGUMENT...: leaves the text in $work/NAME/text.
print_events() {
	dir=$work/$1 fields=comm,pid,tid,cpu,time,event$2
	shift 2
	"$perf" script --ns --show-lost-events -F "$fields" "$@" >"$dir/text" 2>"$dir/script.log" && return
	say "Warning: the ${dir##*/} trace is left out. perf script said: $(tail -n 1 "$dir/script.log")"
	return 1
}

# save_window NAME KIND SCOPE EVENTS: $work/NAME/ranges has a line "START_NS END_NS" for each time covered.
save_window() {
	text=$work/$1/text
	covered=$(awk -v form=json -v from="$traced_from_ns" -v until="$traced_until_ns" \
		-f "$library/ranges.awk" "$work/$1/ranges")
	lost=$(grep -F PERF_RECORD_LOST "$text" | awk '{ lost += $NF } END { printf "%.0f", lost }')
	lost_events=$((lost_events + lost))
	windows=$((windows + 1))
	window=$out/trace/$(printf %06d "$windows")
	# shellcheck disable=SC2046 # a list of words
	mkdir -p "$out/trace" && pack "$text" "$window.txt.gz" &&
		save_json "$window.json" "kind=$2" "scope=$3" "events:=$("$tool" array $(say "$4" | sed 's|/[^ ]*||g'))" \
			"covered_ns:=[$covered]" "lines:=$(wc -l <"$text")" "lost:=$lost" && return
	rm -f "$window.txt.gz"
}

save_functions() {
	times=$(say "$traced_from_ns $traced_until_ns" |
		awk -v form=perf -v from="$traced_from_ns" -v until="$traced_until_ns" -f "$library/ranges.awk")
	print_events functions ,trace -i "$work/functions/perf.data" --time "$times" || return
	until_ns=$traced_until_ns
	if grep -q 'size limit reached' "$work/functions/log"; then
		say "Warning: the functions trace filled its share of memory, and covers only the start of the run."
		until_ns=$(tail -n 1 "$work/functions/text" | sed -n 's/.*\] *\([0-9]*\)\.\([0-9]\{9\}\): .*/\1\2/p')
	fi
	say "$traced_from_ns ${until_ns:-0}" >"$work/functions/ranges"
	save_window functions functions process \
		"$(sed -n "s|^[pr]:$group/\([^ ]*\) .*|$group:\1|p" "$tracefs/uprobe_events")"
}

# Sets kept_kb, offered_kb and kept_events.
read_pruned() {
	if noted "$1/trouble"; then
		say "Warning: the $1 trace is left out, because $noted."
		return 1
	fi
	{ read -r kept_kb offered_kb kept_events && cat >"$work/$1/ranges"; } <"$work/$1/kept"
	[ "$trace" != all ] || [ "$offered_kb" -le "$buffer_kb" ] ||
		say "Warning: the $1 trace filled its share of memory, and covers only the start of the run."
}

# The kernel is slow to list its symbols. A copy holds until a module comes or goes.
name_call_chains() {
	modules=$(awk '{ print $1, $6 }' /proc/modules 2>/dev/null; cat /proc/sys/kernel/random/boot_id)
	if [ "$modules" != "$(cat "$state/symbols-of" 2>/dev/null)" ]; then
		cat /proc/kallsyms >"$state/symbols" 2>/dev/null && say "$modules" >"$state/symbols-of"
	fi
	"$tool" symbols "$state/symbols" <"$1" >"$1.named" && mv "$1.named" "$1" && return
	say "Warning: the kernel trace is left out, because its addresses could not be replaced."
	return 1
}

save_kernel_events() {
	read_pruned kernel && print_events kernel ,trace,ip,sym --show-switch-events -i - <"$work/kernel/perf.data" ||
		return
	name_call_chains "$work/kernel/text" || return
	save_window kernel kernel "$scope" "$events"
	say "Kernel trace: kept $kept_kb KB of $offered_kb KB."
	read_pruned faults || return
	# With locked memory there are none, and perf is slow to start.
	: >"$work/faults/text"
	if [ "$kept_events" = 0 ] || print_events faults "" -i - <"$work/faults/perf.data"; then
		save_window faults kernel process "$fault_events"
	fi
}

save_traces() {
	[ -n "${traced_from_ns:-}" ] || return 0
	if [ -n "$functions_pid" ]; then
		save_functions
		say "An entry and return probe cost ${probe_cost_ns}ns here. That cost is in this run's times."
	fi
	[ "$event_cost_ns" = null ] ||
		say "Kernel events cost ${event_cost_ns}ns here for each wake-up and switch. That cost is in this run's times."
	save_kernel_events
	say "Trace events lost: $lost_events"
}
