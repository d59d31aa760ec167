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
sh "$here/undo.sh" >/dev/null

case $(setting kernel) in
rt) ! grep -q '^kernel=kernel8_rt.img' "$boot/config.txt" || is_so=yes ;;
stock) ! grep -q '^kernel=kernel8_rt.img' "$boot/config.txt" && is_so=yes ;;
own) is_so=yes ;;
esac
if [ -z "${is_so:-}" ] && [ "$(setting kernel)" = rt ]; then
	apt-get install -y linux-image-rpi-v8-rt
	[ -f "$boot/kernel8_rt.img" ]
	[ -z "$(tail -c 1 "$boot/config.txt")" ] || echo >>"$boot/config.txt"
	printf '%s\n' '# wcrt-tuning begins' '[all]' kernel=kernel8_rt.img '# wcrt-tuning ends' >>"$boot/config.txt"
elif [ -z "${is_so:-}" ]; then
	echo "These settings were measured on the kernel '$(setting kernel)'. Choose that in config.txt yourself."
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
