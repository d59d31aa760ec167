#include "calls.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "doubts.h"
#include "grid.h"
#include "recorder.h"
#include "stop.h"
#include "units.h"

#define STREAM_ROWS (1 << 16)
#define NAMED_THREADS 256  /* in run.json; the table has every thread's id */
#define SHUTDOWN_NS SECOND /* a program may take this long to end after its last call */

enum { THREAD = FIRST_COLUMN, STATUS, WAKE_NS, EXECUTION_NS, WIDTH };

/* One target's calls. */
struct task {
	const struct target *target;
	struct stream *stream;
	int64_t counted, longest_ns;
};

/* One thread's calls of one target. */
struct caller {
	pid_t tid;
	struct task *task;
	int64_t entry_ns; /* of the outermost call under way, or 0 */
	uint64_t frame;
	bool survived;	    /* the thread was still there when the run ended */
	struct grid grid[]; /* only with a period */
};

static struct task tasks[MAX_TASKS];
static int64_t most_calls;
static int short_of_calls; /* tasks */
static void *callers;	   /* a tsearch tree */
static int64_t threads, nested, abandoned, unfinished, unsettled;
static int64_t hung, restarts, overdue, silence_ns;

static int declare_task(struct task *task, const struct target *wanted, int64_t duration_ns)
{
	struct table_spec spec = {
		.name = "calls",
		.task = wanted->name,
		.function = wanted->function.name.signature,
		.measures = "execution time",
		.period_ns = wanted->period_ns,
		.deadline_ns = wanted->deadline_ns,
		.expected_rows = most_calls
					 ?: wanted->period_ns ? duration_ns / wanted->period_ns
							      : 0,
		.columns = { { "thread", COLUMN_THREAD, NULL }, { "status", COLUMN_STATUS, NULL } },
	};

	if (wanted->period_ns) {
		spec.name = "cycles";
		spec.measures = "estimated response time";
		spec.columns[WAKE_NS - FIRST_COLUMN] =
			(struct column){ "wake_ns", COLUMN_PHASE, "estimated wake-up latency" };
		spec.columns[EXECUTION_NS - FIRST_COLUMN] =
			(struct column){ "execution_ns", COLUMN_PHASE, "execution time" };
	}
	task->target = wanted;
	task->stream = recorder_stream(recorder_table(&spec), STREAM_ROWS);
	return task->stream ? 0 : -1;
}

int calls_init(int64_t most, int64_t duration_ns)
{
	most_calls = most;
	short_of_calls = target_count;
	for (int i = 0; i < target_count; i++)
		if (declare_task(&tasks[i], &targets[i], duration_ns))
			return -1;
	return 0;
}

static void record(const struct caller *caller, int64_t start_ns, const struct call *call)
{
	const struct target *target = caller->task->target;
	struct stream *stream = caller->task->stream;
	int64_t duration_ns = span_duration(call->end_ns - start_ns, call->status,
					    target->period_ns, target->deadline_ns);
	int64_t row[WIDTH] = { start_ns, duration_ns, caller->tid, call->status };

	if (call->status != SPAN_SKIPPED) {
		row[WAKE_NS] = call->entry_ns - start_ns;
		row[EXECUTION_NS] = call->end_ns - call->entry_ns;
	}
	/* Unlike a measured thread, we may wait for the recorder. */
	while (!stream_has_room(stream, stream->head) && sleep_until(now_ns() + MS))
		;
	stream_put(stream, row);
}

static void record_cycle(struct grid *grid, int64_t release_ns, const struct call *call)
{
	const struct caller *caller = (void *)((char *)grid - offsetof(struct caller, grid));

	record(caller, release_ns, call);
}

static void end_call(struct caller *caller, int64_t end_ns, enum span_status status)
{
	struct call call = { .entry_ns = caller->entry_ns, .end_ns = end_ns, .status = status };
	struct task *task = caller->task;

	caller->entry_ns = 0;
	short_of_calls -= ++task->counted == most_calls;
	task->longest_ns = max64(task->longest_ns, end_ns - call.entry_ns);
	if (task->target->period_ns)
		grid_add(caller->grid, &call);
	else
		record(caller, call.entry_ns, &call);
}

static int by_tid(const void *a, const void *b)
{
	const struct caller *first = a, *second = b;

	return first->tid - second->tid ?: first->task - second->task;
}

static struct caller *add_caller(pid_t tid, struct task *task)
{
	int64_t period_ns = task->target->period_ns;
	struct caller *caller = calloc(1, sizeof(*caller) + (period_ns ? sizeof(struct grid) : 0));

	if (caller)
		*caller = (struct caller){ .tid = tid, .task = task };
	if (!caller || !tsearch(caller, &callers, by_tid)) {
		stop_because("no memory is left to follow thread %d (make the run shorter)", tid);
		free(caller);
		return NULL;
	}
	if (period_ns) {
		caller->grid->period_ns = period_ns;
		caller->grid->emit = record_cycle;
	}
	if (!threads)
		rt_enrol_memory(tid);
	if (threads++ < NAMED_THREADS)
		rt_enrol(tid, "task", task->target->name);
	return caller;
}

