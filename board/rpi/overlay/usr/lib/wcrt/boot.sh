# shellcheck shell=sh disable=SC2154 # $root, $boot and die() are wcrt-kernel's
# How the Raspberry Pi's boot firmware is told what to boot.
#
# config.txt includes next.txt, which names a kernel's folder and one of two
# command lines. FAT has no journal, so a switch creates, grows and renames
# nothing: it overwrites the command line that is not in use, and then next.txt.
# Each is a single sector, and the second write is the switch.

SECTOR_BYTES=512

# Each board's filter in config.txt, its `compatible`, and its device tree: mainline's, then the vendor's.
# A 3B+ also passes [pi3] and a CM4 [pi4], so they come later.
BOARDS='
pi3  raspberrypi,3-model-b        bcm2837-rpi-3-b      bcm2710-rpi-3-b
pi3+ raspberrypi,3-model-b-plus   bcm2837-rpi-3-b-plus bcm2710-rpi-3-b-plus
pi02 raspberrypi,model-zero-2-w   bcm2837-rpi-zero-2-w bcm2710-rpi-zero-2-w
pi4  raspberrypi,4-model-b        bcm2711-rpi-4-b      bcm2711-rpi-4-b
cm4  raspberrypi,4-compute-module bcm2711-rpi-cm4-io   bcm2711-rpi-cm4
pi5  raspberrypi,5-model-b        bcm2712-rpi-5-b      bcm2712-rpi-5-b'

boot_is_mounted() {
	[ -f "$boot/config.txt" ]
}

# Prints its argument, padded with empty lines to one sector.
boot_sector() {
	printf '%s' "$1"
	yes '' | head -c $((SECTOR_BYTES - ${#1}))
}

# A file that was deleted or edited on another computer is made anew. If that is
# cut short it is empty or missing, and the firmware boots the default kernel.
overwrite_sector() {
	[ "$(stat -c %s "$1" 2>/dev/null)" = $SECTOR_BYTES ] || : >"$1"
	boot_sector "$2" | dd of="$1" bs=$SECTOR_BYTES iflag=fullblock conv=notrunc,fsync status=none ||
		die "cannot write $1: is the card failing? (see dmesg)"
}

# Prints the kernel file in a folder. Its name tells the vendor's kernel from mainline.
boot_image() {
	for file in "${1%/}/Image" "${1%/}/kernel8.img"; do
		[ -f "$file" ] && echo "$file" && return
	done
	return 1
}

is_vendor_kernel() {
	[ "$(basename "$(boot_image "$1")")" = kernel8.img ]
}

# The firmware takes a kernel plain or gzipped, under either name.
boot_unpack() {
	if [ "$(head -c 2 "$1")" = "$(printf '\037\213')" ]; then
		zcat <"$1" 2>/dev/null
	else
		cat "$1" 2>/dev/null
	fi
}

# Prints each board's filter, `compatible` and device tree for the kernel in a folder.
device_trees() {
	column=3
	! is_vendor_kernel "$1" || column=4
	echo "$BOARDS" | awk -v column=$column 'NF { print $1, $2, $column ".dtb" }'
}

# Dies unless the firmware could boot this board from a folder.
boot_check() {
	image=$(boot_image "$1") || die "$1 holds no kernel: it needs Image (mainline) or kernel8.img (the vendor's)"
	[ "$(boot_unpack "$image" | head -c 60 | tail -c 4 | tr -d '\0')" = ARMd ] ||
		die "$image is not an arm64 kernel: take arch/arm64/boot/Image from its build"
	board=$(tr '\0' '\n' <"$root/proc/device-tree/compatible" | head -n 1)
	tree=$(device_trees "$1" | awk -v board="$board" '$2 == board { print $3 }')
	[ -z "$tree" ] || [ -s "$1/$tree" ] || die "$1 lacks this board's device tree, $tree"
}

boot_copy() {
	cp "$(boot_image "$1")" "$1"/*.dtb "$2/" || return
	[ -d "$1/overlays" ] || return 0
	# Without a README the firmware passes over a kernel's own overlays.
	cp -r "$1/overlays" "$2/" && touch "$2/overlays/README"
}

# Prints the name that boot_choose was last given.
boot_choice() {
	[ ! -f "$boot/next.txt" ] || tr -d '\r' <"$boot/next.txt" | sed -n 's/^# kernel: //p'
}

# Prints the words that boot_choose was last given.
boot_words() {
	line=$(sed -n 's|^cmdline=/||p' "$boot/next.txt" 2>/dev/null | tr -d '\r')
	[ -z "$line" ] || head -n 1 "$boot/$line" | tr -d '\r' | sed -n 's/.* wcrt\.kernel=/wcrt.kernel=/p'
}

# boot_choose NAME PREFIX WORDS
boot_choose() {
	cmdline=$(head -n 1 "$boot/cmdline.txt" | tr -cd ' -~')
	case " $cmdline" in
	*" root="*) ;;
	*) die "the first line of $boot/cmdline.txt has no root=: restore it from the image" ;;
	esac

	settings=${2:+os_prefix=$2}
	if is_vendor_kernel "$boot/$2"; then
		settings=$(printf '%s\n' "$settings" upstream_kernel=0 kernel=kernel8.img)
		cmdline=$(printf '%s\n' "$cmdline" | sed 's/console=ttyS1/console=serial0/')
	fi
	cmdline="$cmdline $3"
	[ ${#cmdline} -lt $SECTOR_BYTES ] ||
		die "the command line would be ${#cmdline} characters long: $((SECTOR_BYTES - 1)) fit"

	# Left to guess the tree's name, the firmware may look for the vendor's and drop os_prefix.
	# Every board's is named, so that the card can move to another.
	trees=$(device_trees "$boot/$2" | awk '{ print "[" $1 "]\ndevice_tree=" $3 }')

	spare="cmdline-a.txt"
	! grep -qs "^cmdline=/$spare" "$boot/next.txt" || spare="cmdline-b.txt"
	overwrite_sector "$boot/$spare" "$cmdline"
	overwrite_sector "$boot/next.txt" "$(printf '%s\n' "# kernel: $1" "cmdline=/$spare" "$settings" "$trees" "[all]")"
}
