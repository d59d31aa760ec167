# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# Function and line probes. They live in a group of their own, so we never touch another's.

app_functions=
libc_functions=
marks=
line_function=
functions_json=
group=wcrt_$$

probe_functions() {
	app_functions="$app_functions $*"
}

probe_libc() {
	libc_functions="$libc_functions $*"
}

# Entry only: a return probe makes the kernel allocate, which a study of allocation would count.
probe_marks() {
	marks="$marks $*"
}

probe_lines_of() {
	line_function=$1
}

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

perf_probe() {
	note group "$group"
	"$perf" probe "$@" >"$work/perf-probe.log" 2>&1 && return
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
		set -- "$@" -a "$group:$name=$name" -a "$group:$name=$name%return"
	done
	perf_probe -x "$binary" "$@"
	for name in $wanted; do
		describe_probe "$name" "$name" "${name}__return"
	done
}

add_mark_probes() {
	for name in $marks; do
		perf_probe -x "$app" -a "$group:$name=$name"
		describe_probe "$name" "$name"
	done
}

add_line_probes() {
	for line in $lines; do
		[ -n "$line_function" ] || die "this script has no function to probe by line"
		note group "$group"
		"$perf" probe -x "$app" -a "$group:line_$line=$line_function:$line" >/dev/null 2>&1 ||
			die "cannot probe line $line of $line_function (--list-lines numbers those that can be)"
		describe_probe "$line_function:$line" "line_$line"
	done
}

add_uprobes() {
	# The twin only prices a probe, so it is not among the run's functions.
	perf_probe -x "$tool" -a "$group:twin=probed_twin" -a "$group:twin=probed_twin%return"
	# shellcheck disable=SC2086 # lists of words
	add_function_probes "$app" $app_functions
	# shellcheck disable=SC2086
	[ -z "$libc_functions" ] || add_function_probes "$(libc_of "$app")" $libc_functions
	add_mark_probes
	add_line_probes
}

remove_uprobes() {
	noted group && find_tracefs || return 0
	for event in "$tracefs/events/$noted"/*/; do
		event=${event%/}
		[ ! -d "$event" ] || say "-:$noted/${event##*/}" >>"$tracefs/uprobe_events"
	done
}
