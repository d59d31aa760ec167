# Reads "TIME TID EVENT" lines in time order. For the first three processes of `alloc --anatomy`,
# counts the kernel's events from main_entry to start_alloc, and from there to end_alloc.

function row(title, from, cells,    i) {
	printf "%-15s%-13s", title, from
	for (i = 1; i <= columns; i++)
		printf "%12s", cells[i]
	printf "\n"
}

function report(title, from,    i, cells) {
	for (i = 1; i <= columns; i++) {
		cells[i] = index(recorded, events[i] "\"") ? count[events[i]] + 0 : "-"
		count[events[i]] = 0
	}
	row(title, from, cells)
}

BEGIN {
	columns = split("sys_enter_brk sys_enter_mmap kmalloc kmem_cache_alloc mm_page_alloc page-faults", events)
	split("brk mmap kmalloc cache_alloc page_alloc faults", headings)
	split("1K,1M touched,1M untouched", specimens, ",")
	row("malloc of", "after", headings)
}

{ sub(/\/.*/, "", $3); sub(/.*:/, "", $3) }

$3 == "main_entry" { process = $2; specimen = specimens[++seen] }
seen > 3 { next }
$2 != process { next }
$3 == "start_alloc" { report(specimen, "main_entry") }
$3 == "end_alloc" { report("", "start_alloc"); process = "" }
{ count[$3]++ }
