# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# probe.json: how the script ran the workload.

# save_json PATH MEMBER...
save_json() {
	saved=$1
	shift
	{ "$tool" object "$@" >"$saved.tmp" && mv "$saved.tmp" "$saved"; } 2>/dev/null && return
	rm -f "$saved.tmp"
	return 1
}

# save_record OUTCOME
save_record() {
	# shellcheck disable=SC2086 # a list of words
	save_json "$out/probe.json" "script=$script" "command:=$command_json" "outcome=$1" "probes=$probes" \
		"scope=$scope" "governor=$governor" "missing_events:=$("$tool" array $missing_events)" \
		"load:=$("$tool" object "kind=$load" "seed:=$load_seed" "duty:=$load_duty" \
			"survived:=$load_survived" "worked:=$load_worked")" \
		"functions:=[$functions_json]" "probe_cost_ns:=$probe_cost_ns" "event_cost_ns:=$event_cost_ns"
}
