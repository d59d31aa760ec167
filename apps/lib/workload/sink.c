#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "app.h"
#include "files.h"
#include "sink_engine.h"
#include "units.h"

/* Above the load, so that it keeps up, and below the interrupt threads that it depends on. */
#define WRITER_PRIORITY 10

struct sink_config sink_config = { .flush = FLUSH_UNSET, .depth = 256, .writer_priority = -1 };

static const char *const engine_names[] = { "sync", "uring", NULL };
static const struct sink_engine *const engines[] = { &sink_sync, &sink_uring };
static const char *const flushes[] = { "fsync", "sync", NULL };

const struct option_spec sink_options[] = {
	TEXT("file", &sink_config.path, "PATH", "the file to append to"),
	FLAG("overwrite", &sink_config.overwrite, "append even to a file that holds other data"),
	ENGINE("io", &sink_config.io, engine_names, "how it is written"),
	FLAG("durable", &sink_config.durable, "force each write to the medium, with fsync"),
	CHOICE("durable-with", &sink_config.flush, flushes, "the same, with this call"),
	COUNT("queue", &sink_config.depth, 1, 4096, "writes that may wait before the task stalls"),
	COUNT("writer-priority", &sink_config.writer_priority, 0, 99,
	      "of writers and io_uring workers, 0 for normal; unset, 10 or under the task's"),
	TEXT("writer-cpu", &sink_config.writer_cpus, "LIST",
	     "where they run; unset, beside the task"),
	REMEDY("io-uring", "io_uring", "io=uring", ""),
	{ 0 },
};

static const struct sink_engine *engine;
static struct stream *stream;
static struct stat before;
static int64_t submitted_records, submitted_bytes;
static _Atomic int64_t completed_records;

int sink_check_file(const char *record_pattern)
{
	if (sink_config.overwrite || is_new_or_like(sink_config.path, record_pattern))
		return 0;
	return stop_because(
		"%s holds other data than %s's records (give --file another path, or pass --overwrite to append to it)",
		sink_config.path, app.recorder.workload);
}

struct placement sink_writer_placement(void)
{
	int64_t priority = sink_config.writer_priority;

	if (priority < 0)
		priority = min64(WRITER_PRIORITY, app.priority - 1);
	return app_helper(priority, sink_config.writer_cpus, cpus_except(&app.task.cpus));
}

static int declare_writes(void)
{
	struct table_spec spec = {
		.name = "writes",
		.measures = sink_config.durable ? "time until durable" : "time until completed",
		.expected_rows = sink_config.expected_writes,
		.not_waited = sink_config.behind || !engine->waits,
		.columns = {
			{ "records", COLUMN_COUNTER, NULL },
			{ "bytes", COLUMN_COUNTER, NULL },
			{ "backlog", COLUMN_COUNTER, "records not yet completed" },
			{ "submitted_ns", COLUMN_STAGE, "time until submitted" },
			{ "completed_ns", COLUMN_STAGE, "time until completed" },
			{ sink_config.durable ? "durable_ns" : NULL, COLUMN_STAGE, "time until durable" },
		},
	};

	stream = recorder_stream(recorder_table(&spec), min64(spec.expected_rows, 1 << 15));
	return stream ? 0 : -1;
}

/* Not a refusal: the length may be only an upper bound, and a full disk ends a run in order. */
static void warn_of_too_little_room(int fd)
{
	int64_t bytes = sink_config.expected_writes * sink_config.max_bytes;
	struct statvfs disk;

	if (!S_ISREG(before.st_mode) || fstatvfs(fd, &disk) || !disk.f_blocks ||
	    (uint64_t)bytes <= disk.f_bavail * disk.f_frsize)
		return;
	printf("Warning: %s may grow by %s, and its disk has room for %s. The run ends if it fills.\n",
	       sink_config.path, format_size(bytes).text,
	       format_size(disk.f_bavail * disk.f_frsize).text);
	fflush(stdout);
}

/* Finds an unwritable file before the run does, and where the file ends. */
static int touch_file(void)
{
	int fd = open(sink_config.path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC,
		      0666);

	if (fd < 0)
		return cannot_write(sink_config.path);
	fstat(fd, &before);
	warn_of_too_little_room(fd);
	close(fd);
	/* A block device does not append: the records would land on its partition table. */
	if (S_ISBLK(before.st_mode))
		return stop_because(
			"%s is a disk, not a file (give --file a path on its file system)",
			sink_config.path);
	return 0;
}

int sink_open(void)
{
	if (sink_config.durable && sink_config.flush == FLUSH_UNSET)
		sink_config.flush = FLUSH_FSYNC;
	sink_config.durable = sink_config.flush != FLUSH_UNSET;
	engine = engines[sink_config.io];
	return touch_file() ?: declare_writes() ?: engine->open(before.st_size);
}

int sink_write(const struct batch *batch)
{
	struct write_record record = {
		.ready_ns = batch->ready_ns,
		.records = batch->records,
		.bytes = batch->length,
	};

	submitted_records += batch->records;
	submitted_bytes += batch->length;
	record.backlog = submitted_records + batch->waiting - completed_records;
	return engine->write(batch->text, &record);
}

void sink_completed(struct write_record *record)
{
	record->completed_ns = now_ns();
	completed_records += record->records;
}

void sink_finished(struct write_record *record)
{
	int64_t ready = record->ready_ns;
	int64_t end = sink_config.durable ? record->durable_ns : record->completed_ns;
	int64_t row[FIRST_COLUMN + MAX_COLUMNS] = {
		ready,
		end - ready,
		record->records,
		record->bytes,
		record->backlog,
		record->submitted_ns - ready,
		record->completed_ns - ready,
		end - ready,
	};

	stream_put(stream, row);
}

static int check_size(void)
{
	struct stat after;

	if (!S_ISREG(before.st_mode))
		return 0;
	if (stat(sink_config.path, &after) || after.st_size - before.st_size != submitted_bytes)
		return stop_because("%s did not grow by the %" PRId64
				    " bytes written (let nothing else change it during a run)",
				    sink_config.path, submitted_bytes);
	recorder_fact("records_in_file", "%" PRId64, submitted_records);
	return 0;
}

int sink_close(void)
{
	return engine->close() ?: check_size();
}
