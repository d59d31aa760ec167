#!/bin/sh
# Makes a kernel ready for the emulated board. FOLDER holds its modules, and may hold its config.
#
# usage: pack-kernel.sh IMAGE FOLDER DIR
# leaves: DIR/Image, DIR/modules.cpio

set -eu

sh "$(dirname "$0")/pack-modules.sh" "$2" "$3/modules" \
	virtio_pci virtio_net crc32c_generic ext4 null_blk vcan can_raw
cp "$1" "$3/Image"
mkdir "$3/modules/boot"
[ ! -f "$2/.config" ] || gzip -nc "$2/.config" >"$3/modules/boot/config.gz"
(cd "$3/modules" && find . | cpio --quiet -o -H newc -R 0:0) >"$3/modules.cpio"
rm -r "$3/modules"
