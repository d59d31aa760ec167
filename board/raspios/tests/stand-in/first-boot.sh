#!/usr/bin/busybox sh
# shellcheck shell=sh
# The stand-in's first boot: the first part runs in the initramfs, and the second in the new root.

set -e
export PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive

if [ $$ = 1 ]; then
	busybox mkdir -p /proc /dev /new
	busybox mount -t proc proc /proc
	busybox --install -s /usr/bin
	mount -t devtmpfs devtmpfs /dev
	while read -r module; do insmod "/modules/$module.ko"; done </etc/modules
	mount -t ext4 /dev/vda /new
	mkdir -p /new/boot/firmware
	mount -t vfat /dev/vdb /new/boot/firmware
	mount -t proc proc /new/proc
	mount -t sysfs sysfs /new/sys
	mount -t devtmpfs devtmpfs /new/dev
	chroot /new sh -c "$(cat /init)" </dev/null
	umount /new/boot/firmware
	mount -o remount,ro /new
	echo configured
	poweroff -f
fi

release=$(uname -r)
ln -s mawk /usr/bin/awk
cp /usr/share/base-passwd/passwd.master /etc/passwd
cp /usr/share/base-passwd/group.master /etc/group
depmod
dpkg --force-depends --configure base-passwd base-files dpkg libc6 debconf
dpkg --configure --pending

useradd --create-home --shell /bin/bash --groups sudo pi
chpasswd --crypt-method SHA256 --sha-rounds 1000 <<'EOF'
pi:a rasp\berry $HOME
EOF
apt-get -qq update

# An emulated CPU is slow, so whatever a study does not need is kept from starting.
systemctl enable ssh stand-in
rm -r /etc/systemd/system/getty.target.wants /etc/systemd/system/timers.target.wants /etc/systemd/system/sysinit.target.wants
cd /usr/lib/systemd
rm system-generators/* system/timers.target.wants/* system/sockets.target.wants/systemd-udevd*
find system/sysinit.target.wants -type l ! -name 'sys-kernel-tracing*' ! -name 'systemd-journald*' \
	! -name systemd-tmpfiles-setup.service -delete
ln -s ../systemd-remount-fs.service system/local-fs.target.wants/
systemctl mask e2scrub_reap.service user@.service user-runtime-dir@.service modprobe@.service
cd /usr/share/initramfs-tools
rm scripts/*/udev scripts/*/keymap hooks/udev hooks/keymap hooks/resume hooks/thermal hooks/fsck

update-initramfs -c -k "$release"
cd /boot/firmware
cp "../vmlinuz-$release" kernel8.img
cp "../initrd.img-$release" initramfs8
cp -R "/usr/lib/linux-image-$release"/broadcom/* "/usr/lib/linux-image-$release/overlays" .
echo "the user's own" >overlays/my-hat.dtbo
