#!/bin/sh
# The cross compiler, held to the board's own headers and libraries. With --sysroot alone,
# Debian's would prefer the older C library that came with it.
#
# usage: cc.sh SYSROOT ARGUMENT...

sysroot=$1
shift
gcc=aarch64-linux-gnu-gcc
lib=$sysroot/usr/lib/aarch64-linux-gnu
exec "$gcc" --sysroot="$sysroot" -nostdinc -isystem "$("$gcc" -print-file-name=include)" \
	-isystem "$sysroot/usr/include/aarch64-linux-gnu" -isystem "$sysroot/usr/include" \
	-B "$lib" -L "$lib" -Wl,-rpath-link,"$lib" "$@"
