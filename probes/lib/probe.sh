# shellcheck shell=sh
# The machinery behind every probe script. A script declares its workload, probes and events, may
# replace any of the hooks below, and calls `main "$@"`.

set -u

script=$(basename "$0")
probes_dir=$(dirname "$(readlink -f "$0")")

# This file marks a board that is ours alone.
dedicated=
if [ -r /etc/wcrt.conf ]; then
	dedicated=yes
	# shellcheck source=/dev/null
	. /etc/wcrt.conf
fi

# shellcheck source=probes/lib/options.sh
. "$probes_dir/lib/options.sh"
# shellcheck source=probes/lib/session.sh
. "$probes_dir/lib/session.sh"
# shellcheck source=probes/lib/system.sh
. "$probes_dir/lib/system.sh"
# shellcheck source=probes/lib/tuning.sh
. "$probes_dir/lib/tuning.sh"
# shellcheck source=probes/lib/uprobes.sh
. "$probes_dir/lib/uprobes.sh"
# shellcheck source=probes/lib/trace.sh
. "$probes_dir/lib/trace.sh"
# shellcheck source=probes/lib/load.sh
. "$probes_dir/lib/load.sh"
# shellcheck source=probes/lib/record.sh
. "$probes_dir/lib/record.sh"
# shellcheck source=probes/lib/conduct.sh
. "$probes_dir/lib/conduct.sh"

say() {
	printf '%s\n' "$*"
}

die() {
	printf '%s: %s\n' "$script" "$*" >&2
	exit 2
}

# need COMMAND PACKAGE
need() {
	command -v "$1" >/dev/null || die "$1 is missing (install the package $2)"
}

# workload NAME: the app in our bin folder that the script runs.
workload() {
	workload=$1
	app=$bin/$1
}

# Installed, the programs lie beside probes/; in a checkout they are where `make apps` put them.
bin=${WCRT_BIN:-$(dirname "$probes_dir")/bin}
[ -n "${WCRT_BIN:-}" ] || [ -d "$bin" ] || bin=$(dirname "$probes_dir")/build/host
tool=$bin/wcrt-tool

# Hook: takes the script's own options. Gets the remaining words; sets `taken` to how many it used.
script_option() {
	taken=0
}

# Hook: the part of --help that is about the workload.
workload_help() {
	"$app" --help | sed 1d
}

# Hook: gets the workload's words, and exits if the workload would refuse them.
check_workload() {
	[ -x "$app" ] || die "$app is missing (run 'make apps' in the checkout)"
	"$app" "$@" ${out:+--out "$out"} --dry-run || exit
}

# Hook: gets the workload's words, and passes its whole command to `launch`.
launch_workload() {
	launch_app "$@"
}

launch_app() {
	launch "$app" --progress --stalls "$work/stalls" --file "$scratch/$workload.out" "$@" --out "$out"
}

# Hook: the workload exists as $workload_pid but has not begun.
before_workload() {
	:
}

# Hook: passes a signal on to the running workload, which must then save and end.
signal_workload() {
	kill -s "$1" "$workload_pid"
}

# Hook: the workload has ended with $workload_status, and the load with it.
after_workload() {
	:
}

# Hook: the run folder is complete. Prints what the script has to add to the summary.
summarise_run() {
	:
}

check_basics() {
	[ -x "$tool" ] || die "$tool is missing (run 'make apps' in the checkout)"
	for basic in awk:mawk gzip:gzip grep:grep sed:sed mkfifo:coreutils; do
		need "${basic%:*}" "${basic#*:}"
	done
}

# Another program's arguments follow its name after --, and may hold secrets.
describe_command() {
	shown=0 keep_args=
	for word; do
		shown=$((shown + 1))
		[ "$word" != --keep-args ] || keep_args=yes
		[ "$word" != -- ] || break
	done
	if [ -z "$keep_args" ] && [ $((shown += 1)) -lt $# ]; then
		digest=$(shift "$shown" && "$bin/wcrt-attach" --digest "$@") all=$#
		for word; do
			[ $((shown -= 1)) -lt 0 ] || set -- "$@" "$word"
		done
		shift "$all"
		set -- "$@" "$digest"
	fi
	"$tool" array "$script" "$@"
}

main() {
	check_basics
	runs=$(absolute "${WCRT_RUNS:-runs}")
	command_json=$(describe_command "$@")

	# Take our options out of "$@" and leave the workload's, in order.
	unread=$#
	verbatim=
	while [ "$unread" -gt 0 ]; do
		# What follows -- is another program's command line.
		[ "$1" != -- ] || verbatim=yes
		taken=0
		[ -n "$verbatim" ] || parse_option "$unread" "$@"
		if [ "$taken" = 0 ]; then
			set -- "$@" "$1"
			taken=1
		fi
		shift "$taken"
		unread=$((unread - taken))
	done

	check_workload "$@"
	check_tracing
	check_governor
	open_session
	if [ -n "$detach" ]; then
		detach_session conduct "$@"
	else
		conduct "$@"
	fi
}
