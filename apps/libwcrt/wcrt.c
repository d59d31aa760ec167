#include "wcrt.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "folder.h"
#include "options.h"
#include "periodic.h"
#include "recorder.h"
#include "stop.h"

#define STREAM_ROWS (1 << 15)
#define LONGEST_NAME 24
#define LONGEST_TASK_NAME 100
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum { THREAD = FIRST_COLUMN, STATUS, WAKE_NS };
enum state { UNUSED, UNAVAILABLE, RECORDING };

struct wcrt_task {
	struct stream *stream;
	const struct table_spec *spec;
	struct cycle cycle;
	pid_t tid;
	bool begun;
};

static _Atomic enum state state;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

/* The first is that of wcrt_add_task(), and counts only once it is used. */
static struct named_task {
	char name[LONGEST_TASK_NAME + 1];
	struct table_spec spec;
	struct table *table;
	bool is_used;
} tasks[WCRT_MAX_TASKS + 1] = { { .name = "cycles" } };
static int task_count = 1, used_count;

static struct table_spec spec = {
	.name = "cycles",
	.measures = "response time",
	.columns = { { "thread", COLUMN_THREAD, NULL },
		     { "status", COLUMN_STATUS, NULL },
		     { "wake_ns", COLUMN_PHASE, "wake-up latency" } },
};

/* Never parsed: they put the settings in run.json. */
static const struct option_spec options[] = {
	DURATION("period", &spec.period_ns, 1, INT64_MAX, ""),
	DURATION("deadline", &spec.deadline_ns, 1, INT64_MAX, ""),
	{ 0 },
};

static bool is_plain_name(const char *name, size_t longest, const char *letters)
{
	return *name && strlen(name) <= longest && !name[strspn(name, letters)];
}

static bool is_declared(const char *column)
{
	for (int i = 0; spec.columns[i].name; i++)
		if (!strcmp(spec.columns[i].name, column))
			return true;
	return !strcmp(column, "start_ns") || !strcmp(column, "duration_ns");
}

static int declare_phase(int index, const char *phase)
{
	static struct {
		char measures[LONGEST_NAME + 1], column[LONGEST_NAME + sizeof("_ns")];
	} names[WCRT_MAX_PHASES];

	snprintf(names[index].measures, sizeof(names[index].measures), "%s", phase);
	snprintf(names[index].column, sizeof(names[index].column), "%s_ns", phase);
	if (!is_plain_name(phase, LONGEST_NAME, NAME_LETTERS) || is_declared(names[index].column))
		return stop_because(
			"a phase cannot be called '%s' (give each its own name of up to %d letters, digits and _, but not start, duration or wake)",
			phase, LONGEST_NAME);
	spec.columns[row_width(&spec) - FIRST_COLUMN] =
		(struct column){ names[index].column, COLUMN_PHASE, names[index].measures };
	return 0;
}

static int declare_table(const struct wcrt_config *config)
{
	if (config->period_ns < 0 || config->deadline_ns < 0 || config->expected_cycles < 0)
		return stop_because(
			"period_ns, deadline_ns and expected_cycles cannot be negative");
	spec.period_ns = config->period_ns;
	spec.deadline_ns = config->deadline_ns ?: config->period_ns;
	spec.expected_rows = min64(config->expected_cycles, INT64_MAX / 1024);
	for (int i = 0; i < WCRT_MAX_PHASES && config->phases[i]; i++)
		if (declare_phase(i, config->phases[i]))
			return -1;
	options_add(options);
	spec.only_if_used = true;
	tasks->spec = spec;
	tasks->table = recorder_table(&spec);
	return 0;
}

/* The path is absolute, because the program may change its directory during the run. */
static int choose_folder(char out[PATH_MAX], const char *given, const char *workload)
{
	char here[PATH_MAX], runs[PATH_MAX];

	if (given && given[0] == '/')
		return join_path(out, "", given + 1);
	if (!getcwd(here, sizeof(here)))
		return cannot_write(".");
	if (given)
		return join_path(out, here, given);
	return join_path(runs, here, "runs") ?: folder_make_next(out, runs, workload);
}

