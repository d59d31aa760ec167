#include "digest.h"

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

void digest_add(struct digest *digest, int64_t duration_ns, int64_t count)
{
	int64_t decade = 1;
	int bin = 0;

	for (; bin < DIGEST_BINS - 3 && duration_ns > 5 * decade; bin += 3)
		decade *= 10;
	digest->counts[bin + (duration_ns > decade) + (duration_ns > 2 * decade)] += count;
	digest->samples += count;
	if (count)
		digest->max_ns = max64(digest->max_ns, duration_ns);
}

static void print_bin(const struct digest *digest, int bin)
{
	int64_t count = digest->counts[bin];
	int64_t edge = bin == DIGEST_BINS - 1 ? digest->max_ns : upper_edge(bin);

	printf("  up to %6s %10" PRId64 " ", format_duration(edge).text, count);
	for (; count; count /= 2)
		putchar('#');
	putchar('\n');
}

void digest_print(const struct digest *digest, const char *measures)
{
	const char *warning = host_time_warning();
	int first = 0, last = DIGEST_BINS - 1;

	if (warning)
		puts(warning);
	if (!digest->samples) {
		puts("Nothing was measured.");
		return;
	}
	printf("Worst %s: %s in %" PRId64 " samples\n", measures,
	       format_duration(digest->max_ns).text, digest->samples);
	while (first < last && !digest->counts[first])
		first++;
	while (first < last && !digest->counts[last])
		last--;
	for (int bin = first; bin <= last; bin++)
		print_bin(digest, bin);
}
