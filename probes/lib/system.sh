# shellcheck shell=sh disable=SC2034,SC2154 # the library's files share their variables
# Raw copies of what may explain a run.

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
