#!/bin/sh
# Takes out of Raspberry Pi OS what install.sh put in, and leaves any later edits of yours.
set -eu

root=${WCRT_TEST_ROOT:-}
boot=$root/boot/firmware
conf=$root/etc/wcrt-tuning.conf

replace() {
	cat >"$1.new"
	sync
	mv "$1.new" "$1"
}

if grep -q '^# wcrt-tuning begins' "$boot/config.txt"; then
	sed '/^# wcrt-tuning begins/,/^# wcrt-tuning ends/d' "$boot/config.txt" | replace "$boot/config.txt"
fi
if [ -f "$conf" ]; then
	words=" $(sed -n 's/^cmdline //p' "$conf")"
	line=$(head -n 1 "$boot/cmdline.txt")
	case $line in
	*"$words"*) [ "$words" = ' ' ] || printf '%s\n' "${line%"$words"*}${line##*"$words"}" | replace "$boot/cmdline.txt" ;;
	esac
	systemctl disable --now wcrt-tuning.service || :
	rm -f "$root/usr/sbin/wcrt-tuning" "$root/usr/lib/systemd/system/wcrt-tuning.service" "$conf"
fi
sync
echo "Undone. Reboot to leave the kernel and its command line too."
