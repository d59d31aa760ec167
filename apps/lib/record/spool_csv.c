#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "spool.h"

char *format_header(char *out, const struct table_spec *spec, int width)
{
	out = stpcpy(out, "start_ns,duration_ns");
	for (int i = FIRST_COLUMN; i < width; i++)
		out += sprintf(out, ",%s", spec->columns[i - FIRST_COLUMN].name);
	*out++ = '\n';
	return out;
}

/* Several times as fast as printf, which counts at a million rows a second. */
static char *format_integer(char *out, int64_t value)
{
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	char digits[20], *end = digits + sizeof(digits), *first = end;

	do
		*--first = '0' + rest % 10;
	while (rest /= 10);
	if (value < 0)
		*out++ = '-';
	return mempcpy(out, first, end - first);
}

char *format_row(char *out, const int64_t *row, int width)
{
	for (int i = 0; i < width; i++) {
		out = format_integer(out, row[i]);
		*out++ = ',';
	}
	out[-1] = '\n';
	return out;
}

int csv_open(struct csv *csv, const char *dir, const char *name, const struct table_spec *spec,
	     int width)
{
	csv->fd = -1;
	if (join_path(csv->path, dir, name))
		return -1;
	csv->fd = open(csv->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (csv->fd < 0)
		return cannot_write(csv->path);
	csv->length = format_header(csv->buffer, spec, width) - csv->buffer;
	return 0;
}

int csv_flush(struct csv *csv)
{
	size_t written = write_all(csv->fd, csv->buffer, csv->length);

	csv->length -= written;
	if (!csv->length)
		return 0;
	memmove(csv->buffer, csv->buffer + written, csv->length);
	return cannot_write(csv->path);
}

int csv_add(struct csv *csv, const int64_t *row, int width)
{
	if (csv->length > sizeof(csv->buffer) - MAX_LINE_BYTES && csv_flush(csv))
		return -1;
	csv->length = format_row(csv->buffer + csv->length, row, width) - csv->buffer;
	return 0;
}

int64_t csv_close(struct csv *csv)
{
	int64_t unwritten = 0;

	for (size_t i = 0; i < csv->length; i++)
		unwritten += csv->buffer[i] == '\n';
	if (csv->fd >= 0)
		close(csv->fd);
	csv->fd = -1;
	csv->length = 0;
	return unwritten;
}
