# shellcheck shell=sh disable=SC2034,SC2154 # perf.sh's files share their variables
# Function and line probes. They live in a group of their own, so we never touch another's.

app_functions=$WCRT_SHEET_FUNCTIONS
libc_functions=$WCRT_SHEET_LIBC
marks=$WCRT_SHEET_MARKS
line_function=$WCRT_SHEET_LINES_OF
functions_json=
group=wcrt_$PPID

list_lines() {
	[ -n "$line_function" ] || die "this script has no function to probe by line"
	check_perf
	PAGER='cat' "$perf" probe -x "$app" -L "$line_function" ||
		die "perf cannot list $line_function (it needs DWARF support, and the sources where $app was built)"
	exit
}

# The dynamic loader says which libc the app gets, as it does for ldd.
libc_of() {
	LD_TRACE_LOADED_OBJECTS=1 "$1" | sed -n 's/.*libc\.so[.0-9]* => \(.*\) (0x.*/\1/p'
}

# perf only works out the definitions. It would refuse to add one whose name any group has.
define_probes() {
	{ "$perf" probe "$@" >"$work/definitions" && cat "$work/definitions" >>"$tracefs/uprobe_events"; } \
		2>"$work/perf-probe.log"
}

perf_probe() {
	define_probes "$@" && return
	die "perf probe failed on $2: $(grep . "$work/perf-probe.log" | head -n 1) (pass --probes events to go without)"
}

# describe_probe NAME ENTRY [RETURN]
describe_probe() {
	[ -d "$tracefs/events/$group/${3:-$2}" ] ||
		die "perf probe did not create $group:${3:-$2} (pass --probes events to go without)"
	described=$("$tool" object "name=$1" "entry=$group:$2" ${3:+"return=$group:$3"})
	functions_json="${functions_json:+$functions_json, }$described"
}

# add_function_probes BINARY FUNCTION...: entry and return. perf adds "__return" to our name.
add_function_probes() {
	binary=$1
	shift
	[ $# -gt 0 ] || return 0
	wanted=$*
	set --
	for name in $wanted; do
		set -- "$@" -D "$group:$name=$name" -D "$group:$name=$name%return"
	done
	perf_probe -x "$binary" "$@"
	for name in $wanted; do
		describe_probe "$name" "$name" "${name}__return"
	done
}

add_mark_probes() {
	for name in $marks; do
		perf_probe -x "$app" -D "$group:$name=$name"
		describe_probe "$name" "$name"
	done
}

add_line_probes() {
	for line in $lines; do
		[ -n "$line_function" ] || die "this script has no function to probe by line"
		define_probes -x "$app" -D "$group:line_$line=$line_function:$line" ||
			die "cannot probe line $line of $line_function (--list-lines numbers those that can be)"
		describe_probe "$line_function:$line" "line_$line"
	done
}

# declare_added_probes GROUP FUNCTION...: the user's own. perf's return probes could abort a C++ program.
declare_added_probes() {
	into=$1
	shift
	[ $# -gt 0 ] || return 0
	described=$("$WCRT_SHEET_BIN/wcrt-attach" declare "$into" "$traced_pid" "$program" "$@") || exit 2
	functions_json="${functions_json:+$functions_json, }$described"
}

# add_uprobes FUNCTION...
add_uprobes() {
	# The twin only prices a probe, so it is not among the run's functions.
	perf_probe -x "$tool" -D "$group:twin=probed_twin" -D "$group:twin=probed_twin%return"
	if [ "$probes" = functions ]; then
		# shellcheck disable=SC2086 # lists of words
		add_function_probes "$app" $app_functions
		# shellcheck disable=SC2086
		[ -z "$libc_functions" ] || add_function_probes "$(libc_of "$app")" $libc_functions
		add_mark_probes
		add_line_probes
	fi
	declare_added_probes "$group" "$@"
}
