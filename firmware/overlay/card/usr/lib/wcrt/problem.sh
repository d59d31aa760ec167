# shellcheck shell=sh
# For the boot scripts. A board without a screen tells its troubles in the SSH banner.

problem() {
	echo "wcrt: $*" | tee -a /run/problems >&2
}
