#include "manifest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "host.h"
#include "options.h"
#include "stop.h"

#define FORMAT_VERSION 2

struct tally table_tally(const struct table *table)
{
	struct tally sum = { .rows = table->counted_rows, .max_ns = table->counted_max_ns };

	for (const struct stream *stream = table->streams; stream; stream = stream->next) {
		sum.rows += stream->tally.rows;
		sum.misses += stream->tally.misses;
		sum.max_ns = max64(sum.max_ns, stream->tally.max_ns);
		for (int status = 0; status < SPAN_STATUSES; status++)
			sum.by_status[status] += stream->tally.by_status[status];
	}
	return sum;
}

static void describe_facts(struct json *json, const struct run *run, size_t from, size_t to)
{
	json_open(json, "facts", '{');
	for (size_t i = from; i < to; i++)
		json_string(json, run->facts[i].key, run->facts[i].value);
	json_close(json, '}');
}

static void describe_column(struct json *json, const struct column *column)
{
	static const char *const kinds[] = { "thread", "status",  "phase",
					     "stage",  "counter", "floor" };

	json_open(json, NULL, '{');
	json_string(json, "name", column->name);
	json_string(json, "kind", kinds[column->kind]);
	if (column->measures)
		json_string(json, "measures", column->measures);
	json_close(json, '}');
}

static void describe_task(struct json *json, const struct table *table)
{
	json_open(json, table->spec.task, '{');
	json_string(json, "table", table->name);
	if (table->spec.function)
		json_string(json, "function", table->spec.function);
	json_close(json, '}');
}

/* It ties end.json to its run.json. */
static void describe_id(struct json *json, const struct run *run)
{
	char id[17];

	sprintf(id, "%016" PRIx64, run->id);
	json_string(json, "id", id);
}

static void describe_table(struct json *json, const struct table *table)
{
	const struct table_spec *spec = &table->spec;

	json_open(json, table->name, '{');
	if (spec->file)
		json_string(json, "file", spec->file);
	json_string(json, "measures", spec->measures);
	if (spec->period_ns)
		json_int(json, "period_ns", spec->period_ns);
	if (spec->deadline_ns)
		json_int(json, "deadline_ns", spec->deadline_ns);
	json_bool(json, "waited", !spec->not_waited);
	json_open(json, "columns", '[');
	for (int i = FIRST_COLUMN; i < row_width(spec); i++)
		describe_column(json, &spec->columns[i - FIRST_COLUMN]);
	json_close(json, ']');
	json_close(json, '}');
}

static void describe_start(struct json *json, void *context)
{
	struct run *run = context;

	json_int(json, "format", FORMAT_VERSION);
	json_string(json, "version", WCRT_VERSION);
	json_string(json, "workload", run->config.workload);
	json_int(json, "pid", run->config.pid ?: getpid());
	describe_id(json, run);
	json_bool(json, "supervised", run->config.stalls && getenv("WCRT_SUPERVISED"));
	options_record(json);
	describe_facts(json, run, 0, run->early_facts);
	host_describe(json, "host");
	folder_describe_spool(json, &run->folder, run->config.under_test);
	rt_describe(json);
	for_each_task(table, run) {
		json_string(json, "headline", table->name);
		break;
	}
	json_open(json, "tasks", '{');
	for_each_task(table, run)
		describe_task(json, table);
	json_close(json, '}');
	json_open(json, "tables", '{');
	for_each_table(table, run)
		if (table->is_declared)
			describe_table(json, table);
	json_close(json, '}');
}

static void describe_counts(struct json *json, const struct table *table)
{
	struct tally tally = table_tally(table);

	json_open(json, table->name, '{');
	json_int(json, "rows", tally.rows);
	json_int(json, "lost", tally.rows - table->saved_rows);
	json_int(json, "max_ns", tally.max_ns);
	if (table->spool && table->saved_rows == tally.rows)
		json_int(json, "sum_ns", table->sum_ns % (UINT64_C(1) << 53));
	json_int(json, "misses", tally.misses);
	json_int(json, "failed", tally.by_status[SPAN_FAILED]);
	json_int(json, "skipped", tally.by_status[SPAN_SKIPPED]);
	json_close(json, '}');
}

static void describe_end(struct json *json, void *context)
{
	struct run *run = context;
	const char *reason = stop_reason();

	describe_id(json, run);
	json_bool(json, "complete", !reason);
	if (reason)
		json_string(json, "reason", reason);
	json_int(json, "start_ns", run->start_ns);
	json_int(json, "end_ns", run->end_ns);
	describe_facts(json, run, run->early_facts, run->fact_count);
	json_open(json, "tables", '{');
	for_each_table(table, run)
		if (table->is_declared)
			describe_counts(json, table);
	json_close(json, '}');
	if (run->config.describe_end)
		run->config.describe_end(json);
}

int manifest_save_start(struct run *run)
{
	if (!run->start_ns)
		run->early_facts = run->fact_count;
	run->early_threads = rt_enrolled();
	/* A sync during the run would disturb it. */
	return json_save(run->folder.path, "run.json", describe_start, run,
			 run->start_ns && !run->end_ns ? CACHED : DURABLE);
}

int manifest_save_end(struct run *run)
{
	int result = rt_enrolled() > run->early_threads ? manifest_save_start(run) : 0;

	return json_save(run->folder.path, "end.json", describe_end, run, DURABLE) ?: result;
}
