/* A fine histogram, each second's maximum and the worst rows: for runs too long to keep whole. */
#include <stdlib.h>

#include "spool.h"
#include "stop.h"

#define SUB_BITS 7 /* 128 bins to each power of two */
#define BINS ((64 - SUB_BITS) << SUB_BITS)
#define WORST_ROWS 1000
#define SAVE_EVERY_NS (10 * SECOND)
#define TEXT_BYTES ((WORST_ROWS + 1) * MAX_LINE_BYTES) /* more than the histogram's too */

struct summary {
	char dir[PATH_MAX];
	const struct table_spec *spec;
	int width, worst_count;
	int64_t rows, rows_saved, saved_ns;
	int64_t second, peak[FIRST_COLUMN];
	int64_t counts[BINS];
	int64_t worst[WORST_ROWS][FIRST_COLUMN + MAX_COLUMNS];
	int least; /* the row in worst that the next longer one replaces */
	struct csv peaks;
	char text[TEXT_BYTES];
};

static int bin_of(int64_t ns)
{
	int shift = ns >> SUB_BITS > 0 ? 63 - __builtin_clzll(ns) - SUB_BITS : 0;

	return (shift << SUB_BITS) + (max64(ns, 0) >> shift);
}

static void bin_edges(int bin, int64_t edges[2])
{
	int shift = max64((bin >> SUB_BITS) - 1, 0);

	edges[0] = (int64_t)(bin - (shift << SUB_BITS)) << shift;
	edges[1] = edges[0] + ((1LL << shift) - 1);
}

static void *summary_open(const char *dir, const struct table_spec *spec)
{
	struct summary *summary = allocate(sizeof(*summary));

	if (!summary || csv_open(&summary->peaks, dir, "peaks.csv", spec, FIRST_COLUMN)) {
		free(summary);
		return NULL;
	}
	strcpy(summary->dir, dir);
	summary->spec = spec;
	summary->width = row_width(spec);
	summary->peak[DURATION_NS] = -1;
	return summary;
}

static int close_second(struct summary *summary)
{
	if (summary->peak[DURATION_NS] >= 0 &&
	    csv_add(&summary->peaks, summary->peak, FIRST_COLUMN))
		return -1;
	summary->peak[DURATION_NS] = -1;
	return 0;
}

/* Scans all rows at each replacement, but a run of n rows has only about 1,000 ln n of those. */
static void keep_if_worst(struct summary *summary, const int64_t *row)
{
	int slot = summary->least;

	if (summary->worst_count < WORST_ROWS)
		slot = summary->worst_count++;
	else if (row[DURATION_NS] <= summary->worst[slot][DURATION_NS])
		return;
	memcpy(summary->worst[slot], row, summary->width * sizeof(*row));
	for (int i = 0; i < summary->worst_count; i++)
		if (summary->worst[i][DURATION_NS] < summary->worst[summary->least][DURATION_NS])
			summary->least = i;
}

static int summary_add(void *spool, const int64_t *row)
{
	struct summary *summary = spool;

	if (row[START_NS] / SECOND > summary->second) {
		if (close_second(summary))
			return -1;
		summary->second = row[START_NS] / SECOND;
	}
	if (row[DURATION_NS] > summary->peak[DURATION_NS])
		memcpy(summary->peak, row, sizeof(summary->peak));
	summary->counts[bin_of(row[DURATION_NS])]++;
	keep_if_worst(summary, row);
	summary->rows++;
	return 0;
}

static int save_text(struct summary *summary, const char *name, const char *end)
{
	char path[PATH_MAX];

	return join_path(path, summary->dir, name)
		       ?: replace_file(path, summary->text, end - summary->text, CACHED);
}

static int save_histogram(struct summary *summary)
{
	char *end = stpcpy(summary->text, "low_ns,high_ns,count\n");

	for (int bin = 0; bin < BINS; bin++) {
		int64_t row[3] = { [2] = summary->counts[bin] };

		bin_edges(bin, row);
		if (summary->counts[bin])
			end = format_row(end, row, 3);
	}
	return save_text(summary, "histogram.csv", end);
}

static int save_worst(struct summary *summary)
{
	char *end = format_header(summary->text, summary->spec, summary->width);

	for (int i = 0; i < summary->worst_count; i++)
		end = format_row(end, summary->worst[i], summary->width);
	return save_text(summary, "worst.csv", end);
}

static int summary_flush(void *spool, bool last)
{
	struct summary *summary = spool;

	if (!last && now_ns() - summary->saved_ns < SAVE_EVERY_NS)
		return 0;
	/* The worst rows go first: a kill between the files must not hide the maximum. */
	if ((last && close_second(summary)) || save_worst(summary) || save_histogram(summary) ||
	    csv_flush(&summary->peaks))
		return -1;
	summary->saved_ns = now_ns();
	summary->rows_saved = summary->rows;
	return 0;
}

static int64_t summary_close(void *spool)
{
	struct summary *summary = spool;
	int64_t saved = summary->rows_saved;

	csv_close(&summary->peaks);
	free(summary);
	return saved;
}

static int64_t summary_bytes_needed(const struct table_spec *spec)
{
	int64_t seconds = (double)spec->expected_rows * spec->period_ns / SECOND;

	return 2 * TEXT_BYTES + 26 * seconds;
}

const struct spool_form spool_summary = {
	.open = summary_open,
	.add = summary_add,
	.flush = summary_flush,
	.close = summary_close,
	.bytes_needed = summary_bytes_needed,
};
