/* What malloc costs: the anatomy of one call, and a stress of shuffled lists of random sizes. */
#include <inttypes.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "app.h"
#include "host.h"
#include "job.h"
#include "runs.h"
#include "sink.h"
#include "units.h"

#define KB INT64_C(1024)
#define MB (1024 * KB)
#define NODE_BYTES ((int64_t)sizeof(struct node))
#define LINE_BYTES 96

enum process { PROCESS_FRESH, PROCESS_LONG_LIVED };

static const struct job specimens[] = {
	{ .bytes = KB, .use = USE_TOUCH },
	{ .bytes = MB, .use = USE_TOUCH },
	{ .bytes = MB, .use = USE_NOTHING },
};

static int64_t seed = 1, size, min_size, max_size;
static int process;
static bool anatomy;
static uint64_t random_state;

static const char *const processes[] = { "fresh", "long-lived", NULL };

static const struct option_spec options[] = {
	COUNT("seed", &seed, 0, INT64_MAX, "decides the sizes and the shuffles"),
	SIZE("min-size", &min_size, NODE_BYTES, INT64_MAX, "of a run's block; unset, 40"),
	SIZE("max-size", &max_size, NODE_BYTES, INT64_MAX, "of a run's block; unset, 4M"),
	SIZE("size", &size, NODE_BYTES, INT64_MAX, "the same in every run"),
	CHOICE("process", &process, processes, "a new one for each run, or one for all"),
	FLAG("anatomy", &anatomy, "three runs and no list: 1K, 1M touched and 1M untouched"),
	{ 0 },
};

static const struct column columns[] = {
	{ "bytes", COLUMN_COUNTER, "bytes asked for" },
	{ "touched", COLUMN_COUNTER, "bytes touched" },
	{ "pages", COLUMN_COUNTER, "pages faulted in" },
	{ "process", COLUMN_COUNTER, NULL },
	{ "launch_ns", COLUMN_PHASE, "start of the process" },
	{ "malloc_ns", COLUMN_PHASE, "malloc" },
	{ "touch_ns", COLUMN_PHASE, "first touch" },
	{ "shuffle_ns", COLUMN_PHASE, "shuffle" },
	{ "link_ns", COLUMN_PHASE, "link" },
	{ "walk_ns", COLUMN_PHASE, "walk" },
	{ "free_ns", COLUMN_PHASE, "free" },
	{ "exit_ns", COLUMN_PHASE, "end of the process" },
	{ "write_ns", COLUMN_PHASE, "write" },
	{ 0 },
};

static struct job next_job(int64_t number)
{
	struct job job = { .use = USE_LIST };

	if (anatomy)
		return specimens[number % ARRAY_SIZE(specimens)];
	job.bytes = random_between(&random_state, min_size, max_size);
	job.seed = next_random(&random_state);
	return job;
}

PROBE_POINT enum outcome alloc_task(struct turn *turn)
{
	struct job job = next_job(turn->number);
	char line[LINE_BYTES];
	struct batch batch = { .text = line, .records = 1 };
	struct result result;
	bool failed;

	turn_count(turn, job.bytes);
	if (process == PROCESS_FRESH ? fresh_run(&job, &result) : job_run(&job, &result))
		return RUN_FAILED;
	batch.ready_ns = now_ns();
	turn_count(turn, job.use == USE_NOTHING ? 0 : job.bytes / NODE_BYTES * NODE_BYTES);
	turn_count(turn, result.pages);
	turn_count(turn, result.process);
	for (int step = 0; step < STEPS; step++)
		turn_mark(turn, result.at_ns[step]);
	turn_mark(turn, batch.ready_ns);

	batch.length =
		snprintf(line, sizeof(line), "%" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64 "\n",
			 turn->number, job.bytes, result.visited, result.checksum);
	failed = sink_write(&batch);
	turn_mark(turn, now_ns());
	return failed ? RUN_FAILED : RUN_DONE;
}

static int settle_sizes(void)
{
	int64_t available = host_available_memory();

	if (anatomy && (size || min_size || max_size))
		return stop_because("--anatomy has its own three sizes (leave out the size)");
	if (size && (min_size || max_size))
		return stop_because("--size sets both --min-size and --max-size (give it alone)");
	max_size = anatomy ? MB : size ?: max_size ?: 4 * MB;
	min_size = anatomy ? KB : size ?: min_size ?: min64(40, max_size);
	if (min_size > max_size)
		return stop_because("--min-size %s is over --max-size %s (raise --max-size)",
				    format_size(min_size).text, format_size(max_size).text);
	/* malloc would grant it, and touching it would call the out-of-memory killer. */
	if (max_size > available)
		return stop_because("%s is more than the %" PRId64
				    "M of memory available (give a smaller size)",
				    format_size(max_size).text, available / MB);
	if (max_size / NODE_BYTES > MOST_NODES)
		return stop_because("a list must be under 32G (give a smaller size)");
	return 0;
}

static int settle_options(void)
{
	if (anatomy && process != PROCESS_FRESH)
		return stop_because(
			"--anatomy needs a heap that is still empty (leave out --process)");
	runs_config.count = runs_config.count ?: anatomy ? (int64_t)ARRAY_SIZE(specimens) : 1000;
	random_state = seed;
	sink_config.max_bytes = LINE_BYTES;
	sink_config.expected_writes = runs_config.count;
	return settle_sizes();
}

static int prepare_memory(void)
{
	bool locked = app.memory == MEMORY_LOCKED;

	/* PREEMPT_RT has no huge pages, so kernels would otherwise differ in more than preemption.
	 */
	recorder_fact("huge_pages",
		      prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) ? "as the system has them" : "off");
	recorder_fact("page_bytes", "%ld", sysconf(_SC_PAGESIZE));
	if (process == PROCESS_FRESH)
		return fresh_init(&app.task, locked);
	return locked ? prefault_heap(max_size) : 0;
}

int main(int argc, char **argv)
{
	if (is_fresh_process(argv[0]))
		return fresh_main();

	app.policy = POLICY_BY_PRIORITY;
	app.memory = MEMORY_UNLOCKED;
	app.settle = settle_options;
	sink_config.path = "alloc.out";
	options_add(runs_options);
	options_add(options);
	options_add(sink_options);
	app_parse(
		argc, argv, "alloc",
		"Allocate, shuffle, link, walk and free. It has normal priority unless given one.");
	must(!sink_check_file("^[0-9]+ [0-9]+ [0-9]+ [0-9]+$"));
	app_prepare();

	/* The main thread does the work: only its heap grows with brk. */
	must(!rt_become("alloc", "task", &app.task));
	must(!runs_init(columns) && !sink_open() && !prepare_memory());
	app_start(sink_config.path);

	runs_repeat(alloc_task);

	sink_close();
	return app_finish();
}
