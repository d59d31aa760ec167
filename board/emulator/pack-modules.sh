#!/bin/sh
# Takes some of a kernel's modules, and those that they depend on. One that is not found is built in.
#
# usage: pack-modules.sh FOLDER DIR NAME...
# leaves: DIR/modules/*.ko, and their names in DIR/etc/modules, in an order that loads

set -eu

from=$1 into=$2
shift 2

add_module() {
	[ ! -e "$into/modules/$1.ko" ] || return 0
	file=$(echo "$1" | tr _- '??').ko
	found=$(find -H "$from" -name "$file" -o -name "$file.xz" -o -name "$file.gz" -o -name "$file.zst" | head -n 1)
	[ -n "$found" ] || return 0
	case $found in
	*.xz) xz -dc "$found" ;;
	*.gz) gzip -dc "$found" ;;
	*.zst) zstd -dcq "$found" ;;
	*) cat "$found" ;;
	esac >"$into/modules/$1.ko"
	for needed in $(tr '\0' '\n' <"$into/modules/$1.ko" | sed -n 's/^depends=//p' | tr , ' '); do
		add_module "$needed"
	done
	echo "$1" >>"$into/etc/modules"
}

mkdir -p "$into/modules" "$into/etc"
: >"$into/etc/modules"
for module; do
	add_module "$module"
done
