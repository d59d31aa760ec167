#include "tasks.h"

#include <stdlib.h>
#include <unistd.h>

#include "doubts.h"
#include "stop.h"
#include "wishes.h"

#define STREAM_ROWS 8192
#define MOST_MEMBERS 256 /* that run.json lists; the jobs of any more still count */

struct task tasks[MAX_TASKS];
int task_count;

static struct {
	pid_t kernel_tid;
	const struct task *task;
} members[MOST_MEMBERS];
static int member_count, table_count;

struct stream *tasks_open_table(const struct table_spec *spec)
{
	if (table_count++ < MAX_TASKS)
		return recorder_stream(recorder_table(spec), STREAM_ROWS);
	if (table_count == MAX_TASKS + 1)
		doubt("There are over %d tasks, so %s and later ones are not measured: leave some out with --wait THREAD=none.",
		      MAX_TASKS, spec->task);
	return NULL;
}

void tasks_put(struct stream *stream, const int64_t *row)
{
	for (int tries = 0; !stream_has_room(stream, stream->head) && tries < 5000; tries++) {
		if (stopping() && !stop_signal())
			break;
		usleep(MS / US);
	}
	stream_put(stream, row);
}

/* Timers of one period may each have a descriptor of their own, but other waits are told by theirs.
 */
static bool is_alike(const struct pace *a, const struct pace *b)
{
	return a->wait.syscall == b->wait.syscall &&
	       llabs(a->period_ns - b->period_ns) <= a->period_ns / 64 &&
	       (a->wait.object == b->wait.object || (a->period_ns && a->wait.kind != WAIT_SLEEP));
}

/* The recorder's thread may be reading the name, so it must be whole at each step. */
static void show_number(struct task *task)
{
	char *end = task->name + strlen(task->thread);

	sprintf(end + 1, "%d", task->number % 100);
	__atomic_store_n(end, '#', __ATOMIC_RELEASE);
}

static struct stream *open_table(const struct task *task)
{
	return tasks_open_table(&(struct table_spec){
		.name = "jobs",
		.task = task->name,
		.measures = "response time",
		.period_ns = task->pace.period_ns,
		.deadline_ns = task->deadline_ns,
		.columns = { { "tid", COLUMN_THREAD, NULL },
			     { "status", COLUMN_STATUS, NULL },
			     { "wake_ns", COLUMN_PHASE, "wake-up latency" },
			     { "execution_ns", COLUMN_PHASE, "execution time" },
			     { "floor_ns", COLUMN_FLOOR, NULL } },
	});
}

struct task *task_for(const char *thread, const struct pace *pace)
{
	struct task *task, *first = NULL;
	const struct wish *period, *deadline;
	int number = 1;

	for (task = tasks; task < tasks + task_count; task++) {
		if (strcmp(task->thread, thread))
			continue;
		if (is_alike(&task->found, pace))
			return task;
		first = first ?: task;
		number++;
	}
	if (table_count >= MAX_TASKS) {
		tasks_open_table(&(struct table_spec){ .task = thread });
		return NULL;
	}
	*task = (struct task){ .number = number, .found = *pace, .pace = *pace };
	strcpy(task->thread, thread);
	strcpy(task->name, thread);
	if (first)
		show_number(task);
	if (number == 2)
		show_number(first);
	if ((period = wish_for(WISH_PERIOD, thread, number)))
		task->pace.period_ns = period->time_ns;
	deadline = wish_for(WISH_DEADLINE, thread, number);
	task->deadline_ns = deadline ? deadline->time_ns : task->pace.period_ns;
	if (!(task->stream = open_table(task)))
		return NULL;
	task_count++;
	return task;
}

void task_enrol(struct task *task, const struct member *member)
{
	const struct placement *granted = &member->placement;

	if (member_count == MOST_MEMBERS)
		return;
	members[member_count].kernel_tid = member->kernel_tid;
	members[member_count++].task = task;
	rt_enrol_as(member->tid, "task", task->name, task->thread,
		    granted->policy < 0 ? "unknown" : rt_policy_name(granted->policy),
		    granted->priority, cpus_format(&granted->cpus).text);
}

const struct task *task_of(pid_t kernel_tid)
{
	for (int i = member_count; i--;)
		if (members[i].kernel_tid == kernel_tid)
			return members[i].task;
	return NULL;
}

static void cast(struct vote *vote, int64_t value)
{
	if (!vote->lead)
		vote->value = value;
	vote->lead += vote->value == value ? 1 : -1;
}

static void put(struct task *task, const struct job *job, enum span_status status)
{
	int64_t duration_ns = job->end_ns - job->start_ns, floor_ns = job_floor_ns(job);

	task->jobs++;
	task->bounds += floor_ns < duration_ns;
	task->worst_ns = max64(task->worst_ns, duration_ns);
	task->worst_floor_ns = max64(task->worst_floor_ns, floor_ns);
	tasks_put(task->stream, (int64_t[]){ job->start_ns, duration_ns, job->tid, status,
					     job->woke_ns - job->start_ns,
					     job->end_ns - job->woke_ns, floor_ns });
}

void task_take(struct task *task, const struct job *job)
{
	put(task, job, SPAN_DONE);
	if (job->by_timer) {
		task->by_timer++;
	} else if (!job->is_queued) {
		task->by_source[job->cause.source]++;
		if (job->cause.source == BY_THREAD)
			cast(&task->waker, job->cause.tid);
		if (job->cause.source == BY_INTERRUPT)
			cast(&task->irq, job->cause.irq);
	}
}

void task_take_unended(struct task *task, const struct job *job, bool is_alive)
{
	if (is_alive && task->deadline_ns &&
	    job_floor_ns(job) > max64(task->deadline_ns, task->worst_floor_ns)) {
		put(task, job, SPAN_FAILED);
		task->has_hung = true;
	}
	task->unended_ns = max64(task->unended_ns, job->end_ns - job->start_ns);
}
