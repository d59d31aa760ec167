# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# The order of a run: perf first, then the load, then the workload; and the reverse on any exit.

workload_pid=
workload_status=2
began=
watch_pid=
interrupted=

# launch COMMAND...: the process exists, so perf can attach, but waits for open_gate.
# Until then it runs errands: a word sent to the gate is a wcrt-tool command, run as its child.
launch() {
	mkfifo "$work/gate" || exit 2
	# shellcheck disable=SC2016 # for the inner shell
	spawn sh -c 'while read -r errand <"$0"; do
		[ -n "$errand" ] || { shift && exec "$@"; }
		"$1" "$errand" >"$0.$errand" || echo null >"$0.$errand"
	done' "$work/gate" "$tool" "$@"
	workload_pid=$!
}

# Opened for reading too, and left open: the script must not block if the process has been killed.
open_gate() {
	exec 4<>"$work/gate"
	say "${1:-}" >&4
}

# run_errand COMMAND: sets `noted` to its output, or fails if it did or the process has been killed.
run_errand() {
	open_gate "$1"
	until noted "gate.$1"; do
		kill -0 "$workload_pid" 2>/dev/null && sleep 0.1 || return
	done
	[ "$noted" != null ]
}

# A running workload reports the signal itself, once it has saved what it measured.
on_signal() {
	signalled=yes
	[ -z "$interrupted" ] || [ "$1" != HUP ] || return 0
	interrupted=${interrupted:-$2}
	if [ -n "$began" ]; then
		signal_workload "$1" 2>/dev/null
	else
		say "$script: interrupted before the run began" >&2
		exit
	fi
}

# pack FILE GZ: once this succeeds, not even a power cut can cost the copy.
pack() {
	{ gzip -1 <"$1" >"$2" && sync "$2"; } 2>/dev/null && return
	rm -f "$2"
	return 1
}

compress_samples() {
	for chunk in "$out"/samples/*/[0-9]*.csv; do
		# A killed run's last chunk is not closed. On a full disk the original stays.
		[ -f "$chunk" ] && [ -f "$out/end.json" ] && pack "$chunk" "$chunk.gz" && rm "$chunk"
	done
}

save_run() {
	# The scratch files go first: on a full disk they hold the room that the rest needs.
	[ "$scratch" = "$work" ] || rm -rf "$scratch"
	"$tool" recover "$out"
	collect_system after
	[ "$(wc -l <"$work/watch.csv")" -lt 2 ] || cp "$work/watch.csv" "$out/system/" 2>/dev/null
	judge_load
	save_traces
	compress_samples
	if [ "$workload_status" = 0 ]; then
		save_record "done"
	elif [ -n "$interrupted" ]; then
		save_record interrupted
	else
		save_record failed
	fi
	summarise_run
	say "Run folder: $out"
}

finish() {
	trap : INT TERM HUP PIPE
	[ -n "$began" ] || [ -z "$workload_pid" ] || end_process TERM "$workload_pid"
	stop_load
	[ -z "$began" ] || after_workload
	stop_tracing
	[ -z "$watch_pid" ] || end_process TERM "$watch_pid"
	if [ -f "$out/run.json" ]; then
		save_run
		[ -z "$detach" ] || cp "$state/log" "$out/log.txt" 2>/dev/null
	fi
	clean_up
	[ -z "$dedicated" ] || sync
	exit "${interrupted:-$workload_status}"
}

conduct() {
	# Not $$, which is another's once we are detached.
	WCRT_SCRIPT_PID=$(exec sh -c 'echo $PPID')
	export WCRT_SCRIPT_PID
	trap finish EXIT
	trap 'on_signal INT 130' INT
	trap 'on_signal TERM 143' TERM
	[ -n "$detach" ] || trap 'on_signal HUP 129' HUP PIPE

	say "Running $workload on $(uname -r) with load $load and probes $probes."
	apply_settings
	collect_system before
	launch_workload "$@"
	start_tracing
	before_workload
	save_record running || die "cannot write $out (free some space, or choose another --out)"
	# What set-up left dirty would otherwise be written back during the measurement.
	[ -z "$dedicated" ] || sync
	spawn "$tool" watch "$work/watch.csv"
	watch_pid=$!
	start_load

	open_gate
	began=yes
	reap "$workload_pid"
	workload_status=$?
	[ "$workload_status" != 137 ] || say "$script: $workload was killed (out of memory? see dmesg)" >&2
	exit
}
