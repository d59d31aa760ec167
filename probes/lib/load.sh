# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# The load beside the workload.

load_pid=
load_survived=true
load_worked=null

start_load() {
	[ "$load" != none ] || return 0
	spawn "$bin/wcrt-load" --kind "$load" --seed "$load_seed" --duty "$load_duty" --dir "$scratch" \
		>"$work/load.out" 2>"$work/load.log"
	load_pid=$!
	until [ -s "$work/load.out" ] || [ -s "$work/load.log" ] || [ ! -d "/proc/$load_pid" ]; do
		sleep 0.01
	done
}

judge_load() {
	began_ns=$(sed -n 's/^ *"start_ns": \([0-9]*\).*/\1/p' "$out/end.json" 2>/dev/null)
	[ -n "$load_pid" ] && [ -n "$began_ns" ] && [ "$load_survived" = true ] || return 0
	load_worked=true
	[ "$(sed -n 2p "$work/load.out")" -le "$began_ns" ] 2>/dev/null || return 0
	load_worked=false
	say "Warning: the load rested throughout the run (make the run longer, or raise --load-duty)."
}

stop_load() {
	[ -n "$load_pid" ] || return 0
	end_process TERM "$load_pid" && return
	load_survived=false
	[ "$workload_status" != 0 ] || say "Warning: the load died during the run. $(head -n 1 "$work/load.log")"
}
