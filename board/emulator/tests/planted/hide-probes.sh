#!/bin/sh
# hide-probes.sh [EVENT_SYSTEM]...: makes the guest's tracing files look like Raspberry Pi OS's, which
# has no uprobes, and hides those systems of events too. A reboot undoes it.
set -eu

shown=/sys/kernel/tracing real=/tmp/tracing
mkdir -p "$real"
[ -d "$real/events" ] || mount -t tracefs tracefs "$real"
mount -t tmpfs tmpfs "$shown"
ln -s "$real"/* "$shown"
cd "$shown"
rm -f ./*probe_* dynamic_events synthetic_events events
mkdir events
ln -s "$real"/events/* events
cd events
rm -f none "$@"
for source in /sys/bus/event_source/devices/?probe /sys/kernel/btf; do
	[ ! -d "$source" ] || mount -t tmpfs tmpfs "$source"
done
