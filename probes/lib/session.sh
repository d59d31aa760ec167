# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# One run at a time, and nothing left behind.
#
# Whatever must be undone is first noted in $work. clean_up reads only those notes, so it serves
# both for our own exit and for a script that was killed before us.

state=${WCRT_STATE:-/dev/shm/wcrt-$(id -u)}
work=$state/work
orphans_get=20s

# note NAME TEXT, and noted NAME, which sets `noted` or fails.
note() {
	printf '%s\n' "$2" >"$work/$1"
}

noted() {
	[ -f "$work/$1" ] && noted=$(cat "$work/$1") && [ -n "$noted" ]
}

# tidy_run FOLDER: brings its spool home, and removes what a kill left half-written.
tidy_run() {
	"$tool" recover "$1"
	rm -f "$1"/*.tmp "$1"/samples/*/*.tmp "$1"/trace/*.tmp
	for packed in "$1"/trace/*.txt.gz; do
		[ -s "${packed%.txt.gz}.json" ] || rm -f "$packed" "${packed%.txt.gz}.json"
	done
	for packed in "$1"/samples/*/*.csv.gz; do
		[ ! -f "${packed%.gz}" ] || rm -f "$packed"
	done
	[ ! -f "$1/run.json" ] || return 0
	# Nothing was measured, and the folder was empty when we took it.
	rm -rf "$1/system" "$1/probe.json" "$1"/samples/*/peaks.csv
	rmdir "$1"/samples/* "$1/samples" "$1" 2>/dev/null
}

# A power cut takes the notes with it. With WCRT_STATE we do not hold the machine's lock, so a run
# of this boot may be under way.
tidy_after_power_cut() {
	[ ! -f "$state/tidied" ] || return 0
	read -r boot_id </proc/sys/kernel/random/boot_id
	for old in "$runs"/*/system/before; do
		[ -w "$old" ] || continue
		old=${old%/system/before}
		! has_ended "$old" || continue
		if [ -z "${WCRT_STATE:-}" ] || { [ -s "$old/run.json" ] && ! grep -qF "$boot_id" "$old/run.json"; }; then
			tidy_run "$old"
		fi
	done
	: >"$state/tidied"
}

# has_ended FOLDER: its script got to the end. Starts no process, since there may be many folders.
has_ended() {
	[ -f "$1/probe.json" ] || return 1
	while read -r key value; do
		[ "$key" != '"outcome":' ] || { [ "$value" != '"running",' ]; return; }
	done <"$1/probe.json"
	return 1
}

clean_up() {
	remove_uprobes
	restore_settings
	# First the scratch files: on a full disk they hold the room that the samples need.
	if noted scratch; then
		rm -rf "$noted"
	fi
	if noted run; then
		tidy_run "$noted"
	fi
	rm -rf "$work"
}

take_lock() {
	[ -d "$state" ] || mkdir -m 700 "$state" || die "cannot make $state (mount a tmpfs on /dev/shm)"
	# shellcheck disable=SC3067 # dash and busybox have -O
	if [ ! -O "$state" ] || [ -L "$state" ]; then
		die "$state is another user's (remove it, or name another folder in WCRT_STATE)"
	fi
	exec 9>>"$state/lock"
	patience=100ms
	! noted pid || [ -d "/proc/$noted" ] || patience=$orphans_get
	"$tool" lock "$patience" <&9 ||
		die "another probe script is running, and two would disturb each other (wait, or end it with --stop)"
	# The one thing that every user can lock, and none can replace.
	[ -z "${WCRT_STATE:-}" ] || return 0
	exec 5</dev/shm
	"$tool" lock 1s <&5 || die "another user's probe script is running, and two would disturb each other (wait for it)"
}

# A killed script's children take a moment to save and end. All of them inherit this second lock.
wait_for_orphans() {
	[ ! -d "$work" ] || [ ! -f "$state/family" ] || "$tool" lock "$orphans_get" <"$state/family"
	rm -f "$state/family"
	exec 8>"$state/family"
	"$tool" lock <&8
}

