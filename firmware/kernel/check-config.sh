#!/bin/sh
# Fail if a kernel's final configuration lacks anything that a fragment asked for.
# Kconfig drops an option with an unmet dependency, or a misspelt one, without a word.
set -eu

if [ $# -lt 2 ]; then
	echo "usage: ${0##*/} CONFIG FRAGMENT..." >&2
	exit 2
fi

awk '
	/^# [A-Za-z0-9_]+ is not set$/ { name = $2; value = "n" }
	/^[A-Za-z0-9_]+=/ { name = substr($0, 1, index($0, "=") - 1); value = substr($0, length(name) + 2) }
	name == "" { next }
	FILENAME == ARGV[1] { final[name] = value; name = ""; next }
	{
		got = name in final ? final[name] : "n"
		if (got != value) {
			printf "%s:%d: asked for %s=%s, got %s\n", FILENAME, FNR, name, value, got
			dropped = 1
		}
		name = ""
	}
	END {
		if (dropped)
			print "Kconfig dropped these options: check their spelling and what they depend on."
		exit dropped
	}
' "$@" >&2
