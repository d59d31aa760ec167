#!/bin/sh
# Makes these settings part of Raspberry Pi OS, from the next reboot on. undo.sh takes them out.
set -eu

root=${WCRT_TEST_ROOT:-}
here=$(dirname "$(readlink -f "$0")")
boot=$root/boot/firmware

setting() { sed -n "s/^$1 //p" "$here/overlay/etc/wcrt-tuning.conf"; }

if [ ! -w "$boot/config.txt" ]; then
	echo "install.sh: cannot write $boot/config.txt (run it with sudo, on Raspberry Pi OS)" >&2
	exit 2
fi

# What config.txt boots without these settings.
own=stock
if ! grep -q '^# wcrt-tuning begins' "$boot/config.txt" && grep -q PREEMPT_RT "$root/proc/sys/kernel/version"; then
	own=rt
fi
kernel=$(setting kernel)
if [ "$own $kernel" = "stock rt" ] && grep -qE '^[[:space:]]*(initramfs |ramfsfile=|os_prefix=)' "$boot/config.txt"; then
	echo "install.sh: config.txt names its own initramfs or os_prefix (boot a PREEMPT_RT kernel yourself, and run this again)" >&2
	exit 2
elif [ "$own $kernel" = "stock rt" ] && [ ! -f "$boot/kernel8_rt.img" ]; then
	echo "Installing a kernel also replaces the device trees in $boot, which undo.sh cannot restore."
	apt-get update
	apt-get install linux-image-rpi-v8-rt:arm64
	[ -f "$boot/kernel8_rt.img" ]
fi

sh "$here/undo.sh" >/dev/null
if [ "$own $kernel" = "stock rt" ]; then
	[ -z "$(tail -c 1 "$boot/config.txt")" ] || echo >>"$boot/config.txt"
	printf '%s\n' '# wcrt-tuning begins' '[all]' arm_64bit=1 auto_initramfs=1 kernel=kernel8_rt.img \
		'# wcrt-tuning ends' >>"$boot/config.txt"
elif [ "$kernel" != "$own" ] && [ "$kernel" != own ]; then
	echo "These settings were measured on the kernel '$kernel'. See that config.txt boots it."
fi

for file in etc/wcrt-tuning.conf usr/sbin/wcrt-tuning usr/lib/systemd/system/wcrt-tuning.service; do
	mkdir -p "$root/${file%/*}"
	cp "$here/overlay/$file" "$root/$file"
done
chmod 755 "$root/usr/sbin/wcrt-tuning"
if words=$(setting cmdline | grep .); then
	printf '%s %s\n' "$(head -n 1 "$boot/cmdline.txt" | tr -d '\r')" "$words" >"$boot/cmdline.new"
	sync
	mv "$boot/cmdline.new" "$boot/cmdline.txt"
fi
systemctl enable wcrt-tuning.service
sync
echo "Installed. Reboot to use it."