make_run_folder() {
	if [ -z "$out" ]; then
		out=$("$tool" next-folder "$runs" "$workload") || exit 2
	elif [ -n "$(ls -A "$out" 2>/dev/null)" ]; then
		die "$out is not empty (choose another --out, or remove it)"
	elif ! mkdir -p "$out" 2>/dev/null || [ ! -w "$out" ]; then
		die "cannot write $out (choose another --out)"
	fi
	note run "$out"
}

# The workload's file and the disk load share a folder on the medium under test.
make_scratch() {
	if [ -n "$file" ]; then
		medium=$(dirname "$file")
	else
		medium=${WCRT_SCRATCH:-$PWD}
		mkdir -p "$medium" 2>/dev/null
		# After a power cut there are no notes.
		[ -z "$dedicated" ] || rm -rf "$medium"/wcrt-scratch.*
	fi
	if [ -n "$file" ] && [ "$load" = "${load%disk}" ] && [ "$load" != mixed ]; then
		scratch=$work
		return
	fi
	scratch=$(mktemp -u "$medium/wcrt-scratch.XXXXXX" 2>/dev/null) && note scratch "$scratch" &&
		mkdir -m 700 "$scratch" 2>/dev/null && return
	die "cannot write in $medium (free some space, or give --file a path on another disk)"
}

open_session() {
	take_lock
	wait_for_orphans
	clean_up
	tidy_after_power_cut
	mkdir "$work" || exit 2
	note pid $$
	trap clean_up EXIT
	make_scratch
	make_run_folder
}

# spawn COMMAND...: starts it in the background, as $!. It cannot outlive the script.
spawn() {
	"$tool" bound "$@" </dev/null 9>&- 5<&- &
	# Until then it is a copy of this shell, whose traps would swallow a signal.
	"$tool" started $!
}

# reap PID: waits, even through signals, and returns its status.
reap() {
	while :; do
		signalled=
		wait "$1" 2>/dev/null
		reaped=$?
		[ -n "$signalled" ] && [ -d "/proc/$1" ] || return "$reaped"
	done
}

# end_process SIGNAL PID
end_process() {
	kill -s "$1" "$2" 2>/dev/null
	reap "$2"
}

# detach_session COMMAND...: the log stays in memory, away from the medium under test.
detach_session() {
	rm -f "$state/log"
	: >"$state/log"
	say "$out" >"$state/log-of"
	trap '' HUP
	trap - EXIT
	("$@") </dev/null >>"$state/log" 2>&1 &
	note pid $!
	say "Detached. Watch it with: probes/$script --follow $out"
	say "Run folder: $out"
}

# Exits with 0 if the run is done, 2 if it failed or was interrupted, 3 if there is no such run,
# and 4 if its script died, as it does when the board restarts.
follow_session() {
	if [ "$(cat "$state/log-of" 2>/dev/null)" = "$1" ]; then
		"$tool" follow "$state/log" "$state/lock"
	elif [ -d "$1" ]; then
		cat "$1/log.txt" 2>/dev/null
	else
		say "$script: there is no run $1 (give the folder that --detach printed)" >&2
		exit 3
	fi
	grep -qs '"outcome": "done"' "$1/probe.json" && exit
	[ -d "$1" ] && ! has_ended "$1" && exit 4
	exit 2
}

export_run() {
	need tar tar
	[ ! -t 1 ] || die "--export writes an archive (send it to a file or a pipe)"
	if [ -f "$state/lock" ] && ! "$tool" lock <"$state/lock" && noted run && [ "$noted" = "$1" ]; then
		die "$1 is still under way (wait for it with --follow)"
	fi
	# A run that measured nothing has removed its folder: that is an empty archive.
	if [ ! -d "$1" ]; then
		[ "$(cat "$state/log-of" 2>/dev/null)" = "$1" ] || die "there is no run $1"
		exec dd if=/dev/zero bs=512 count=20 2>/dev/null
	fi
	"$tool" recover "$1" && exec tar -C "$1" -cf - .
	exit 2
}

stop_session() {
	if [ ! -f "$state/lock" ] || "$tool" lock <"$state/lock" || ! noted pid ||
		[ "${out:-$(cat "$work/run")}" != "$(cat "$work/run")" ]; then
		say "No such run is under way."
		exit
	fi
	kill "$noted"
	"$tool" follow /dev/null "$state/lock"
	exit
}
