#include "manifest.h"

#include <unistd.h>

#include "host.h"
#include "options.h"
#include "stop.h"

#define FORMAT_VERSION 1

struct tally table_tally(const struct table *table)
{
	struct tally sum = { 0 };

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
	static const char *const kinds[] = { "thread", "status", "phase", "stage", "counter" };

	json_open(json, NULL, '{');
	json_string(json, "name", column->name);
	json_string(json, "kind", kinds[column->kind]);
	if (column->measures)
		json_string(json, "measures", column->measures);
	json_close(json, '}');
}

static void describe_table(struct json *json, const struct table_spec *spec)
{
	json_open(json, spec->name, '{');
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
	options_describe(json);
	describe_facts(json, run, 0, run->early_facts);
	host_describe(json, "host");
	folder_describe_spool(json, &run->folder, run->config.under_test);
	rt_describe(json);
	json_string(json, "headline", run->tables[0].spec.name);
	json_open(json, "tables", '{');
	for (size_t i = 0; i < run->table_count; i++)
		describe_table(json, &run->tables[i].spec);
	json_close(json, '}');
}

static void describe_counts(struct json *json, const struct table *table)
{
	struct tally tally = table_tally(table);

	json_open(json, table->spec.name, '{');
	json_int(json, "rows", tally.rows);
	json_int(json, "lost", tally.rows - table->saved_rows);
	json_int(json, "max_ns", tally.max_ns);
	json_int(json, "misses", tally.misses);
	json_int(json, "failed", tally.by_status[SPAN_FAILED]);
	json_int(json, "skipped", tally.by_status[SPAN_SKIPPED]);
	json_close(json, '}');
}

static void describe_end(struct json *json, void *context)
{
	struct run *run = context;
	const char *reason = stop_reason();

	json_bool(json, "complete", !reason);
	if (reason)
		json_string(json, "reason", reason);
	json_int(json, "start_ns", run->start_ns);
	json_int(json, "end_ns", run->end_ns);
	describe_facts(json, run, run->early_facts, run->fact_count);
	json_open(json, "tables", '{');
	for (size_t i = 0; i < run->table_count; i++)
		describe_counts(json, &run->tables[i]);
	json_close(json, '}');
}

int manifest_save_start(struct run *run)
{
	run->early_facts = run->fact_count;
	run->early_threads = rt_enrolled();
	return json_save(run->folder.path, "run.json", describe_start, run);
}

int manifest_save_end(struct run *run)
{
	/* Threads that came later are named only now: a sync during the run would disturb it. */
	int result = rt_enrolled() > run->early_threads
			     ? json_save(run->folder.path, "run.json", describe_start, run)
			     : 0;

	return json_save(run->folder.path, "end.json", describe_end, run) ?: result;
}
