#!/bin/sh
# apt, with lists and a cache of its own, so that only what gets installed changes the system.
#
# usage: packages.sh update | plan PACKAGE... | install PACKAGE... | download PACKAGE | clean
set -eu
export LC_ALL=C DEBIAN_FRONTEND=noninteractive

own=${WCRT_TEST_ROOT:-}/var/lib/wcrt/apt

apt() {
	tool=$1
	shift
	"apt-$tool" -o Dir::State::Lists="$own/lists" -o Dir::Cache="$own/cache" -o DPkg::Lock::Timeout=300 "$@"
}

command=$1
shift
case $command in
update)
	rm -rf "$own"
	mkdir -p "$own/lists/partial" "$own/cache/archives/partial"
	apt get -qq update || : # one broken source must not stop the others
	;;
plan) apt get -qq --simulate --no-install-recommends --no-remove install "$@" ;;
install)
	# dpkg must outlive a lost connection.
	trap '' HUP PIPE
	apt get -qq -y --no-install-recommends --no-remove -o DPkg::Options::=--force-confold install "$@" >"$own/log"
	;;
download)
	# A kernel is one package or several, each with its release in its name.
	parts=$(apt cache depends --recurse --important "$1" | grep '^linux-[a-z-]*[0-9]') ||
		{ echo "apt's sources have no $1" >&2 && exit 2; }
	rm -rf "$own/kernel"
	mkdir "$own/kernel"
	cd "$own/kernel"
	# shellcheck disable=SC2086 # a list of names
	apt get -qq -o APT::Sandbox::User=root download $parts >&2
	pwd
	;;
clean)
	rm -rf "$own"
	rmdir "${own%/*}" 2>/dev/null || :
	;;
esac
