#!/bin/sh
# Try on a real Pi what QEMU cannot: the boot firmware, the watchdog and the sensors.
# It runs on your computer and reboots the board up to eight times.
# shellcheck disable=SC2016 # the quoted commands are expanded on the board
set -u

case ${1:--h} in -h | --help)
	echo "usage: $0 root@HOST [SSH-OPTION...]" >&2
	exit 2
	;;
esac
target=$1
shift

PATIENCE_S=300
passed=0 failed=0 skipped=0

# Each argument in single quotes, so that board() can splice them back in.
ssh_options=
for option; do
	ssh_options="$ssh_options '$(printf '%s' "$option" | sed "s/'/'\\\\''/g")'"
done

board() {
	eval "ssh -n $ssh_options -o ConnectTimeout=20 -o ServerAliveInterval=15" '"$target" "$1"'
}

check() {
	if said=$(board "$2" 2>&1); then
		passed=$((passed + 1))
		echo "ok    $1"
	else
		failed=$((failed + 1))
		echo "FAIL  $1${said:+: $said}"
	fi
}

is_real() {
	[ -z "$emulated" ] && return
	skipped=$((skipped + 1))
	echo "skip  $1 (QEMU has none)"
	return 1
}

check_hardware() {
	if is_real "$1"; then check "$@"; fi
}

boot_id() {
	board 'cat /proc/sys/kernel/random/boot_id' 2>/dev/null
}

# Runs a command that ends in a restart, and waits for the board to return.
restart_by() {
	old=$(boot_id)
	said=$(board "$1" 2>&1)
	deadline=$(($(date +%s) + PATIENCE_S))
	until new=$(boot_id) && [ "$new" != "$old" ]; do
		if [ "$(date +%s)" -gt $deadline ]; then
			echo "FAIL  no new boot within $PATIENCE_S s of: $1${said:+ ($said)}"
			echo "Cycle the power. If that does not help, delete next.txt from the card."
			exit 1
		fi
		sleep 2
	done
}

runs() {
	echo "running=\$(wcrt-kernel current); echo \"\$running runs\"; [ \"\$running\" = $1 ]"
}

if ! board 'command -v wcrt-kernel >/dev/null && tr -d "\0" </proc/device-tree/model && echo'; then
	echo "$0: cannot reach a wcrt card at $target: try 'ssh $target' by itself" >&2
	exit 2
fi
emulated=$(board 'grep -x "QEMU!" /sys/block/mmcblk*/device/name')

check "the boot reported no problem" '! grep . /run/problems'
check "the data partition fills the card" \
	'cd "/sys/dev/block/$(mountpoint -d /data)" && [ $(($(cat ../size) - $(cat start) - $(cat size))) -le 8192 ]'
check "the console is the serial port" 'grep -E "^tty(S|AMA)" /proc/consoles'
check_hardware "Ethernet" 'grep -x 1 /sys/class/net/eth0/carrier'
check_hardware "CPU frequency control" 'grep powersave /sys/devices/system/cpu/cpu0/cpufreq/scaling_available_governors'
check_hardware "temperature sensor, if the device tree has one" \
	'[ ! -d /proc/device-tree/thermal-zones ] || [ "$(cat /sys/class/thermal/thermal_zone0/temp)" -gt 0 ]'
check_hardware "power supply" 'grep -x 0 /sys/class/hwmon/*/in0_lcrit_alarm && ! dmesg | grep -i undervoltage'

others=$(board 'cat /etc/wcrt-models' | tr ' ' '\n' | grep -vx full | xargs)
other=${others%% *}
for name in $others rt; do
	restart_by "wcrt-kernel next $name && reboot"
	check "the firmware boots $name" "$(runs "$name")"
done

restart_by 'wcrt-kernel next rt --isolate 3 && reboot'
check "the firmware passes extra words on" 'grep -x 3 /sys/devices/system/cpu/isolated'

restart_by "wcrt-kernel add selftest /boot && wcrt-kernel next selftest preempt=$other && reboot"
check "the firmware boots an added kernel" "$(runs selftest)"

restart_by 'mount -o remount,rw /boot && rm /boot/kernels/selftest/Image && reboot'
check "the firmware falls back when a kernel is missing" "$(runs "$other")"

restart_by 'mount -o remount,rw /boot && rm /boot/next.txt && reboot'
check "the firmware boots full when next.txt is deleted" "$(runs full)"
check "the card is as it was" 'wcrt-kernel next full && wcrt-kernel remove selftest'

if is_real watchdog; then
	check "the watchdog is armed" 'grep -x active /sys/class/watchdog/watchdog0/state'
	restart_by 'sync && killall -STOP watchdog'
	check "the watchdog restarts a hung board" "$(runs full)"
fi

echo "$passed passed, $failed failed, $skipped skipped"
[ $failed = 0 ]
