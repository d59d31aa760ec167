# shellcheck shell=sh disable=SC2034 # the tracer's files share their variables
# The tracer, as the supervisor sees it. It takes its settings from the environment, and one verb:
#
#   check          exits with 0 if this machine can trace as asked
#   record         writes a line to descriptor 3 once it records, and again after each verb that it
#                  reads there: `stop`, then `save` if there is a run. It ends when that closes.
#   remove-probes  removes the group of probes that is noted
#   list-lines     shows the lines that can be probed

set -u

library=$WCRT_SHEET_LIBRARY tool=$WCRT_SHEET_BIN/wcrt-trace app=$WCRT_SHEET_APP
work=$WCRT_TRACER_WORK out=$WCRT_TRACER_OUT perf=$WCRT_TRACER_PERF lines=$WCRT_TRACER_LINES
probes=$WCRT_TRACER_PROBES scope=$WCRT_TRACER_SCOPE trace=$WCRT_TRACER_TRACE
workload_pid=$WCRT_TRACER_WORKLOAD traced_pid=$WCRT_TRACER_ATTACHED
state=${work%/*}
export WCRT_TRACER_PID=$$

# shellcheck source=probes/lib/trace.sh
. "$library/trace.sh"
# shellcheck source=probes/lib/uprobes.sh
. "$library/uprobes.sh"
# shellcheck source=probes/lib/counts.sh
. "$library/counts.sh"

say() {
	printf '%s\n' "$*"
}

die() {
	say "$WCRT_SHEET_SCRIPT: $*" >&2
	exit 2
}

# note NAME TEXT, and noted NAME, which sets `noted` or fails.
note() {
	say "$2" >"$work/$1"
}

noted() {
	[ -f "$work/$1" ] && noted=$(cat "$work/$1") && [ -n "$noted" ]
}

# spawn COMMAND...: starts it in the background, as $!. It cannot outlive the tracer.
spawn() {
	"$tool" bound "$@" 3>&- &
	# Until then it is a copy of this shell, whose traps would swallow a signal.
	"$tool" started $!
}

# end_process SIGNAL PID: its status is also left in `reaped`.
end_process() {
	kill -s "$1" "$2" 2>/dev/null
	wait "$2" 2>/dev/null
	reaped=$?
	return "$reaped"
}

# run_errand COMMAND: the waiting workload runs it, under its probes. Sets `noted` to its output.
run_errand() {
	say "$1" 1<>"$work/gate"
	until noted "gate.$1"; do
		[ -e "/proc/$workload_pid/exe" ] && sleep 0.1 || return
	done
	[ "$noted" != null ]
}

# save_json PATH MEMBER...
save_json() {
	saved=$1
	shift
	{ "$tool" object "$@" >"$saved.tmp" && mv "$saved.tmp" "$saved"; } 2>/dev/null && return
	rm -f "$saved.tmp"
	return 1
}

# pack FILE GZ: once this succeeds, not even a power cut can cost the copy.
pack() {
	{ gzip -1 <"$1" >"$2" && sync "$2"; } 2>/dev/null && return
	rm -f "$2"
	return 1
}

stop() {
	trap '' TERM
	trap - EXIT
	stop_counting
	stop_tracing
}

record() {
	trap '' PIPE
	trap stop EXIT
	trap 'exit 2' TERM
	find_tracefs && check_events >/dev/null
	start_tracing
	start_counting
	# shellcheck disable=SC2086 # a list of words
	note missing_events "$("$tool" array $missing_events)"
	note probed "[$functions_json]"
	note probe_cost_ns "$probe_cost_ns"
	note event_cost_ns "$event_cost_ns"
	while say ready >&3 && read -r verb <&3; do
		case $verb in
		stop) stop ;;
		save)
			save_traces
			# shellcheck source=/dev/null
			[ -z "$WCRT_SHEET_SUMMARY" ] || . "$library/$WCRT_SHEET_SUMMARY"
			;;
		esac
	done
}

case $1 in
check) check_tracing ;;
record) record ;;
remove-probes) remove_uprobes ;;
list-lines) list_lines ;;
esac
