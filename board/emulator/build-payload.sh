#!/bin/sh
# Cross-compiles the apps and packs them with the probes and the overlays.
#
# usage: build-payload.sh BASE DIR
# leaves: DIR/payload.cpio

set -eu

top=$(dirname "$(readlink -f "$0")")/../..
sysroot=$1/sysroot
stage=$2/stage
rm -rf "$stage"

make -s -j "$(nproc)" -C "$top/apps" install BUILD="$2/build" DESTDIR="$stage" \
	CC="sh '$top/board/emulator/cc.sh' '$sysroot'" AR=aarch64-linux-gnu-ar

cp -R "$top/firmware/overlay/common/etc" "$top/board/emulator/overlay/." "$stage/"
cat "$top/board/emulator/wcrt.conf" >>"$stage/etc/wcrt.conf"
chmod 755 "$stage/init" "$stage"/usr/sbin/*
# A wheel cannot carry the common overlay's symbolic links.
mkdir "$stage/root"
ln -s /opt/wcrt/probes /opt/wcrt/bin/netio "$stage/root/"
chmod -R go-w "$stage"

(cd "$stage" && find . | cpio --quiet -o -H newc -R 0:0) >"$2/payload.cpio"
