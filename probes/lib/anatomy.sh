# shellcheck shell=sh disable=SC2154 # perf.sh's files share their variables
# The table of `alloc.sh --anatomy`. A count from a trace with gaps would be too low.

kernel=$out/trace/000001.json
if [ "$probes/$trace/${lost:-}" = functions/all/0 ] && grep -qs '"page-faults"' "$kernel" &&
	grep -q '"lost": 0' "$kernel" && grep -q '"overwritten": 0' "$kernel"; then
	for window in "$out"/trace/*.txt.gz; do
		gzip -dc "$window"
	done | sed -n 's|.*/\([0-9]*\) *\[[0-9]*\] *\([0-9.]*\): *\([^ ]*\):.*|\2 \1 \3|p' |
		sort -n | awk -v recorded="$(tr -d '\n' <"$kernel")" -f "$library/anatomy.awk"
else
	say "No anatomy: it needs --probes functions, --trace all and a trace that lost nothing."
fi
