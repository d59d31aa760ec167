#include "recorder.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "host.h"
#include "manifest.h"
#include "progress.h"
#include "saves.h"
#include "spool.h"
#include "stop.h"

#define DRAIN_EVERY_NS (100 * MS)
#define DEMOTED                                                                                    \
	"wcrt-guard took real-time priority from a program that held all of CPU 0: let it poll on another CPU."

static struct run run;
static const struct spool_form *form;
static pthread_t drainer;
static sem_t begin, finish;
static int64_t demotions;

static int index_of(const struct table_spec *spec, enum column_kind kind)
{
	for (int i = FIRST_COLUMN; i < row_width(spec); i++)
		if (spec->columns[i - FIRST_COLUMN].kind == kind)
			return i;
	return 0;
}

struct table *recorder_table(const struct table_spec *spec)
{
	struct table *new = run.tables + run.table_count;
	int namesakes = 0;

	for_each_table(table, &run)
		namesakes += !strcmp(table->spec.name, spec->name);
	if (run.table_count == ARRAY_SIZE(run.tables)) {
		stop_because("a run holds at most %zu tables (ask for fewer)",
			     ARRAY_SIZE(run.tables));
		return NULL;
	}
	new->spec = *spec;
	new->spec.task = spec->task ?: run.table_count ? NULL : spec->name;
	new->stalls.queues = spec->period_ns || index_of(spec, COLUMN_FLOOR);
	snprintf(new->name, sizeof(new->name), namesakes ? "%s-%d" : "%s", spec->name,
		 namesakes + 1);
	run.table_count++;
	return new;
}

struct stream *recorder_stream(struct table *table, int64_t rows)
{
	int width = table ? row_width(&table->spec) : 0;
	struct stream *stream;
	uint64_t capacity = 2;

	if (!table)
		return NULL;
	while (capacity < (uint64_t)rows)
		capacity *= 2;
	stream = allocate(sizeof(*stream) + capacity * width * sizeof(int64_t));
	if (!stream)
		return NULL;
	stream->rows = (int64_t *)(stream + 1);
	stream->mask = capacity - 1;
	stream->width = width;
	stream->deadline_ns = table->spec.deadline_ns ?: INT64_MAX;
	stream->status_index = index_of(&table->spec, COLUMN_STATUS);
	stream->judged_index = index_of(&table->spec, COLUMN_FLOOR) ?: DURATION_NS;
	stream->next = table->streams;
	while (!atomic_compare_exchange_weak(&table->streams, &stream->next, stream))
		;
	return stream;
}

void recorder_count(struct table *table, int64_t rows, int64_t max_ns)
{
	table->counted_max_ns = max_ns;
	table->counted_rows = rows;
}

struct histogram *recorder_histogram(struct table *table)
{
	return &table->histogram;
}

const char *recorder_folder(void)
{
	return run.folder.path;
}

void recorder_fact(const char *key, const char *format, ...)
{
	size_t index = run.fact_count++;
	va_list args;

	assert(index < ARRAY_SIZE(run.facts));
	run.facts[index].key = key;
	va_start(args, format);
	vsnprintf(run.facts[index].value, sizeof(run.facts[index].value), format, args);
	va_end(args);
}

/* A row that the spool refuses stays in the ring. Returns whether the ring was filling up. */
static bool drain_stream(struct table *table, struct stream *stream)
{
	uint64_t head = atomic_load_explicit(&stream->head, memory_order_acquire);
	uint64_t first = atomic_load_explicit(&stream->tail, memory_order_relaxed);
	uint64_t tail;

	for (tail = first; tail < head; tail++) {
		const int64_t *row = stream->rows + (tail & stream->mask) * stream->width;

		if (form->add(table->spool, row))
			break;
		stream_count(stream, &table->drained, row);
		table->sum_ns += row[DURATION_NS];
		if (!table->spec.task)
			continue;
		histogram_add(&table->histogram, row[DURATION_NS], 1);
		if (run.config.stalls)
			stalls_add(&table->stalls, row[START_NS], row[DURATION_NS]);
	}
	atomic_store_explicit(&stream->tail, tail, memory_order_release);
	return tail - first > stream->mask / 4;
}

static int open_spool(struct table *table)
{
	char dir[PATH_MAX];

	if (join_path(dir, run.folder.spool, table->name) || make_directories(dir))
		return -1;
	table->spool = form->open(dir, &table->spec);
	return table->spool ? 0 : -1;
}

/* Opens the spools of new tables. Returns 1 if run.json no longer lists the right ones, or -1. */
static int declare_tables(void)
{
	int changed = 0;

	for_each_table(table, &run) {
		bool is_used = table->streams || !table->spec.only_if_used;
		bool is_declared = is_used || run.table_count == 1;

		if (is_used && !table->spool && !table->spec.file && open_spool(table))
			return -1;
		changed |= is_declared != table->is_declared;
		table->is_declared = is_declared;
	}
	return changed;
}

