# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# The options that every probe script has.

load=none
load_seed=1
load_duty=100
probes=events
probes_given=
scope=process
[ -z "$dedicated" ] || scope=system
trace=worst
lines=
governor=
irqs=
perf=${PERF:-perf}
detach=
out=
file=

usage() {
	cat <<END
usage: probes/$script [OPTION]...

  --load none|cpu|disk|net|mixed|cpu+disk
                            real load beside the workload (default none)
  --load-seed N             decides the load's bursts (default 1)
  --load-duty PERCENT       the share of the time that the load is at work (default 100)
  --probes none|events|functions
                            nothing, kernel events, or function probes too (default $probes)
  --scope system|process    whose kernel events are recorded (default $scope)
  --trace worst|all         keep kernel events around the worst stalls, or all (default worst)
  --list-lines              show the lines of ${line_function:-the task} that can be probed
  --line N                  probe that line too; may be repeated
  --governor NAME|keep      the CPU governor during the run (default performance)
  --perf PATH               which perf to use
  --irq NAME:CPUS[:PRIORITY]
                            move the interrupts whose name holds NAME; may be repeated
  --name NAME               the run folder's name, instead of the next number
  --detach                  go on in the background, even after the connection ends
  --follow RUN              show a detached run's output until it ends; RUN is a path or a name
  --export RUN              write a run to standard output, as a tar archive
  --stop                    end the run under way (after --name, only that run), keeping its samples

END
	workload_help
}

# one_of OPTION VALUE CHOICE...
one_of() {
	option=$1 value=$2
	shift 2
	for choice; do
		[ "$choice" != "$value" ] || return 0
	done
	die "$option cannot be '$value': give $(say "$*" | tr ' ' '|')"
}

# whole_number OPTION VALUE LEAST MOST
whole_number() {
	case $2 in
	'' | *[!0-9]* | 0?* | ??????????????????*) ;;
	*) [ "$2" -lt "$3" ] || [ "$2" -gt "$4" ] || return 0 ;;
	esac
	die "$1 cannot be '$2': give a whole number, from $3 to $4"
}

# Reads `--name value` or `--name=value` into `value`, and counts its words in `taken`.
take_value() {
	case $1 in
	*=*) value=${1#*=} taken=1 ;;
	*) value=${2:-} taken=2 ;;
	esac
	if [ -z "$value" ] || [ "$taken" -gt "$words_left" ]; then
		die "${1%%=*} needs a value (--help lists the options)"
	fi
}

imply_function_probes() {
	[ -n "$probes_given" ] || probes=functions
}

absolute() {
	case $1 in
	/*) say "$1" ;;
	*) say "$PWD/$1" ;;
	esac
}

find_run() {
	if [ "$1" != "${1#*/}" ] || { [ -d "$1" ] && [ ! -d "$runs/$1" ]; }; then
		absolute "$1"
	else
		say "$runs/$1"
	fi
}

# parse_option WORDS_LEFT WORD...: sets `taken` to 0 if the first word is the workload's.
parse_option() {
	words_left=$1
	shift
	script_option "$@"
	[ "$taken" = 0 ] || return 0
	case ${1%%=*} in
	--load | --load-seed | --load-duty | --probes | --scope | --trace | --line | --governor | \
		--irq | --perf | --out | --name | --follow | --export | --file) take_value "$@" ;;
	esac
	case ${1%%=*} in
	--load) one_of --load "$value" none cpu disk net mixed cpu+disk && load=$value ;;
	--load-seed) whole_number --load-seed "$value" 0 4294967295 && load_seed=$value ;;
	--load-duty) whole_number --load-duty "$value" 1 100 && load_duty=$value ;;
	--probes) one_of --probes "$value" none events functions && probes=$value probes_given=yes ;;
	--scope) one_of --scope "$value" system process && scope=$value ;;
	--trace) one_of --trace "$value" worst all && trace=$value ;;
	--line) whole_number --line "$value" 0 100000 && lines="$lines $value" && imply_function_probes ;;
	--governor) governor=$value ;;
	--irq) check_irq "$value" && irqs="$irqs $value" ;;
	--perf) perf=$value ;;
	--name) out=$runs/$value ;;
	--out) out=$(absolute "$value") ;;
	--file) file=$(absolute "$value") taken=0 ;; # the workload's, but the disk load goes beside it
	--detach) detach=yes taken=1 ;;
	--follow) follow_session "$(find_run "$value")" ;;
	--export) export_run "$(find_run "$value")" ;;
	--stop) stop_session ;;
	--list-lines) list_lines ;;
	--help | -h) usage && exit ;;
	esac
}
