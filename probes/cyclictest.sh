#!/bin/sh
# The baseline from rt-tests, under the same loads. It measures the wake-up latency and no more.
# shellcheck disable=SC2317 # the library calls the hooks

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload cyclictest
probes=none

cycles=10000
period=100ms
duration=
policy=fifo
priority=80
cpu=$(sed -n 's/^Cpus_allowed_list:.*[^0-9]\([0-9]*\)$/\1/p' /proc/self/status)
histogram_us=20000

workload_help() {
	cat <<END
  --cycles N                how many (default $cycles)
  --duration TIME           how long, instead of --cycles
  --period TIME             time between wake-ups (default $period)
  --policy fifo|rr|other    scheduling policy (default $policy)
  --priority N              real-time priority (default $priority)
  --cpu N                   where it runs (default $cpu)
  --out DIR                 the run folder; unset, the next in runs/
END
}

script_option() {
	taken=0
	case ${1%%=*} in
	--cycles) take_value "$@" && whole_number --cycles "$value" 1 2000000000 && cycles=$value ;;
	--duration) take_value "$@" && duration=$value ;;
	--period) take_value "$@" && period=$value ;;
	--policy) take_value "$@" && one_of --policy "$value" fifo rr other && policy=$value ;;
	--priority) take_value "$@" && whole_number --priority "$value" 1 99 && priority=$value ;;
	--cpu) take_value "$@" && whole_number --cpu "$value" 0 1023 && cpu=$value ;;
	esac
}

check_workload() {
	[ $# = 0 ] || die "unknown option '$1' (--help lists the options)"
	[ "$probes" = none ] || die "cyclictest is a baseline and runs without probes (leave out --probes)"
	need cyclictest rt-tests
	period_ns=$("$tool" ns "$period") || exit
	if [ "$period_ns" -lt 10000 ] || [ $((period_ns % 1000)) != 0 ]; then
		die "--period cannot be '$period': give whole microseconds, at least 10us"
	fi
	if [ -n "$duration" ]; then
		duration_ns=$("$tool" ns "$duration") || exit
		cycles=$((duration_ns > 0 ? (duration_ns - 1) / period_ns + 1 : 1))
	fi
	[ "$policy" != other ] || priority=0
}

# --default-system leaves the CPUs' idle states alone, as our own workloads do.
launch_workload() {
	set -- --policy "$policy"
	[ "$policy" = other ] || set -- --priority "$priority" "$@"
	launch cyclictest "$@" --quiet --mlockall --default-system --threads=1 --affinity="$cpu" \
		--interval=$((period_ns / 1000)) --loops="$cycles" --histogram="$histogram_us" \
		--histfile="$out/cyclictest.txt" >"$work/cyclictest.log" 2>&1
}

# The library passes a hang-up on, and cyclictest would die of that without printing.
signal_workload() {
	kill -s INT "$workload_pid"
}

before_workload() {
	save_start || die "cannot write $out (free some space, or choose another --out)"
	start_ns=$("$tool" now)
}

save_start() {
	options=$("$tool" object "cycles:=$cycles" "period_ns:=$period_ns" "policy=$policy" "priority:=$priority" "cpu=$cpu")
	thread="\"role\": \"task\", \"name\": \"cyclictest\", \"tid\": 0, \"cpus\": \"$cpu\""
	table="\"measures\": \"wake-up latency\", \"period_ns\": $period_ns, \"file\": \"cyclictest.txt\""
	save_json "$out/run.json" format:=1 "version=$("$tool" --version)" workload=cyclictest \
		"command:=$command_json" "pid:=$workload_pid" "host:=$("$tool" host)" memory_locked:=true \
		"options:=$options" "facts:={}" \
		'spool:={"kind": "summary", "path": "", "on_device_under_test": false}' \
		"threads:=[{$thread, \"policy\": \"$policy\", \"priority\": $priority}]" \
		headline=wakeups "tables:={\"wakeups\": {$table, \"waited\": true, \"columns\": []}}"
}

save_end() {
	counts="\"rows\": $1, \"lost\": 0, \"max_ns\": $2, \"misses\": 0, \"failed\": 0, \"skipped\": 0"
	set -- complete:=true
	[ -z "$interrupted" ] || set -- complete:=false reason=interrupted
	save_json "$out/end.json" "$@" "start_ns:=$start_ns" "end_ns:=$("$tool" now)" "facts:={}" \
		"tables:={\"wakeups\": {$counts}}"
}

after_workload() {
	if ! grep -qs '^# Max Latencies' "$out/cyclictest.txt"; then
		say "$script: cyclictest failed: $(head -n 1 "$work/cyclictest.log") (run as root, on a CPU that exists)" >&2
		workload_status=2
		rm -f "$out/run.json" "$out/cyclictest.txt"
		return
	fi
	awk -f "$probes_dir/lib/cyclictest.awk" "$out/cyclictest.txt" >"$work/bins"
	"$tool" histogram "wake-up latency" <"$work/bins"
	# shellcheck disable=SC2046 # two numbers
	if ! save_end $(awk '{ n += $2; if ($2) max = $1 } END { printf "%.0f %.0f", n, max }' "$work/bins"); then
		say "$script: cannot write $out (free some space, or choose another --out)" >&2
		workload_status=2
	elif [ -n "$interrupted" ]; then
		say "$script: interrupted" >&2
		workload_status=$interrupted
	fi
}

main "$@"
