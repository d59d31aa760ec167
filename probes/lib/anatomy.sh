# shellcheck shell=sh disable=SC2154 # the tracer's files share their variables
# The table of `alloc.sh --anatomy`. A count from a trace with gaps would be too low.

if [ "$probes/$trace/$lost_events" = functions/all/0 ] &&
	grep -qs '"sched:sched_switch"' "$out"/trace/*.json && grep -qs '"page-faults"' "$out"/trace/*.json; then
	for window in "$out"/trace/*.txt.gz; do
		gzip -dc "$window"
	done | sed -n 's|.* \([0-9]*\)/[0-9]* *\[[0-9]*\] *\([0-9.]*\): *\([^ ]*\):.*|\2 \1 \3|p' |
		sort -n | awk -v absent="$missing_events " -f "$library/anatomy.awk"
else
	say "No anatomy: it needs --probes functions, --trace all and a trace that lost nothing."
fi
