# shellcheck shell=sh disable=SC2034 # its files share their variables
# perf, for function probes and counts. It takes its settings from the environment, then a verb
# and the functions of --probe:
#
#   check       exits with 0 if this machine can do as asked
#   record      writes a line to descriptor 3 once it records, and again after each verb that it
#               reads there: `stop`, then `save` if there is a run. It ends when that closes.
#   list-lines  shows the lines that can be probed

set -u

library=$WCRT_SHEET_LIBRARY tool=$WCRT_SHEET_BIN/wcrt-trace app=$WCRT_SHEET_APP
work=$WCRT_TRACER_WORK out=$WCRT_TRACER_OUT perf=$WCRT_TRACER_PERF lines=$WCRT_TRACER_LINES
probes=$WCRT_TRACER_PROBES trace=$WCRT_TRACER_TRACE program=$WCRT_TRACER_PROGRAM
workload_pid=$WCRT_TRACER_WORKLOAD traced_pid=$WCRT_TRACER_ATTACHED
tracefs=/sys/kernel/tracing
starting_pid=
export WCRT_TRACER_PID=$$

# perf would otherwise fetch debug information from the network.
export DEBUGINFOD_URLS=

# shellcheck source=probes/lib/uprobes.sh
. "$library/uprobes.sh"
# shellcheck source=probes/lib/functions.sh
. "$library/functions.sh"
# shellcheck source=probes/lib/counts.sh
. "$library/counts.sh"

say() {
	printf '%s\n' "$*"
}

die() {
	say "$WCRT_SHEET_SCRIPT: $*" >&2
	exit 2
}

check_perf() {
	command -v "$perf" >/dev/null ||
		die "$perf is missing (install linux-perf, or linux-tools-generic on Ubuntu; or pass --probes none)"
	# Our own board's is known to work, and it is slow to start.
	[ ! -f /etc/wcrt.conf ] || [ "$perf" != perf ] || return 0
	"$perf" --version >/dev/null 2>&1 ||
		die "$perf does not run on this kernel (install linux-perf, or give --perf the path of the real program)"
}

check() {
	command -v awk >/dev/null || die "awk is missing (install the package mawk)"
	check_perf
	declare_added_probes '' "$@"
}

# start_perf COMMAND CURE ARGUMENT...: returns once it is at work, with its id in $perf_pid.
start_perf() {
	command=$1 cure=$2 dir=$work/$1
	shift 2
	mkdir "$dir" && mkfifo "$dir/control" "$dir/ack" || exit 2
	exec 7<>"$dir/control"
	# perf alone holds the other end of ack, so its death ends the read below.
	LC_ALL=C "$tool" perf "$perf" "$command" --delay -1 --control fd:7,6 "$@" \
		6>"$dir/ack" >"$dir/log" 2>&1 3>&- &
	perf_pid=$! starting_pid=$!
	echo enable >&7
	if ! read -r _ <"$dir/ack"; then
		said=$(sed '/^WARNING: Kernel address maps/,/^even with/d; /^$/d' "$dir/log" | head -n 3 | tr '\n' ' ')
		die "perf $command failed: $said(it needs perf 5.10 or later; or $cure)"
	fi
	starting_pid=
	exec 7>&-
}

# end_process SIGNAL PID
end_process() {
	kill -s "$1" "$2" 2>/dev/null
	wait "$2" 2>/dev/null
}

# save_json PATH MEMBER...
save_json() {
	saved=$1
	shift
	{ "$tool" object "$@" >"$saved.tmp" && mv "$saved.tmp" "$saved"; } 2>/dev/null && return
	rm -f "$saved.tmp"
	return 1
}

stop() {
	trap '' TERM
	trap - EXIT
	[ -z "$starting_pid" ] || end_process KILL "$starting_pid"
	stop_counting
	stop_recording
}

record() {
	trap '' PIPE
	trap stop EXIT
	trap 'exit 2' TERM
	start_recording "$@"
	start_counting
	say "[$functions_json]" >"$work/probed"
	say "$probe_cost_ns" >"$work/probe_cost_ns"
	while say ready >&3 && read -r verb <&3; do
		case $verb in
		stop) stop ;;
		save)
			save_recording
			# shellcheck source=/dev/null
			[ -z "$WCRT_SHEET_SUMMARY" ] || . "$library/$WCRT_SHEET_SUMMARY"
			;;
		esac
	done
}

verb=$1
shift
case $verb in
check) check "$@" ;;
record) record "$@" ;;
list-lines) list_lines ;;
esac
