#!/bin/sh
# Makes a stand-in for a Pi with Raspberry Pi OS: Debian 13 for arm64, with the vendor's boot
# partition, its names for the kernel packages, and a package archive on its own disk.
# It needs root, for the files' owners. Nothing for arm64 runs outside QEMU.
#
# usage: build-stand-in.sh DIR
# leaves: DIR/root.img, DIR/boot.img, DIR/key

set -eu

system="?essential apt systemd-sysv udev dbus libpam-systemd kmod initramfs-tools busybox zstd iproute2
	openssh-server sudo mawk procps dosfstools e2fsprogs gcc make libc6-dev"
offered="libssl-dev liburing-dev libaio-dev libtraceevent-dev rt-tests"
modules="virtio_blk virtio_net crc32c_generic ext4 vfat nls_cp437 nls_ascii i6300esb"

here=$(dirname "$(readlink -f "$0")")
mkdir -p "$1"
cd "$1"
mkdir -p work/lists/partial root/var/lib/dpkg/info root/srv/archive
: >root/var/lib/dpkg/status

echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" >work/sources
apt() {
	apt-get -qq -y --no-install-recommends -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
		-o APT::Sandbox::User=root -o Dir::Etc::SourceList="$PWD/work/sources" -o Dir::Etc::SourceParts=- \
		-o Dir::State::Lists="$PWD/work/lists" -o Dir::State::Status="$PWD/root/var/lib/dpkg/status" \
		-o Dir::State::Extended_States=/dev/null -o Dir::Cache="$PWD/work" -o Debug::NoLocking=1 "$@"
}

# download FOLDER PACKAGE...: with all that they need and the root lacks.
download() {
	mkdir -p "$1/partial"
	folder=$PWD/$1
	shift
	apt -o Dir::Cache::Archives="$folder" install --download-only "$@"
}

# Does what `dpkg --unpack` would, but for the scripts. The guest configures the packages.
unpack() {
	name=$(dpkg-deb -f "$1" Package)
	[ "$(dpkg-deb -f "$1" Multi-Arch)" != same ] || name=$name:arm64
	dpkg-deb --fsys-tarfile "$1" | tar -xv -C root --keep-directory-symlink --quoting-style=literal |
		sed 's|^\./$|/.|; s|^\.||; s|/$||' >"root/var/lib/dpkg/info/$name.list"
	dpkg-deb --ctrl-tarfile "$1" |
		tar -x -C root/var/lib/dpkg/info --exclude=./control --transform="s|^\./\(.\)|$name.\1|"
	{ echo "Status: install ok unpacked" && dpkg-deb -f "$1" && echo; } >>root/var/lib/dpkg/status
}

# deb NAME DEPENDS: packs the folder work/NAME into the archive.
deb() {
	mkdir -p "work/$1/DEBIAN"
	printf '%s\n' "Package: $1" "Version: 1:6.12-1+rpt1" "Architecture: arm64" "Maintainer: wcrt" \
		"Depends: $2" "Description: stands in for the vendor's" >"work/$1/DEBIAN/control"
	dpkg-deb -Zgzip -z1 --build "work/$1" "root/srv/archive/$1.deb" >/dev/null
}

# repack FLAVOUR DEB: Debian's kernel with few modules, laid out and named as the vendor's.
repack() {
	dpkg-deb -x "$2" "work/$1"
	release=$(ls "work/$1/usr/lib/modules")
	package=work/linux-image-$release
	trees=$package/usr/lib/linux-image-$release
	mkdir -p "$package/boot" "$package/usr/lib/modules/$release/kernel" "$trees/broadcom" "$trees/overlays"
	cp "work/$1/boot/vmlinuz-$release" "$package/boot"
	sed 's/^\(CONFIG_UPROBE[A-Z_]*\)=y/# \1 is not set/' "work/$1/boot/config-$release" >"$package/boot/config-$release"
	# shellcheck disable=SC2086 # a list of names
	sh "$here/../../emulator/pack-modules.sh" "work/$1" "work/$1-modules" $modules
	cp "work/$1-modules"/modules/*.ko "$package/usr/lib/modules/$release/kernel"
	cp "work/$1/usr/lib/modules/$release"/modules.* "$package/usr/lib/modules/$release"
	# QEMU brings its own device tree, so these only say whose they are.
	echo "$release" | tee "$trees/broadcom/bcm2711-rpi-4-b.dtb" "$trees/overlays/README" >"$trees/overlays/vc4-kms-v3d.dtbo"
	deb "linux-image-$release" kmod
	deb "linux-image-rpi-$1" "linux-image-$release (= 1:6.12-1+rpt1)"
}

make_root() {
	apt update
	set -f
	# shellcheck disable=SC2086 # lists of names
	download work/system $system
	set +f
	for package in work/system/base-files_*.deb $(find work/system -name '*.deb' ! -name 'base-files_*'); do
		unpack "$package"
	done
	echo 1 >root/var/lib/dpkg/info/format
	sed -i 's/ok unpacked$/ok installed/' root/var/lib/dpkg/status
	# shellcheck disable=SC2086
	download root/srv/archive $offered
	download work/kernels linux-image-arm64 linux-image-rt-arm64
	sed -i 's/ok installed$/ok unpacked/' root/var/lib/dpkg/status
	repack v8-rt work/kernels/linux-image-[0-9]*-rt-arm64_*.deb
	repack v8 work/kernels/linux-image-[0-9]*[0-9]-arm64_*.deb
	unpack "root/srv/archive/linux-image-$release.deb"
	unpack root/srv/archive/linux-image-rpi-v8.deb
	(cd root/srv/archive && dpkg-scanpackages . 2>/dev/null >Packages)
	rm -rf root/usr/share/doc/* root/usr/share/locale/*
	cp -R --no-preserve=ownership "$here/stand-in/root/." root/
	cp "$here/../../emulator/tests/planted/hide-probes.sh" root/usr/local/sbin/
	ssh-keygen -q -t ed25519 -N '' -C '' -f key
	install -D -m 600 key.pub root/etc/skel/.ssh/authorized_keys
	mke2fs -q -t ext4 -L rootfs -d root root.img 3G
	mkfs.vfat -C -n bootfs boot.img 131072 >/dev/null
	mcopy -i boot.img "$here"/stand-in/boot/* ::
}

configure_in_guest() {
	first=work/v8-modules
	mkdir -p "$first/usr/bin" "$first/usr/lib"
	cp root/usr/bin/busybox "$first/usr/bin"
	cp -L root/usr/lib/aarch64-linux-gnu/libc.so.6 root/usr/lib/aarch64-linux-gnu/libresolv.so.2 \
		root/usr/lib/ld-linux-aarch64.so.1 "$first/usr/lib"
	ln -s usr/lib "$first/lib"
	install "$here/stand-in/first-boot.sh" "$first/init"
	(cd "$first" && find . | cpio --quiet -o -H newc) >work/initrd
	qemu-system-aarch64 -M virt -cpu cortex-a72 -m 1G -nodefaults -display none -no-reboot -serial stdio \
		-kernel "root/boot/vmlinuz-$release" -initrd work/initrd -append 'console=ttyAMA0 quiet panic=-1' \
		-drive file=root.img,format=raw,if=virtio,cache=unsafe -drive file=boot.img,format=raw,if=virtio \
		</dev/null | tee work/console
	grep -q '^configured' work/console
}

make_root
configure_in_guest
rm -rf root work
