# shellcheck shell=sh disable=SC2034,SC2154 # the tracer's files share their variables
# Counting events with perf stat, over the workload's whole process.

counted_events=$WCRT_SHEET_COUNTS
counter_pid=

start_counting() {
	[ -n "$counted_events" ] || return 0
	set --
	for event in $counted_events; do
		if [ "$event" = "${event#*:}" ] || [ -d "$tracefs/events/${event%:*}/${event#*:}" ]; then
			set -- "$@" -e "$event"
		else
			missing_events="$missing_events $event"
			say "Not counting $event, which this kernel lacks ($(config_option_for "$event"))."
		fi
	done
	dir=$work/counts
	mkdir "$dir" && mkfifo "$dir/control" "$dir/ack" || exit 2
	exec 7<>"$dir/control"
	LC_ALL=C "$tool" bound "$perf" stat -x , -o "$dir/csv" --delay -1 --control fd:7,6 -p "$workload_pid" "$@" \
		6>"$dir/ack" >"$dir/log" 2>&1 3>&- &
	counter_pid=$!
	echo enable >&7
	read -r _ <"$dir/ack" ||
		die "perf stat failed: $(grep . "$dir/log" | head -n 3 | tr '\n' ' ')(pass --probes none to go without)"
	exec 7>&-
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
	done <"$work/counts/csv"
	if [ $# = 0 ] || ! save_json "$out/counts.json" "events:=$("$tool" object "$@")"; then
		say "Warning: the counts of perf stat are left out. $(tail -n 1 "$work/counts/log")"
	fi
}
