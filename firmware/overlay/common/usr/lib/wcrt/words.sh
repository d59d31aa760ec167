# shellcheck shell=sh disable=SC2154 # $root and die() are wcrt-kernel's
# What every wcrt-kernel takes as a kernel's name, and as words for its command line.

is_valid_name() {
	case $1 in '' | [!a-z0-9]* | *[!a-z0-9._-]* | *.) return 1 ;; esac
	[ ${#1} -le 32 ]
}

isolation_words() {
	last=$(sed 's/.*-//' "$root/sys/devices/system/cpu/possible")
	others=$(seq 0 "$last" | grep -vxF -e "$1" | xargs | tr ' ' ,)
	seq 1 "$last" | grep -qxF -e "$1" ||
		die "cannot isolate CPU '$1': choose one from 1 to $last (CPU 0 does the housekeeping)"
	echo "isolcpus=managed_irq,domain,$1 nohz_full=$1 irqaffinity=$others"
}

check_word() {
	case $1 in
	'' | *[!!-~]* | *\"*) die "'$1' is not one word: give each its own argument, without spaces or quotes" ;;
	-*) die "unknown option '$1' (next takes only --isolate CPU)" ;;
	root=* | rootfstype=* | rootflags=* | init=* | rw | wcrt.kernel=* | wcrt.own=*)
		die "'$1' could leave the card unbootable (if you mean it, edit cmdline.txt)"
		;;
	esac
}

# Sets $words to what the arguments add to the command line, each word after a space.
parse_words() {
	words=
	while [ $# -gt 0 ]; do
		case $1 in
		--isolate=*) words="$words $(isolation_words "${1#*=}")" ;;
		--isolate)
			[ $# -gt 1 ] || die "--isolate needs a CPU, as in --isolate 3"
			shift
			words="$words $(isolation_words "$1")"
			;;
		*)
			check_word "$1"
			words="$words $1"
			;;
		esac
		shift
	done
	twice=$(printf '%s\n' "$words" | tr ' ' '\n' | grep -oE '^(isolcpus|nohz_full|irqaffinity)=' | sort | uniq -d | xargs)
	[ -z "$twice" ] || die "$twice would be given twice: use --isolate once, or words of your own"
}
