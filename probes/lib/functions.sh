# shellcheck shell=sh disable=SC2034,SC2154 # perf.sh's files share their variables
# Recording the function probes with perf record: the workload's process, for the whole run.

functions_pid=
probe_cost_ns=null

start_recording() {
	[ "$probes" = functions ] || [ $# -gt 0 ] || return 0
	add_uprobes "$@"
	read -r _ memory_kb _ </proc/meminfo
	[ "$memory_kb" -le 4000000 ] || memory_kb=4000000
	start_perf record "pass --probes events to go without" -k CLOCK_MONOTONIC --no-buildid \
		--no-buildid-cache --no-bpf-event --sample-cpu -e "$group:*" -o "$work/record/perf.data" \
		--mmap-pages 1024 --max-size "$((memory_kb / 8))K" -p "$workload_pid${traced_pid:+,$traced_pid}"
	functions_pid=$perf_pid
	# A child inherits the probes.
	run_errand probe-cost && probe_cost_ns=$noted
	from_ns=$("$tool" now)
}

stop_recording() {
	until_ns=$("$tool" now)
	[ -z "$functions_pid" ] || end_process INT "$functions_pid"
}

# run_errand COMMAND: the waiting workload runs it, under its probes. Sets `noted` to its output.
run_errand() {
	say "$1" 1<>"$work/gate"
	until [ -f "$work/gate.$1" ] && noted=$(cat "$work/gate.$1") && [ -n "$noted" ]; do
		[ -e "/proc/$workload_pid/exe" ] && sleep 0.1 || return
	done
	[ "$noted" != null ]
}

seconds() {
	printf '%d.%09d' $(($1 / 1000000000)) $(($1 % 1000000000))
}

# pack FILE GZ: once this succeeds, not even a power cut can cost the copy.
pack() {
	{ gzip -1 <"$1" >"$2" && sync "$2"; } 2>/dev/null
}

save_recording() {
	[ -n "$functions_pid" ] || return 0
	text=$work/record/text window=$out/trace/000002
	"$perf" script --ns --show-lost-events -F comm,pid,tid,cpu,time,event,trace -i "$work/record/perf.data" \
		--time "$(seconds "$from_ns"),$(seconds "$until_ns")" >"$text" 2>"$text.log" || {
		say "Warning: the functions trace is left out. perf script said: $(tail -n 1 "$text.log")"
		return
	}
	if grep -q 'size limit reached' "$work/record/log"; then
		say "Warning: the functions trace filled its share of memory, and covers only the start of the run."
		until_ns=$(tail -n 1 "$text" | sed -n 's/.*\] *0*\([0-9]*\)\.\([0-9]\{9\}\): .*/\1\2/p')
	fi
	lost=$(grep -F PERF_RECORD_LOST "$text" | awk '{ lost += $NF } END { printf "%.0f", lost }')
	events=$(sed -n "s|^[pr]:$group/\([^ ]*\) .*|$group:\1|p" "$tracefs/uprobe_events" | sort -u)
	# shellcheck disable=SC2086 # a list of words
	if ! { mkdir -p "$out/trace" && pack "$text" "$window.txt.gz" &&
		save_json "$window.json" kind=functions scope=process "events:=$("$tool" array $events)" \
			"covered_ns:=[[$from_ns, ${until_ns:-$from_ns}]]" "lines:=$(wc -l <"$text")" "lost:=$lost"; }; then
		rm -f "$window.txt.gz"
		say "Warning: the functions trace is left out, because it could not be written."
	fi
	say "An entry and return probe cost ${probe_cost_ns}ns here. That cost is in this run's times."
	say "Probe events lost: $lost"
}
