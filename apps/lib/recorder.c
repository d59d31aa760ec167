#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "digest.h"
#include "host.h"
#include "manifest.h"
#include "saves.h"
#include "spool.h"
#include "stalls.h"
#include "stop.h"
#include "units.h"

#define DRAIN_EVERY_NS (100 * MS)
#define DEMOTED                                                                                    \
	"wcrt-guard took real-time priority from a program that held all of CPU 0: let it poll on another CPU."
#define PROGRESS_STEPS 20
#define PROGRESS_EVERY_NS (60 * SECOND)

static struct run run;
static const struct spool_form *form;
static struct digest digest;
static struct stalls stalls;
static pthread_t drainer;
static sem_t begin, finish;
static bool showing_progress;
static int64_t demotions;

struct table *recorder_table(const struct table_spec *spec)
{
	assert(run.table_count < ARRAY_SIZE(run.tables));
	run.tables[run.table_count].spec = *spec;
	return &run.tables[run.table_count++];
}

struct stream *recorder_stream(struct table *table, int64_t rows)
{
	int width = row_width(&table->spec);
	struct stream *stream;
	uint64_t capacity = 2;

	while (capacity < (uint64_t)rows)
		capacity *= 2;
	stream = allocate(sizeof(*stream) + capacity * width * sizeof(int64_t));
	if (!stream)
		return NULL;
	stream->rows = (int64_t *)(stream + 1);
	stream->mask = capacity - 1;
	stream->width = width;
	stream->deadline_ns = table->spec.deadline_ns ?: INT64_MAX;
	for (int i = FIRST_COLUMN; i < width; i++)
		if (table->spec.columns[i - FIRST_COLUMN].kind == COLUMN_STATUS)
			stream->status_index = i;
	stream->next = table->streams;
	while (!atomic_compare_exchange_weak(&table->streams, &stream->next, stream))
		;
	return stream;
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
		if (table != run.tables)
			continue;
		digest_add(&digest, row[DURATION_NS], 1);
		if (run.config.stalls)
			stalls_add(&stalls, row[START_NS], row[DURATION_NS]);
	}
	atomic_store_explicit(&stream->tail, tail, memory_order_release);
	return tail - first > stream->mask / 4;
}

static bool drain(bool last)
{
	bool busy = false;

	for (struct table *table = run.tables; table < run.tables + run.table_count; table++) {
		for (struct stream *stream = table->streams; stream; stream = stream->next)
			busy |= drain_stream(table, stream);
		form->flush(table->spool, last);
	}
	if (run.config.stalls)
		stalls_save(&stalls, run.config.stalls);
	return busy;
}

static void show_progress(void)
{
	static int64_t shown_step, shown_ns;
	int64_t expected = run.tables[0].spec.expected_rows;
	int64_t step = expected ? digest.samples * PROGRESS_STEPS / expected : 0;
	bool terminal = isatty(STDERR_FILENO);
	char line[128], total[32] = "";

	if (!terminal && step == shown_step &&
	    now_ns() - (shown_ns ?: run.start_ns) < PROGRESS_EVERY_NS)
		return;
	shown_step = step;
	shown_ns = now_ns();
	if (expected)
		snprintf(total, sizeof(total), "/%" PRId64, expected);
	snprintf(line, sizeof(line), "progress: %" PRId64 "%s, worst %s%s", digest.samples, total,
		 format_duration(digest.max_ns).text, terminal ? "\033[K\r" : "\n");
	write_all(STDERR_FILENO, line, strlen(line));
}

/* It polls: waking it would cost the measured thread a system call. */
static void *drain_until_finished(void *unused)
{
	struct timespec next;

	rt_wait(&begin);
	if (!run.start_ns)
		return unused;
	do {
		bool busy = drain(false);

		saves_offer();
		if (showing_progress)
			show_progress();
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

	for (size_t i = 0; i < run.table_count; i++)
		bytes += form->bytes_needed(&run.tables[i].spec);
	if (!out && folder_make_next(numbered, "runs", run.config.workload))
		return -1;
	if (!folder_create(&run.folder, out ?: numbered, choose_spool(out ?: numbered), bytes))
		return 0;
	if (!out)
		rmdir(numbered);
	return -1;
}

static int open_spools(void)
{
	char dir[PATH_MAX];

	for (struct table *table = run.tables; table < run.tables + run.table_count; table++) {
		if (join_path(dir, run.folder.spool, table->spec.name) || make_directories(dir))
			return -1;
		table->spool = form->open(dir, &table->spec);
		if (!table->spool)
			return -1;
	}
	return 0;
}

static int open_folder(void)
{
	if (create_folder())
		return -1;
	if (!open_spools() && !start_saves() && !manifest_save_start(&run))
		return 0;
	saves_stop();
	folder_recover(run.folder.path);
	return -1;
}

int recorder_start(const struct recorder_config *config)
{
	struct placement normal = { .policy = SCHED_OTHER, .cpus = config->cpus };

	run.config = *config;
	run.config.save_every_ns = config->save_every_ns ?: 60 * SECOND;
	demotions = host_demotions();
	form = spool_kind_of(config->spool) == SPOOL_SUMMARY ? &spool_summary : &spool_chunks;
	stalls.periodic = run.tables[0].spec.period_ns;
	showing_progress = !config->quiet && (config->progress || isatty(STDERR_FILENO));
	sem_init(&begin, 0, 0);
	sem_init(&finish, 0, 0);
	if (rt_spawn(&drainer, "recorder", "recorder", &normal, drain_until_finished, NULL))
		return -1;
	if (open_folder()) {
		sem_post(&begin);
		pthread_join(drainer, NULL);
		return -1;
	}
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
	for (size_t i = 0; i < run.table_count; i++)
		run.tables[i].saved_rows = form->close(run.tables[i].spool);
	result = folder_recover(run.folder.path);
	if (manifest_save_end(&run))
		return -1;
	saves_discard();
	return result;
}

static void print_counts(const struct table *table)
{
	struct tally tally = table_tally(table);
	const char *name = table->spec.name;

	if (table->spec.deadline_ns)
		printf("%" PRId64 " of %" PRId64 " %s missed the deadline of %s.\n", tally.misses,
		       tally.rows, name, format_duration(table->spec.deadline_ns).text);
	if (table != run.tables && tally.rows)
		printf("Worst %s: %s in %" PRId64 " %s\n", table->spec.measures,
		       format_duration(tally.max_ns).text, tally.rows, name);
	if (tally.by_status[SPAN_DONE] < tally.rows)
		printf("Warning: %" PRId64 " %s failed and %" PRId64 " were skipped.\n",
		       tally.by_status[SPAN_FAILED], name, tally.by_status[SPAN_SKIPPED]);
	if (table->saved_rows < tally.rows)
		printf("Warning: %" PRId64
		       " %s could not be kept. The worst case and the misses include them.\n",
		       tally.rows - table->saved_rows, name);
}

void recorder_print(void)
{
	struct tally tally = table_tally(run.tables);

	if (isatty(STDERR_FILENO))
		fputs("\033[K", stderr);
	digest.max_ns = tally.max_ns;
	digest.samples = tally.rows;
	digest_print(&digest, run.tables[0].spec.measures);
	for (size_t i = 0; i < run.table_count; i++)
		print_counts(&run.tables[i]);
	if (host_demotions() > demotions)
		puts("Warning: " DEMOTED);
	if (stopping())
		puts("The run was cut short.");
	if (!run.config.stalls) /* a probe script, which has more to add, says it last */
		printf("Run folder: %s\n", run.folder.path);
	fflush(stdout);
}
