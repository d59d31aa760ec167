#!/bin/sh
# Buildroot runs this last: it lays out the boot partition and makes sdcard.img.xz with its checksum.
set -eu

board=$(cd "$(dirname "$0")" && pwd)
family=$board/${2:?usage: post-image.sh BINARIES_DIR pi4|pi5}
cd "$1"

# shellcheck source=board/rpi/overlay/usr/lib/wcrt/boot.sh
. "$board/overlay/usr/lib/wcrt/boot.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
boot=$work/card/boot
mkdir -p "$boot/kernels/rt" "$boot/overlays" "$work/card/data"

# A Pi 5 has its firmware in its EEPROM.
[ "$2" = pi5 ] || cp rpi-firmware/bootcode.bin rpi-firmware/start*.elf rpi-firmware/fixup*.dat "$boot/"
cp "$board/config.txt" "$family/cmdline.txt" "$board/README.txt" "$boot/"
cp Image ./*.dtb "$boot/"
cp Image-rt "$boot/kernels/rt/Image"
cp ./*.dtb "$boot/kernels/rt/"

for source in "$board"/dt/*.dts "$family"/dt/*.dts; do
	linux-dtc -q -i "$board/dt" -i "$family/dt" -O dtb -o "$boot/overlays/$(basename "$source" .dts).dtbo" "$source"
done

# Made here so that a switch only ever overwrites them.
for file in next.txt cmdline-a.txt cmdline-b.txt; do
	boot_sector '' >"$boot/$file"
done

genimage --config "$board/genimage.cfg" --rootpath "$work/card" --tmppath "$work/tmp" --inputpath . --outputpath .

xz --keep --force -1 --threads=0 sdcard.img
sha256sum sdcard.img.xz >sdcard.img.xz.sha256
