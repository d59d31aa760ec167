# Clips "START_NS END_NS" lines to from..until, and prints them for `perf script --time`
# (form=perf) or as the items of a JSON array (form=json).
# The digits stay text: after 104 days of uptime a double no longer holds a time in ns.

function seconds(ns) {
	return substr(ns, 1, length(ns) - 9) "." substr(ns, length(ns) - 8)
}

{
	start = $1 + 0 < from + 0 ? from "" : $1 ""
	end = $2 + 0 > until + 0 ? until "" : $2 ""
	if (start + 0 >= end + 0)
		next
	if (form == "perf")
		printf "%s%s,%s", printed ? " " : "", seconds(start), seconds(end)
	else
		printf "%s[%s, %s]", printed ? ", " : "", start, end
	printed = 1
}
