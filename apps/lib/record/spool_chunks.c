/* Every row, in numbered chunks. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "spool.h"
#include "stop.h"

#define CHUNK_ROWS 250000

struct chunks {
	char dir[PATH_MAX];
	const struct table_spec *spec;
	int width;
	int64_t rows, rows_opened; /* the second is the room in all chunks opened so far */
	struct csv csv;
};

static void *chunks_open(const char *dir, const struct table_spec *spec)
{
	struct chunks *chunks = allocate(sizeof(*chunks));

	if (!chunks)
		return NULL;
	strcpy(chunks->dir, dir);
	chunks->spec = spec;
	chunks->width = row_width(spec);
	chunks->csv.fd = -1;
	return chunks;
}

static int next_chunk(struct chunks *chunks)
{
	char name[32];

	if (csv_flush(&chunks->csv))
		return -1;
	csv_close(&chunks->csv);
	snprintf(name, sizeof(name), "%06" PRId64 ".csv", chunks->rows / CHUNK_ROWS + 1);
	if (csv_open(&chunks->csv, chunks->dir, name, chunks->spec, chunks->width))
		return -1;
	chunks->rows_opened += CHUNK_ROWS;
	return 0;
}

static int chunks_add(void *spool, const int64_t *row)
{
	struct chunks *chunks = spool;

	if (chunks->rows == chunks->rows_opened && next_chunk(chunks))
		return -1;
	if (csv_add(&chunks->csv, row, chunks->width))
		return -1;
	chunks->rows++;
	return 0;
}

static int chunks_flush(void *spool, bool last)
{
	(void)last;
	return csv_flush(&((struct chunks *)spool)->csv);
}

static int64_t chunks_close(void *spool)
{
	struct chunks *chunks = spool;
	int64_t saved = max64(chunks->rows - csv_close(&chunks->csv), 0);

	free(chunks);
	return saved;
}

static int64_t chunks_bytes_needed(const struct table_spec *spec)
{
	/* A start of 15 digits, then columns of about 6, each with its separator. */
	return spec->expected_rows * (16 + 7 * (row_width(spec) - 1));
}

const struct spool_form spool_chunks = {
	.open = chunks_open,
	.add = chunks_add,
	.flush = chunks_flush,
	.close = chunks_close,
	.bytes_needed = chunks_bytes_needed,
};
