# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# The settings that a run may change: the CPU governor and the interrupts. Each is noted first.

cpufreq=${WCRT_CPUFREQ:-/sys/devices/system/cpu/cpufreq}

# The default gives way where it cannot apply. A governor that was asked for by name does not,
# except on a machine whose clock has no governors at all.
check_governor() {
	[ "$governor" != keep ] || return 0
	set -- "$cpufreq"/policy*
	if [ ! -f "$1/scaling_governor" ]; then
		[ -z "$governor" ] || say "This machine has no CPU governors: --governor $governor has no effect."
		governor=keep
	elif [ ! -w "$1/scaling_governor" ]; then
		[ -z "$governor" ] || die "cannot set the CPU governor (run as root, or pass --governor keep)"
		say "Only root can set the CPU governor: it stays $(cat "$1/scaling_governor")."
		governor=keep
	else
		governor=${governor:-performance}
		# shellcheck disable=SC2046 # a list of words
		one_of --governor "$governor" $(cat "$1/scaling_available_governors") keep
	fi
}

# The numbers of the interrupts whose line in /proc/interrupts holds a word.
irqs_named() {
	grep -F -e "$1" /proc/interrupts | sed -n 's/^ *\([0-9][0-9]*\):.*/\1/p'
}

check_irq() {
	say "$1" | grep -qE '^[A-Za-z0-9_.+-]+:[0-9,-]*(:[1-9][0-9]?)?$' ||
		die "--irq cannot be '$1': give NAME:CPUS[:PRIORITY], as in mmc0:0:90 or eth0::60"
	[ -n "$(irqs_named "${1%%:*}")" ] || die "no interrupt is named ${1%%:*} (/proc/interrupts lists them)"
}

# change FILE VALUE
change() {
	say "$(cat "$1") $1" >>"$work/settings"
	{ say "$2" >"$1"; } 2>/dev/null
}

# set_irq_priority IRQ PRIORITY
set_irq_priority() {
	"$tool" tasks | awk -v name="irq/$1-" 'index($5, name) == 1 { print $1, $3 }' >"$work/irq-threads"
	[ -s "$work/irq-threads" ] ||
		die "interrupt $1 has no thread to give a priority (boot PREEMPT_RT, or add threadirqs to the command line)"
	cat "$work/irq-threads" >>"$work/priorities"
	while read -r tid _; do
		"$tool" priority "$tid" "$2" || exit 2
	done <"$work/irq-threads"
}

apply_settings() {
	[ "$governor" = keep ] || for setting in "$cpufreq"/policy*/scaling_governor; do
		change "$setting" "$governor" || die "cannot set the CPU governor (pass --governor keep)"
	done
	for wish in $irqs; do
		IFS=: read -r name irq_cpus irq_priority <<END
$wish
END
		for irq in $(irqs_named "$name"); do
			[ -z "$irq_cpus" ] || change "/proc/irq/$irq/smp_affinity_list" "$irq_cpus" ||
				die "cannot move interrupt $irq to CPU $irq_cpus (it needs root and a CPU that exists; a Pi 3 cannot move any)"
			[ -z "$irq_priority" ] || set_irq_priority "$irq" "$irq_priority"
		done
	done
}

# Last first, in case one was changed twice.
undo_list() {
	[ ! -f "$work/$1" ] || sed '1!G;h;$!d' "$work/$1"
}

restore_settings() {
	undo_list settings | while read -r earlier setting; do
		{ say "$earlier" >"$setting"; } 2>/dev/null
	done
	undo_list priorities | while read -r tid earlier; do
		"$tool" priority "$tid" "$earlier"
	done
}
