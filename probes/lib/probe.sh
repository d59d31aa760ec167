# shellcheck shell=sh disable=SC2034 # set -a exports the declarations
# What every probe script starts with. A script declares its workload, probes and events with the
# functions below, and calls `main "$@"`, which hands them to the supervisor, wcrt-run.

set -au

# This file marks a board that is ours alone.
# shellcheck source=/dev/null
[ ! -r /etc/wcrt.conf ] || . /etc/wcrt.conf

WCRT_SHEET_SCRIPT=${0##*/}
WCRT_SHEET_FOLDER=$(dirname "$(readlink -f "$0")")
WCRT_SHEET_LIBRARY=$(readlink -f "$WCRT_SHEET_FOLDER/lib")

# Installed, the programs lie beside probes/; in a checkout they are where `make apps` put them.
WCRT_SHEET_BIN=${WCRT_BIN:-${WCRT_SHEET_LIBRARY%/*/*}/bin}
[ -n "${WCRT_BIN:-}" ] || [ -d "$WCRT_SHEET_BIN" ] || WCRT_SHEET_BIN=${WCRT_SHEET_BIN%/*}/build/host

WCRT_SHEET_WORKLOAD='' WCRT_SHEET_APP='' WCRT_SHEET_NO_FILE='' WCRT_SHEET_UNTRACED='' WCRT_SHEET_DEFAULTS=''
WCRT_SHEET_FUNCTIONS='' WCRT_SHEET_LIBC='' WCRT_SHEET_MARKS='' WCRT_SHEET_LINES_OF=''
WCRT_SHEET_EVENTS='' WCRT_SHEET_COUNTS='' WCRT_SHEET_SUMMARY=''
set +a

# workload NAME [APP]: the app lies beside the script, or else among ours.
workload() {
	WCRT_SHEET_WORKLOAD=$1
	WCRT_SHEET_APP=$WCRT_SHEET_FOLDER/${2:-$1}
	[ -f "$WCRT_SHEET_APP" ] || WCRT_SHEET_APP=$WCRT_SHEET_BIN/${2:-$1}
}

writes_no_file() { WCRT_SHEET_NO_FILE=yes; }
takes_no_probes() { WCRT_SHEET_UNTRACED=yes; }
defaults() { WCRT_SHEET_DEFAULTS="$WCRT_SHEET_DEFAULTS $*"; }

probe_functions() { WCRT_SHEET_FUNCTIONS="$WCRT_SHEET_FUNCTIONS $*"; }
probe_libc() { WCRT_SHEET_LIBC="$WCRT_SHEET_LIBC $*"; }
probe_lines_of() { WCRT_SHEET_LINES_OF=$1; }
# Entry only: a return probe makes the kernel allocate, which a study of allocation would count.
probe_marks() { WCRT_SHEET_MARKS="$WCRT_SHEET_MARKS $*"; }

record_events() { WCRT_SHEET_EVENTS="$WCRT_SHEET_EVENTS $*"; }
count_events() { WCRT_SHEET_COUNTS="$WCRT_SHEET_COUNTS $*"; }
# summarise_with FILE: a file in lib/ that runs once the function probes' trace is saved.
summarise_with() { WCRT_SHEET_SUMMARY=$1; }

# given 'OPTION [VALUE]' "$@": whether the user typed that.
given() {
	wanted=$1
	shift
	case " $(printf '%s ' "$@" | tr '=' ' ')" in *" $wanted "*) ;; *) return 1 ;; esac
}

main() {
	[ ! -x "$WCRT_SHEET_BIN/wcrt-run" ] || exec "$WCRT_SHEET_BIN/wcrt-run" "$@"
	echo "$WCRT_SHEET_SCRIPT: $WCRT_SHEET_BIN/wcrt-run is missing (run 'make apps' in the checkout)" >&2
	exit 2
}
