#!/bin/sh
# `make image` runs this. It configures Buildroot when the defconfig is new, and builds what has changed.
set -eu

SERIES=2025.02
CLONE="git clone --depth 1 --branch $SERIES.16 https://gitlab.com/buildroot.org/buildroot.git ../buildroot"

die() {
	echo "make image: $*" >&2
	exit 2
}

root=$(cd "$(dirname "$0")/../.." && pwd -P)

case ${BOARD:-pi4} in
pi3 | pi4 | cm4 | zero2w) defconfig=wcrt_rpi_defconfig output=$root/build/image ;;
pi5) defconfig=wcrt_rpi5_defconfig output=$root/build/image-pi5 ;;
*) die "no board is named '$BOARD': choose pi3, pi4, cm4 or zero2w, which share an image, or pi5" ;;
esac

case ${BUILDROOT-} in
'') die "it needs Buildroot: run '$CLONE', then 'make image BUILDROOT=../buildroot'" ;;
\~/*) BUILDROOT=$HOME/${BUILDROOT#??} ;; # Only some shells expand it after an equals sign.
esac
version=$(sed -n 's/^export BR2_VERSION := //p' "$BUILDROOT/Makefile" 2>/dev/null) || :
case $version in
"$SERIES" | "$SERIES".*) ;;
'') die "'$BUILDROOT' is not a Buildroot checkout: get one with '$CLONE'" ;;
*) die "'$BUILDROOT' is Buildroot $version, not $SERIES: run 'git checkout $SERIES.16' there" ;;
esac

buildroot=$(cd "$BUILDROOT" && pwd -P)
for folder in "$root" "$buildroot"; do
	case $folder in *[[:space:]]*) die "Buildroot cannot take the space in '$folder': move that folder" ;; esac
done

# Our make's variables would override those of the same name in every package's Makefile.
unset BOARD BUILDROOT MAKEFLAGS MAKEOVERRIDES MAKELEVEL MFLAGS

build() {
	make -C "$buildroot" O="$output" BR2_EXTERNAL="$root/buildroot-ext" "$@" ||
		die "Buildroot stopped: mend what it reports above and run this again, or delete $output to start afresh"
}

mkdir -p "$output"
[ -n "$(find "$output/.config" -newer "$root/buildroot-ext/configs/$defconfig" 2>/dev/null)" ] || build $defconfig
build wcrt-dirclean
build all
echo "Flash $output/images/sdcard.img.xz (see docs/image.md)"
