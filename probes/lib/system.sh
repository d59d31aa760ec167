# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# Raw copies of what may explain a run, and the CPU governor.

cpufreq=${WCRT_CPUFREQ:-/sys/devices/system/cpu/cpufreq}

# keep FILE COMMAND...: keeps the command's output, if there is any.
keep() {
	kept=$1
	shift
	"$@" >"$kept" 2>/dev/null
	[ -s "$kept" ] || rm -f "$kept"
}

kernel_config() {
	config=/boot/config-$(uname -r)
	cat /proc/config.gz || cat "$config.gz" || gzip -c "$config"
}

voltage_log() {
	dmesg | grep -i 'voltage'
}

# collect_system before|after
collect_system() {
	into=$out/system/$1
	mkdir -p "$into" 2>/dev/null || return
	if [ "$1" = before ]; then
		keep "$into/config.gz" kernel_config
		for name in cmdline cpuinfo mounts; do
			keep "$into/$name" cat "/proc/$name"
		done
	fi
	keep "$into/kernel" wcrt-kernel current
	keep "$into/preempt" cat /sys/kernel/debug/sched/preempt
	keep "$into/interrupts" cat /proc/interrupts
	keep "$into/netdev" cat /proc/net/dev
	keep "$into/tasks" "$tool" tasks
	keep "$into/sensors" grep -H . "$cpufreq"/policy*/scaling_governor "$cpufreq"/policy*/scaling_cur_freq \
		/sys/class/thermal/thermal_zone*/temp /sys/class/hwmon/hwmon*/in0_lcrit_alarm
	[ ! -d /sys/devices/platform/soc/soc:firmware ] || keep "$into/voltage-log" voltage_log
}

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

set_governor() {
	[ "$governor" != keep ] || return 0
	for setting in "$cpufreq"/policy*/scaling_governor; do
		say "$(cat "$setting") $setting" >>"$work/governors"
		say "$governor" >"$setting" || die "cannot set the CPU governor (pass --governor keep)"
	done
}

restore_governor() {
	[ -f "$work/governors" ] || return 0
	while read -r earlier setting; do
		say "$earlier" >"$setting"
	done <"$work/governors"
}
