#!/bin/sh
# Unpacks Debian's QEMU with its libraries, for a computer whose own is too old. Root is not needed.
#
# usage: build-qemu.sh DIR
# leaves: DIR/sysroot

set -eu

mode=chrootless
[ "$(id -u)" != 0 ] || mode=root
mkdir -p "$1"
cd "$1"
mmdebstrap --quiet --mode="$mode" --variant=extract --include=qemu-system-arm trixie sysroot
rm -rf sysroot/usr/share sysroot/var sysroot/dev sysroot/usr/bin/qemu-system-arm*
