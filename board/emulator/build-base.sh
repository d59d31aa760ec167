#!/bin/sh
# Makes what the emulated board takes from Debian: two kernels, a small root and a sysroot to
# compile against. Nothing for arm64 is run, and root is not needed.
#
# usage: build-base.sh DIR
# leaves: DIR/sysroot, DIR/root.cpio, DIR/{stock,rt}/{Image,modules.cpio}

set -eu

suite=trixie
packages=busybox,dropbear-bin,e2fsprogs,linux-perf,rt-tests,libstdc++6,util-linux
packages=$packages,libc6-dev,libssl-dev,liburing-dev,libaio-dev,libtiff-dev,libdw-dev,libtraceevent-dev
packages=$packages,linux-image-arm64,linux-image-rt-arm64
programs="usr/bin/busybox usr/sbin/dropbear usr/bin/dropbearconvert usr/sbin/mke2fs usr/bin/perf usr/bin/cyclictest usr/bin/chrt"
libraries="libcrypto.so.3 liburing.so.2 libaio.so.1t64 libtiff.so.6 libtraceevent.so.1 libstdc++.so.6"

lib=usr/lib/aarch64-linux-gnu
here=$(dirname "$(readlink -f "$0")")
mkdir -p "$1"
cd "$1"

extract_debian() {
	mode=chrootless
	[ "$(id -u)" != 0 ] || mode=root
	mmdebstrap --quiet --mode="$mode" --variant=extract --arch=arm64 --include="$packages" "$suite" sysroot
	ln -s usr/lib sysroot/lib
}

link_usr() {
	for dir in bin sbin lib; do
		mkdir -p "$1/usr/$dir"
		ln -s "usr/$dir" "$1/$dir"
	done
}

# The guest unpacks its root at every boot, so it gets only the libraries that something needs.
# shellcheck disable=SC2046 # a list of names
copy_with_libraries() {
	for file; do
		[ ! -e "root/$file" ] || continue
		cp -L "sysroot/$file" "root/$file"
		copy_with_libraries $(aarch64-linux-gnu-readelf -d "root/$file" |
			sed -n "s|.*(NEEDED).*\[\(.*\)\]|$lib/\1|p")
	done
}

archive() {
	(cd "$1" && find . | cpio --quiet -o -H newc -R 0:0) >"$1.cpio"
	rm -rf "$1"
}

make_root() {
	link_usr root
	mkdir -p "root/$lib" root/etc
	cp sysroot/etc/mke2fs.conf root/etc/
	ln -s aarch64-linux-gnu/ld-linux-aarch64.so.1 root/usr/lib/
	# shellcheck disable=SC2086 # a list of names
	copy_with_libraries $programs
	for library in $libraries; do
		copy_with_libraries "$lib/$library"
	done
	archive root
}

# make_kernel NAME IMAGE
make_kernel() {
	release=${2##*/vmlinuz-}
	mv "sysroot/boot/config-$release" "sysroot/usr/lib/modules/$release/.config"
	sh "$here/pack-kernel.sh" "$2" "sysroot/usr/lib/modules/$release" "$1"
	rm "$2"
}

extract_debian
make_root
make_kernel rt sysroot/boot/vmlinuz-*-rt-arm64
make_kernel stock sysroot/boot/vmlinuz-*-arm64
rm -rf sysroot/boot sysroot/usr/lib/modules sysroot/usr/share sysroot/var sysroot/dev
