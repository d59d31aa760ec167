#!/bin/sh
# Your own program: times one of its functions, and records the kernel's events around the worst calls.
# shellcheck disable=SC2034,SC2317 # the library reads the variables and calls the hooks

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload attach
app=$bin/wcrt-attach

record_events jbd2:jbd2_start_commit mmc:mmc_request_start

traced_pid=
self_timed=

workload_help() {
	say "  --self-timed              the program after -- records itself with libwcrt"
	"$app" --help | sed 1d
}

script_option() {
	taken=0
	case ${1%%=*} in
	--pid) take_value "$@" && whole_number --pid "$value" 1 2147483647 && traced_pid=$value taken=0 ;;
	--self-timed) self_timed=yes taken=1 ;;
	--keep-args) [ -z "$self_timed" ] || taken=1 ;;
	--file) take_value "$@" && file=$(absolute "$value") ;; # only places the disk load
	esac
}

check_workload() {
	# The function's own two probes are always on, and there are no others.
	[ "$probes" != functions ] || probes=events
	if [ -n "$self_timed" ]; then
		[ "${1:-}" = -- ] || die "--self-timed takes only a program after --, which sets its own period and priority"
		[ $# -gt 1 ] || die "--self-timed needs a program after --"
		command -v "$2" >/dev/null || die "cannot run $2: no such program (give its path, and make it executable)"
		return
	fi
	[ -x "$app" ] || die "$app is missing (run 'make apps' in the checkout)"
	[ "$(id -u)" = 0 ] || die "only root can probe a function (use sudo)"
	"$app" ${out:+--out "$out"} --dry-run "$@" || exit
}

launch_workload() {
	if [ -n "$self_timed" ]; then
		shift
		launch env WCRT_ATTACH_OUT="$out" WCRT_ATTACH_STALLS="$work/stalls" "$@"
	else
		launch "$app" --progress --stalls "$work/stalls" --out "$out" "$@"
		# The app removes its probes itself, unless it is killed.
		note group "wcrt_$workload_pid"
	fi
}

after_workload() {
	if [ -f "$out/run.json" ]; then
		cost=$(sed -n 's/^ *"probe_cost_ns": "\([0-9]*\)".*/\1/p' "$out/run.json")
		probe_cost_ns=${cost:-null}
		[ -z "$cost" ] || say "An entry and return probe cost ${cost}ns here. That cost is in this run's times."
	elif [ -n "$self_timed" ]; then
		say "$script: the program recorded nothing (it must call wcrt_start; or time it with --function)" >&2
		workload_status=2
	fi
}

main "$@"
