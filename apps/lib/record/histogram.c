#include "histogram.h"

#include <inttypes.h>
#include <stdio.h>

#include "host.h"
#include "units.h"

static int64_t upper_edge(int bin)
{
	int64_t edge = bin % 3 == 2 ? 5 : bin % 3 + 1;

	for (; bin >= 3; bin -= 3)
		edge *= 10;
	return edge;
}

void histogram_add(struct histogram *histogram, int64_t duration_ns, int64_t count)
{
	int64_t decade = 1;
	int bin = 0;

	for (; bin < HISTOGRAM_BINS - 3 && duration_ns > 5 * decade; bin += 3)
		decade *= 10;
	histogram->counts[bin + (duration_ns > decade) + (duration_ns > 2 * decade)] += count;
	histogram->samples += count;
	if (count)
		histogram->max_ns = max64(histogram->max_ns, duration_ns);
}

static void print_bin(const struct histogram *histogram, int bin)
{
	int64_t count = histogram->counts[bin];
	int64_t edge = bin == HISTOGRAM_BINS - 1 ? histogram->max_ns : upper_edge(bin);

	printf("  up to %6s %10" PRId64 " ", format_duration(edge).text, count);
	for (; count; count /= 2)
		putchar('#');
	putchar('\n');
}

void histogram_print(const struct histogram *histogram, const char *measures)
{
	static bool has_warned;
	const char *warning = has_warned ? NULL : host_time_warning();
	int first = 0, last = HISTOGRAM_BINS - 1;

	if (warning)
		puts(warning);
	has_warned = true;
	if (!histogram->samples) {
		puts("Nothing was measured.");
		return;
	}
	printf("Worst %s: %s in %" PRId64 " samples\n", measures,
	       format_duration(histogram->max_ns).text, histogram->samples);
	while (first < last && !histogram->counts[first])
		first++;
	while (first < last && !histogram->counts[last])
		last--;
	for (int bin = first; bin <= last; bin++)
		print_bin(histogram, bin);
}
