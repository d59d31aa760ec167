# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# The load beside the workload.

load_pid=
load_survived=true

start_load() {
	[ "$load" != none ] || return 0
	spawn "$bin/wcrt-load" --kind "$load" --seed "$load_seed" --duty "$load_duty" --dir "$scratch" \
		2>"$work/load.log"
	load_pid=$!
}

stop_load() {
	[ -n "$load_pid" ] || return 0
	end_process TERM "$load_pid" && return
	# 143: the workload was over before the load had set up its signals.
	[ "$reaped" != 143 ] || [ "$workload_status" != 0 ] || return 0
	load_survived=false
	[ "$workload_status" != 0 ] || say "Warning: the load died during the run. $(head -n 1 "$work/load.log")"
}