/* The recorder's thread inherits a full mask, so that it never takes the program's signals. */
static int start_recorder(const struct recorder_config *config)
{
	sigset_t all, before;
	int result;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = recorder_start(config);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

/* probes/attach.sh --self-timed directs the run through the environment. */
static int open_run(const struct wcrt_config *config)
{
	static char name[64], out[PATH_MAX], stalls[PATH_MAX];
	const char *given = secure_getenv("WCRT_ATTACH_OUT") ?: config->out;
	struct placement caller = rt_granted(0);
	struct recorder_config recorder = {
		.workload = name,
		.out = out,
		.spool = config->spool,
		.medium_unknown = true,
		.quiet = true,
		.cpus = cpus_except(&caller.cpus),
	};

	if (config->name && (!*config->name || strchr(config->name, '/')))
		return stop_because("the name cannot be '%s' (give one without a /)", config->name);
	snprintf(name, sizeof(name), "%s", config->name ?: program_invocation_short_name);
	snprintf(stalls, sizeof(stalls), "%s", secure_getenv("WCRT_ATTACH_STALLS") ?: "");
	recorder.stalls = *stalls ? stalls : NULL;
	if (declare_table(config) || choose_folder(out, given, name))
		return -1;
	if (!start_recorder(&recorder))
		return 0;
	if (!given)
		rmdir(out);
	return -1;
}

int wcrt_start(const struct wcrt_config *config)
{
	enum state expected = UNUSED;

	if (!atomic_compare_exchange_strong(&state, &expected, UNAVAILABLE))
		return stop_because("wcrt_start was called twice (a process records one run)");
	if (open_run(config ?: &(struct wcrt_config){ 0 }))
		return -1;
	state = RECORDING;
	return 0;
}

static struct named_task *find_or_declare(const char *name, int64_t period_ns, int64_t deadline_ns)
{
	struct named_task *named = tasks;

	while (named < tasks + task_count && strcmp(named->name, name))
		named++;
	if (used_count == WCRT_MAX_TASKS && (named == tasks + task_count || !named->is_used)) {
		stop_because("a run holds at most %d tasks (let some share a name)",
			     WCRT_MAX_TASKS);
		return NULL;
	}
	if (named == tasks + task_count) {
		task_count++;
		strcpy(named->name, name);
		named->spec = spec;
		named->spec.task = named->name;
		named->spec.only_if_used = false;
		named->spec.period_ns = period_ns;
		named->spec.deadline_ns = deadline_ns;
		named->table = recorder_table(&named->spec);
	} else if (named->spec.period_ns != period_ns || named->spec.deadline_ns != deadline_ns) {
		stop_because("the task %s has another period or deadline (give each its own name)",
			     name);
		return NULL;
	}
	used_count += !named->is_used;
	named->is_used = true;
	return named;
}

static void *make_stream(void *table)
{
	return recorder_stream(table, STREAM_ROWS);
}

/* Faulting a ring in takes milliseconds, for which an urgent caller would hold up running tasks. */
static struct stream *make_stream_politely(struct table *table)
{
	pthread_attr_t normal;
	pthread_t helper;
	sigset_t all, before;
	void *stream = NULL;
	int error;

	pthread_attr_init(&normal);
	pthread_attr_setinheritsched(&normal, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&normal, SCHED_OTHER);
	pthread_attr_setschedparam(&normal, &(struct sched_param){ 0 });
	pthread_attr_setstacksize(&normal, 128 << 10);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&helper, &normal, make_stream, table);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		stream = make_stream(table);
	else
		pthread_join(helper, &stream);
	pthread_attr_destroy(&normal);
	return stream;
}

static struct wcrt_task *join(struct named_task *named)
{
	static atomic_int joined;
	struct wcrt_task *task = named ? allocate(sizeof(*task)) : NULL;
	bool may_hold_up = joined++ && rt_granted(0).priority;

	if (!task || rt_enrol(gettid(), "task", named->name) ||
	    !(task->stream = may_hold_up ? make_stream_politely(named->table)
					 : make_stream(named->table))) {
		free(task);
		return NULL;
	}
	task->spec = &named->spec;
	task->tid = gettid();
	rt_enrol_memory(task->tid);
	return task;
}

struct wcrt_task *wcrt_add_named_task(const char *name, int64_t period_ns, int64_t deadline_ns)
{
	struct named_task *named = NULL;

	pthread_mutex_lock(&adding);
	if (state != RECORDING)
		stop_because("a task was added with no run under way (call wcrt_start first)");
	else if (!name || !*name || strlen(name) > LONGEST_TASK_NAME)
		stop_because("a task needs a name of 1 to %d bytes", LONGEST_TASK_NAME);
	else if (period_ns < 0 || deadline_ns < 0)
		stop_because("the period and deadline of the task %s cannot be negative", name);
	else
		named = find_or_declare(name, period_ns, deadline_ns ?: period_ns);
	pthread_mutex_unlock(&adding);
	return join(named);
}

struct wcrt_task *wcrt_add_task(void)
{
	return wcrt_add_named_task(tasks->name, spec.period_ns, spec.deadline_ns);
}

int64_t wcrt_now(void)
{
	return now_ns();
}

/* A cycle that begins before it is due counts from its beginning: no time here is negative. */
void wcrt_begin(struct wcrt_task *task, int64_t release_ns)
{
	int64_t now;

	if (!task)
		return;
	if (task->begun)
		wcrt_fail(task);
	now = now_ns();
	release_ns = min64(release_ns, now);
	task->cycle = (struct cycle){
		.phase_start_ns = now,
		.next_phase = WAKE_NS + 1,
		.row = { [START_NS] = release_ns,
			 [THREAD] = task->tid,
			 [WAKE_NS] = now - release_ns },
	};
	task->begun = true;
}

void wcrt_mark(struct wcrt_task *task)
{
	if (task && task->begun && task->cycle.next_phase < task->stream->width - 1)
		cycle_mark(&task->cycle);
}

static void end_cycle(struct wcrt_task *task, enum span_status status)
{
	int64_t *row;

	if (!task || !task->begun)
		return;
	row = task->cycle.row;
	row[STATUS] = status;
	row[DURATION_NS] = span_duration(cycle_mark(&task->cycle) - row[START_NS], status,
					 task->spec->period_ns, task->spec->deadline_ns);
	stream_put(task->stream, row);
	task->begun = false;
}

void wcrt_end(struct wcrt_task *task)
{
	end_cycle(task, SPAN_DONE);
}

void wcrt_fail(struct wcrt_task *task)
{
	end_cycle(task, SPAN_FAILED);
}

int wcrt_finish(void)
{
	enum state expected = RECORDING;

	if (!atomic_compare_exchange_strong(&state, &expected, UNAVAILABLE))
		return stop_because("wcrt_finish was called with no run under way");
	return recorder_finish() || stopping() ? -1 : 0;
}

const char *wcrt_error(void)
{
	return stop_reason();
}