/* Stacks grow down. An entry that is no deeper shows that the open call was left by a jump. */
static void enter(struct caller *caller, const struct hit *hit)
{
	if (caller->entry_ns && (caller->task->target->until || hit->frame < caller->frame)) {
		nested++;
		return;
	}
	abandoned += !!caller->entry_ns;
	caller->entry_ns = hit->time_ns;
	caller->frame = hit->frame;
}

void calls_take(const struct hit *hit)
{
	struct task *task = &tasks[hit->target];
	struct caller **known =
		tfind(&(struct caller){ .tid = hit->tid, .task = task }, &callers, by_tid);
	struct caller *caller = known ? *known : NULL;

	if (calls_are_enough())
		return;
	if (hit->is_entry && (caller || (caller = add_caller(hit->tid, task))))
		enter(caller, hit);
	else if (caller && caller->entry_ns &&
		 (caller->task->target->until || hit->frame >= caller->frame))
		end_call(caller, hit->time_ns, SPAN_DONE);
}

bool calls_are_enough(void)
{
	return !short_of_calls;
}

static void note_survivor(const void *node, VISIT visit, void *unused)
{
	struct caller *caller = *(struct caller *const *)node;
	char path[64];

	(void)unused;
	if (visit != postorder && visit != leaf)
		return;
	/* A zombie keeps its folder, but not this link. */
	snprintf(path, sizeof(path), "/proc/%d/exe", caller->tid);
	caller->survived = !access(path, F_OK);
}

void calls_note_survivors(void)
{
	twalk_r(callers, note_survivor, NULL);
}

/* A loop can hang between two calls too. Of a thread that is gone, there is no telling. */
static void finish_grid(struct caller *caller, int64_t end_ns)
{
	int64_t patience_ns = max64(caller->grid->period_ns, caller->task->target->deadline_ns);
	struct grid *grid = caller->grid;

	if (grid_finish(grid))
		return;
	unsettled += grid->unsettled;
	restarts += grid->restarts;
	if (caller->survived && grid_is_loop(grid))
		overdue += grid_skip_overdue(grid, end_ns, patience_ns);
	else if (grid->releases && end_ns - grid->next_ns > max64(patience_ns, SHUTDOWN_NS))
		silence_ns = max64(silence_ns, end_ns - grid->last_end_ns);
}

/* The end of a run cuts through ordinary calls, but one that hangs is the worst case. */
static void finish_caller(const void *node, VISIT visit, void *end)
{
	struct caller *caller = *(struct caller *const *)node;
	int64_t end_ns = *(int64_t *)end;

	if (visit != postorder && visit != leaf)
		return;
	if (caller->entry_ns && end_ns - caller->entry_ns > caller->task->longest_ns) {
		end_call(caller, end_ns, SPAN_FAILED);
		hung += !!caller->task->target->until;
	}
	unfinished += !!caller->entry_ns;
	if (caller->task->target->period_ns)
		finish_grid(caller, end_ns);
}

static void warn_of_doubts(void)
{
	if (hung)
		doubt("A last call never reached --until, and failed: it hung, or the loop had finished (then end the run sooner).");
	if (overdue)
		doubt("The last %" PRId64
		      " releases got no call, and count as skipped: the loop hung or had finished.",
		      overdue);
	if (silence_ns)
		doubt("A thread made no call in the last %s. If it hung, its misses are not counted.",
		      format_duration(silence_ns).text);
	if (abandoned)
		doubt("%" PRId64 " calls never returned, and have no time (try --until).",
		      abandoned);
	if (restarts)
		doubt("An overrun seemed to restart the schedule. If wake-ups slowed instead, later estimates are too low.");
	if (unsettled)
		doubt("%" PRId64
		      " calls stayed late for good. If the schedule or its clock moved, their estimates are too high.",
		      unsettled);
}

void calls_finish(int64_t end_ns)
{
	twalk_r(callers, finish_caller, &end_ns);
	recorder_fact("nested_calls", "%" PRId64, nested);
	recorder_fact("abandoned_calls", "%" PRId64, abandoned);
	recorder_fact("unfinished_calls", "%" PRId64, unfinished);
	recorder_fact("calls_off_grid", "%" PRId64, unsettled);
	if (nested)
		printf("%" PRId64 " calls began inside another, and are part of its time.\n",
		       nested);
	warn_of_doubts();
	for (struct task *task = tasks; task < tasks + target_count; task++)
		if (!task->counted)
			stop_because(
				"no call of %s was seen to end (run for longer; if it did run, its callers have it inlined)",
				task->target->function.name.signature);
}
