/* How a table's rows become files. A form is one file and one table of operations. */
#pragma once

#include "files.h"
#include "table.h"

/* After a failure, add and flush can be called again and lose nothing. */
struct spool_form {
	void *(*open)(const char *dir, const struct table_spec *spec);
	int (*add)(void *spool, const int64_t *row);
	int (*flush)(void *spool, bool last);
	int64_t (*close)(void *spool); /* returns the number of rows that reached a file */
	int64_t (*bytes_needed)(const struct table_spec *spec);
};

extern const struct spool_form spool_chunks, spool_summary;

/* A CSV file of integers, appended to through a buffer. */
struct csv {
	char path[PATH_MAX];
	int fd;
	size_t length;
	char buffer[1 << 16];
};

#define MAX_LINE_BYTES 512

char *format_header(char *out, const struct table_spec *spec, int width);
char *format_row(char *out, const int64_t *row, int width);

int csv_open(struct csv *csv, const char *dir, const char *name, const struct table_spec *spec,
	     int width);
int csv_add(struct csv *csv, const int64_t *row, int width);
int csv_flush(struct csv *csv);
int64_t csv_close(struct csv *csv); /* returns the number of lines left unwritten */
