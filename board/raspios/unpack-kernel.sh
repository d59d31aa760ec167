#!/bin/sh
# Makes a kernel bootable from its packages without installing them, which would overwrite the device
# trees that the user's own kernel boots with.
#
# usage: unpack-kernel.sh PACKAGES STORE BOOT PREFIX ROOT
# leaves: STORE/modules; the firmware's files in PREFIX; and last STORE/release
set -eu

store=$2 boot=$3 prefix=$4 root=$5
files=$store/unpacked

die() {
	echo "wcrt-kernel: $*" >&2
	exit 2
}

first() { find "$files" "$@" | head -n 1; }

mkdir -p "$files" "$store/boot" "$prefix/overlays"
for package in "$1"/*.deb; do
	dpkg-deb -x "$package" "$files" || die "cannot unpack ${package##*/} (give a kernel's .deb, and check the free space)"
done
image=$(first -type f -name 'vmlinuz*')
modules=$(first -type d -path '*/lib/modules')
if [ -z "$image" ] || [ -z "$modules" ] || [ -z "$(first -name 'bcm27*.dtb')" ]; then
	die "the package lacks a kernel, its modules or the Pi's device trees (make one with make bindeb-pkg)"
fi
release=$(ls "$modules")

copy_to_boot() {
	cp "$image" "$prefix/kernel8.img" &&
		find "$files" -name 'bcm27*.dtb' -exec cp -t "$prefix" {} + &&
		cp -R "$boot/overlays/." "$prefix/overlays" && # for those that the user made
		find "$files" -type f -path '*/overlays/*' -exec cp -t "$prefix/overlays" {} + &&
		touch "$prefix/overlays/README" # or the firmware passes over them
}
FULL="cannot copy the kernel to $boot (free 50 MB there)"
copy_to_boot || die "$FULL"

config=$(first -type f \( -name "config-$release" -o -path "*/$release/config" \))
[ -z "$config" ] || cp "$config" "$store/boot/config-$release"
mv "$modules" "$store/modules"
[ -z "$config" ] || cp "$store/boot/config-$release" "$store/modules/$release/config"
rm -rf "$files"

# The tools look only in the usual places, so they get a view of their own.
initramfs=
! grep -qE '^[[:space:]]*(auto_initramfs=1|initramfs )' "$boot/config.txt" || initramfs=$store/initramfs8
! grep -q '^/dev/root / ' /proc/mounts || initramfs= # this boot had none
mkdir -p "$root/lib/modules/$release"
# shellcheck disable=SC2016 # for the inner shell
unshare --mount sh -ec '
	mount --bind "$1/modules/$2" "/lib/modules/$2"
	mount --bind "$1/boot" /boot
	depmod "$2"
	[ -z "$3" ] || TMPDIR=$1 mkinitramfs -o "$3" "$2"' sh "$store" "$release" "$initramfs" 2>"$store/log" ||
	die "cannot prepare $release: $(tail -n 4 "$store/log" | tr '\n' ' ')(mend that, or give --kernel stock)"
[ -z "$initramfs" ] || mv "$initramfs" "$prefix" || die "$FULL"

sync
echo "$release" >"$store/release"
sync
