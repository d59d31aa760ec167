# shellcheck shell=sh disable=SC2034,SC2154 # perf.sh's files share their variables
# Counting events with perf stat, over the workload's whole process.

counted_events=$WCRT_SHEET_COUNTS
counter_pid=

start_counting() {
	[ -n "$counted_events" ] || return 0
	set --
	for event in $counted_events; do
		if [ "$event" = "${event#*:}" ] || [ -d "$tracefs/events/${event%:*}/${event#*:}" ]; then
			set -- "$@" -e "$event"
		fi
	done
	start_perf stat "pass --probes none" -x , -o "$work/stat/csv" -p "$workload_pid" "$@"
	counter_pid=$perf_pid
}

stop_counting() {
	[ -n "$counter_pid" ] || return 0
	end_process INT "$counter_pid"
	[ -f "$out/run.json" ] || return 0
	set --
	while IFS=, read -r count _ event _; do
		case $count in '' | *[!0-9]*) continue ;; esac
		set -- "$@" "$event:=$count"
		say "$event: $count"
	done <"$work/stat/csv"
	if [ $# = 0 ] || ! save_json "$out/counts.json" "events:=$("$tool" object "$@")"; then
		say "Warning: the counts of perf stat are left out. $(tail -n 1 "$work/stat/log")"
	fi
}
