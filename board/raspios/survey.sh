#!/bin/sh
# What a host is and has, as lines of KEY=VALUE. It changes nothing, and needs no root.
#
# usage: survey.sh PROBES NEED...
# A need is a program's name or a header's.

root=${WCRT_TEST_ROOT:-}
boot=$root/boot/firmware
PATH=$PATH:/usr/sbin:/sbin

say() { printf '%s=%s\n' "$1" "$2"; }
has() { ! "$@" >/dev/null 2>&1 || echo yes; }

has_header() {
	for file in "/usr/include/$1" /usr/include/*-linux-*/"$1" "/usr/local/include/$1"; do
		[ ! -f "$file" ] || return 0
	done
	return 1
}

included() { sed -n "s|^[[:space:]]*include[[:space:]]*|$boot/|p" "$boot/config.txt" | tr -d '\r'; }

# What would make the firmware boot something other than our trial, or keep us from undoing it.
# shellcheck disable=SC2046 # a list of files
obstacle() {
	if [ ! -f "$root/etc/rpi-issue" ] || [ ! -f "$boot/cmdline.txt" ] || [ ! -f "$boot/config.txt" ]; then
		echo "it is not Raspberry Pi OS 12 or later"
	elif grep -qsE '^(tryboot_a_b|\[tryboot)' "$boot/autoboot.txt"; then
		echo "its autoboot.txt gives trial boots to another partition"
	elif key=$(grep -shoE '^[[:space:]]*(os_prefix|overlay_prefix|cmdline|device_tree|boot_ramdisk|upstream_kernel)=|^\[tryboot\]' "$boot/config.txt" $(included)) ||
		key=$(grep -shoE '^[[:space:]]*(initramfs |ramfsfile=)' /dev/null $(included)); then
		echo "its config.txt has $(echo "$key" | head -n 1 | tr -d ' ')"
	elif grep -qE '(^| )(init=|boot=overlay|overlayroot=tmpfs)' "$boot/cmdline.txt"; then
		echo "its cmdline.txt has an init of its own or a read-only root"
	elif [ "$(stat -c %d "$root/")" != "$(stat -c %d "$root/var/lib")" ]; then
		echo "its /var is a file system of its own"
	elif [ -n "$(tr -d '\0' 2>/dev/null <"$root/proc/device-tree/chosen/bootloader/tryboot")" ] &&
		! grep -q wcrt.kernel= "$root/proc/cmdline"; then
		echo "it is in a trial boot of your own"
	fi
}

say user "$(id -un)"
say is_root "$(has test "$(id -u)" = 0)"
say home "$HOME"
say path "$PATH"
say machine "$(uname -m)"
say release "$(uname -r)"
say bits "$(getconf LONG_BIT 2>/dev/null)"
say page_size "$(getconf PAGESIZE 2>/dev/null)"
say model "$(tr -d '\0' 2>/dev/null <"$root/proc/device-tree/model")"
say has_probes "$(has test -f "$1/lib/probe.sh")"
say has_switch "$(has command -v wcrt-kernel)"
say has_tracefs "$(has grep tracefs /proc/filesystems)"
say has_uprobes "$(has test -e "$root/sys/bus/event_source/devices/uprobe/type")"
say has_root_files "$(has test -e "$root/var/lib/wcrt" -o -e "$boot/wcrt")"
say has_folder "$(has test -e "$HOME/.wcrt")"
say in_trial "$(has test -d "$root/run/wcrt-trial")"
say installed "$(cat "$HOME/.wcrt/version" 2>/dev/null)"
say packages "$(cat "$HOME/.wcrt/packages" 2>/dev/null)"
say own_is_rt "$(has grep -E 'wcrt.own=rt' "$root/proc/cmdline")"
grep -q wcrt.own= "$root/proc/cmdline" || say own_is_rt "$(has grep PREEMPT_RT "$root/proc/sys/kernel/version")"
say fetched "$(for file in "$root"/var/lib/wcrt/kernels/*/release; do [ ! -f "$file" ] || basename "${file%/*}"; done | xargs)"
say obstacle "$(obstacle)"
shift
say present "$(for need; do
	case $need in *.h) has_header "$need" ;; *) command -v "$need" >/dev/null ;; esac && echo "$need"
done | xargs)"
