# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# Recording with perf, and turning the recordings into the run's trace windows.
#
# There are two recordings. Function probes watch the workload's process alone, for the whole run.
# Kernel events can be millions, so they are cut into segments and kept around the worst stalls.

wanted_events=
events=
missing_events=
tracefs=
perf_pid=
kernel_pid=
functions_pid=
prune_pid=
probe_cost_ns=null
windows=0
lost_events=0

# A recording up to this size is kept whole.
small_recording_kb=512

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
	for event in $wanted_events; do
		case " $events " in *" $event "*) continue ;; esac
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
	[ -z "$lines" ] || [ "$probes" = functions ] || die "--line needs --probes functions"
	[ "$probes" != none ] || return 0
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
	mkdir "$dir" && mkfifo "$dir/control" "$dir/ack" || exit 2
	exec 7<>"$dir/control"
	# perf alone holds the other end of ack, so its death ends the read below. Its weight lets it
	# drain its buffers under load.
	"$tool" bound "$perf" record -k CLOCK_MONOTONIC --no-buildid --no-buildid-cache --no-bpf-event \
		--mmap-pages 1024 --delay -1 --control fd:7,6 -o "$dir/perf.data" "$@" \
		6>"$dir/ack" >"$dir/log" 2>&1 </dev/null 9>&- &
	perf_pid=$!
	echo enable >&7
	read -r _ <"$dir/ack" ||
		die "perf record failed: $(grep . "$dir/log" | head -n 3 | tr '\n' ' ')(it needs perf 5.10 or later; or pass --probes none)"
	exec 7>&-
	renice -n -20 -p "$perf_pid" >/dev/null 2>&1
}

start_function_recording() {
	add_uprobes
	spawn_gated cost "$tool" probe-cost >"$work/probe-cost"
	cost_pid=$!
	start_perf functions -e "$group:*" --max-size "$((memory_kb / 8))K" -p "$workload_pid,$cost_pid"
	functions_pid=$perf_pid
	open_gate cost
	reap "$cost_pid" && noted probe-cost && probe_cost_ns=$noted
}

start_kernel_recording() {
	set -- -p "$workload_pid"
	[ "$scope" = process ] || set -- -a
	for event in $events; do
		set -- "$@" -e "$event"
	done
	if [ "$trace" = all ]; then
		start_perf kernel "$@" --max-size "$((memory_kb / 4))K"
	else
		start_perf kernel "$@" --switch-output="$((memory_kb / 200))K"
		spawn "$tool" prune "$work/kernel" "$work/stalls" >"$work/windows"
		prune_pid=$!
	fi
	kernel_pid=$perf_pid
}

start_tracing() {
	[ "$probes" != none ] || return 0
	read -r _ memory_kb _ </proc/meminfo
	[ "$memory_kb" -le 4000000 ] || memory_kb=4000000
	[ "$probes" != functions ] || start_function_recording
	[ -z "$events" ] || start_kernel_recording
	traced_from_ns=$("$tool" now)
}

stop_tracing() {
	traced_until_ns=$("$tool" now)
	[ -z "$functions_pid" ] || end_process INT "$functions_pid"
	[ -z "$kernel_pid" ] || end_process INT "$kernel_pid"
	# One that was still starting when the script was interrupted.
	case $perf_pid in '' | "$functions_pid" | "$kernel_pid") ;; *) end_process KILL "$perf_pid" ;; esac
	[ -z "$prune_pid" ] || end_process TERM "$prune_pid"
}

# save_window KIND SCOPE EVENTS RANGES: RANGES is a file of "START_NS END_NS" lines.
save_window() {
	times=$(awk -v form=perf -v from="$traced_from_ns" -v until="$traced_until_ns" -f "$probes_dir/lib/ranges.awk" "$4")
	[ -n "$times" ] || return 0
	text=$work/$1/text
	for recording in "$work/$1"/segment.* "$work/$1"/perf.data*; do
		[ ! -f "$recording" ] || "$perf" script -i "$recording" --time "$times" --ns --show-lost-events \
			-F comm,pid,tid,cpu,time,event,trace >>"$text" 2>"$work/$1/script.log" || {
			say "Warning: the $1 trace is left out. perf script said: $(head -n 1 "$work/$1/script.log")"
			return
		}
	done
	until_ns=$traced_until_ns
	if grep -q 'size limit reached' "$work/$1/log"; then
		say "Warning: the $1 trace filled its share of memory, and covers only the start of the run."
		until_ns=$(tail -n 1 "$text" | sed -n 's/.*\] *\([0-9]*\)\.\([0-9]\{9\}\): .*/\1\2/p')
	fi
	covered=$(awk -v form=json -v from="$traced_from_ns" -v until="${until_ns:-0}" -f "$probes_dir/lib/ranges.awk" "$4")
	lost=$(grep -F PERF_RECORD_LOST "$text" | awk '{ lost += $NF } END { printf "%.0f", lost }')
	lost_events=$((lost_events + lost))
	windows=$((windows + 1))
	window=$out/trace/$(printf %06d "$windows")
	# shellcheck disable=SC2086 # a list of words
	mkdir -p "$out/trace" && gzip -1 <"$text" >"$window.txt.gz" &&
		save_json "$window.json" "kind=$1" "scope=$2" "events:=$("$tool" array $3)" \
			"covered_ns:=[$covered]" "lost:=$lost" && return
	rm -f "$window.txt.gz"
}

# Nothing was pruned unless a segment was closed during the run.
is_small_recording() {
	set -- "$work/kernel"/segment.*
	[ "$*" = "$work/kernel/segment.000000001" ] && [ "$(wc -c <"$1")" -le $((small_recording_kb * 1024)) ]
}

save_traces() {
	[ -n "${traced_from_ns:-}" ] || return 0
	say "$traced_from_ns $traced_until_ns" >"$work/whole"
	if [ -n "$functions_pid" ]; then
		save_window functions process \
			"$(sed -n "s|^[pr]:$group/\([^ ]*\) .*|$group:\1|p" "$tracefs/uprobe_events")" "$work/whole"
		say "An entry and return probe cost ${probe_cost_ns}ns here. That cost is in this run's times."
	fi
	if [ -n "$kernel_pid" ]; then
		ranges=$work/windows
		[ "$trace" = worst ] && ! is_small_recording || ranges=$work/whole
		save_window kernel "$scope" "$(say "$events" | sed 's|/[^ ]*||g')" "$ranges"
	fi
	say "Trace events lost: $lost_events"
}
