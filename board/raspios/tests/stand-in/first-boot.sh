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
systemctl enable ssh systemd-networkd stand-in
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_reap.service \
	e2scrub_all.timer fstrim.timer serial-getty@ttyAMA0.service getty@tty1.service user@.service
apt-get update

update-initramfs -c -k "$release"
cd /boot/firmware
cp "../vmlinuz-$release" kernel8.img
cp "../initrd.img-$release" initramfs8
cp -R "/usr/lib/linux-image-$release"/broadcom/* "/usr/lib/linux-image-$release/overlays" .
echo "the user's own" >overlays/my-hat.dtbo