static void save_stalls(bool last)
{
	const struct stalls *tasks[ARRAY_SIZE(run.tables)];
	int count = 0;

	for_each_task(table, &run)
		tasks[count++] = &table->stalls;
	stalls_save(tasks, count, run.config.stalls, last);
}

static bool drain(bool last)
{
	bool busy = false;

	if (declare_tables())
		manifest_save_start(&run);
	for_each_table(table, &run) {
		if (!table->spool)
			continue;
		for (struct stream *stream = table->streams; stream; stream = stream->next)
			busy |= drain_stream(table, stream);
		form->flush(table->spool, last);
	}
	if (run.config.stalls)
		save_stalls(last);
	return busy;
}

/* It polls: waking it would cost the measured thread a system call. */
static void *drain_until_finished(void *unused)
{
	struct timespec next;

	rt_wait(&begin);
	if (!run.start_ns)
		return unused;
	/* Its writes take kernel locks, and whoever is next for one waits until it has had the CPU.
	 */
	rt_take_short_turns();
	do {
		bool busy = drain(false);

		saves_offer();
		progress_show(&run);
		next = to_timespec(now_ns() + (busy ? MS : DRAIN_EVERY_NS));
	} while (sem_clockwait(&finish, CLOCK_MONOTONIC, &next));
	return unused;
}

/* Unless the workload says what it uses, it may use the system's own medium. */
static bool task_may_use(const char *path)
{
	if (run.config.under_test)
		return host_same_medium(path, run.config.under_test);
	return run.config.medium_unknown && (host_is_dedicated() || host_same_medium(path, "/"));
}

/* A board that is given over to measuring keeps its samples off the task's medium. */
static const char *choose_spool(const char *out)
{
	return run.config.spool ?: host_is_dedicated() && task_may_use(out) ? "memory" : NULL;
}

static int start_saves(void)
{
	if (spool_kind_of(run.config.spool) == SPOOL_MEMORY)
		return 0;
	return saves_start(&run,
			   run.folder.kind == SPOOL_DIRECTORY && !task_may_use(run.folder.spool));
}

static int create_folder(void)
{
	const char *out = run.config.out;
	char numbered[PATH_MAX];
	int64_t bytes = 0;

	for_each_table(table, &run)
		bytes += table->spec.file ? 0 : form->bytes_needed(&table->spec);
	if (!out && folder_make_next(numbered, "runs", run.config.workload))
		return -1;
	if (!folder_create(&run.folder, out ?: numbered, choose_spool(out ?: numbered), bytes))
		return 0;
	if (!out)
		rmdir(numbered);
	return -1;
}

static int open_folder(void)
{
	if (create_folder())
		return -1;
	if (declare_tables() >= 0 && !start_saves() && !manifest_save_start(&run))
		return 0;
	saves_stop();
	folder_recover(run.folder.path);
	return -1;
}

int recorder_start(const struct recorder_config *config)
{
	struct placement normal = { .policy = SCHED_OTHER, .cpus = config->cpus };
	uint64_t seed = clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;

	run.config = *config;
	run.config.save_every_ns = config->save_every_ns ?: 60 * SECOND;
	demotions = host_demotions();
	form = spool_kind_of(config->spool) == SPOOL_SUMMARY ? &spool_summary : &spool_chunks;
	run.id = next_random(&seed);
	sem_init(&begin, 0, 0);
	sem_init(&finish, 0, 0);
	if (rt_spawn(&drainer, "recorder", "recorder", &normal, drain_until_finished, NULL))
		return -1;
	if (open_folder()) {
		sem_post(&begin);
		pthread_join(drainer, NULL);
		return -1;
	}
	host_keep_time();
	run.start_ns = now_ns();
	sem_post(&begin);
	return 0;
}

int64_t recorder_workload_cpu_ns(void)
{
	clockid_t own;
	int64_t own_ns;

	pthread_getcpuclockid(drainer, &own);
	/* First, since reading it also brings the process's total up to date. */
	own_ns = clock_ns(own);
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
}

int recorder_finish(void)
{
	int result;

	run.end_ns = now_ns();
	sem_post(&finish);
	pthread_join(drainer, NULL);
	saves_stop();
	if (host_demotions() > demotions)
		recorder_fact("demoted", "%s", DEMOTED);
	folder_release_reserve(run.folder.path);
	drain(true);
	for_each_table(table, &run)
		table->saved_rows = table->spool ? form->close(table->spool) : table->counted_rows;
	result = folder_recover(run.folder.path);
	if (manifest_save_end(&run))
		return -1;
	saves_discard();
	return result;
}

void recorder_print(void)
{
	progress_print_end(&run);
	if (host_demotions() > demotions)
		puts("Warning: " DEMOTED);
	if (stopping())
		puts("The run was cut short.");
	if (!run.config.stalls) /* a probe script, which has more to add, says it last */
		printf("Run folder: %s\n", run.folder.path);
	fflush(stdout);
}
