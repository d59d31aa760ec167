#!/bin/sh
# Builds wcrt in ~/.wcrt, from an archive of its sources on standard input.
#
# usage: install.sh VERSION
# With an empty version it only unpacks them.
set -eu

mkdir -p "$HOME/.wcrt"
cd "$HOME/.wcrt"
exec 9<.
flock 9
rm -rf version source bin probes src lib include
mkdir source
tar -xmf - -C source
[ -n "$1" ] || exit 0

# 32-bit Raspberry Pi OS compiles for a CPU without 64-bit atomics.
case $(cc -dumpmachine) in arm-*) export CFLAGS="${CFLAGS:--O2} -mcpu=native" ;; esac
make -s -j "$(nproc)" -C source/apps install PREFIX="$PWD"
rm -r source/build
sync -f .
echo "$1" >version
