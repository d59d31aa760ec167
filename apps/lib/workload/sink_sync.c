/* Writing with stdio, as most programs do. The caller waits for all of it. */
#include <stdio.h>
#include <unistd.h>

#include "files.h"
#include "sink_engine.h"

static FILE *kept_open;

static int sync_open(off_t end_of_file)
{
	(void)end_of_file;
	if (sink_config.reopen)
		return 0;
	kept_open = fopen(sink_config.path, "a");
	return kept_open ? 0 : cannot_write(sink_config.path);
}

static bool append(FILE *file, const char *text, struct write_record *record)
{
	/* With a plain "%s" the compiler would call fputs, and the probe on fprintf would see
	 * nothing. */
	if (fprintf(file, "%.*s", (int)record->bytes, text) < 0 || fflush(file))
		return false;
	sink_completed(record);
	if (sink_config.flush == FLUSH_SYNC)
		sync();
	else if (sink_config.flush == FLUSH_FSYNC && fsync(fileno(file)))
		return false;
	if (sink_config.durable)
		record->durable_ns = now_ns();
	return true;
}

static int sync_write(const char *text, struct write_record *record)
{
	FILE *file;
	int result = 0;

	record->submitted_ns = now_ns();
	file = kept_open ?: fopen(sink_config.path, "a");
	if (!file)
		return cannot_write(sink_config.path);
	if (!append(file, text, record))
		result = cannot_write(sink_config.path);
	if (!kept_open && fclose(file))
		result = cannot_write(sink_config.path);
	if (!result)
		sink_finished(record);
	return result;
}

static int sync_close(void)
{
	return kept_open && fclose(kept_open) ? cannot_write(sink_config.path) : 0;
}

const struct sink_engine sink_sync = {
	.open = sync_open,
	.write = sync_write,
	.close = sync_close,
	.waits = true,
};
