#include "members.h"

#include <stdlib.h>

#include "chains.h"
#include "placing.h"
#include "stop.h"
#include "wishes.h"

/* A thread is judged after so many waits and so long; with fewer only when no more can come. */
#define SURVEY_WAITS 8
#define SURVEY_NS SECOND

/* One that does not come back to its wait, and sleeps on elsewhere, has left its loop. */
#define MOVED_NS (5 * SECOND)

#define LEAST_BUSY_NS (50 * MS)

struct idler idlers[MOST_IDLERS];
int idler_count;

static struct watched *oldest, **after_youngest = &oldest;

void members_add(struct watched *thread)
{
	thread->member.placement.policy = -1;
	*after_youngest = thread;
	after_youngest = &thread->next;
}

static void emit(struct finder *finder, const struct job *found)
{
	struct watched *thread = (struct watched *)finder;
	struct job job = *found;

	job.tid = thread->member.tid;
	job.kernel_tid = thread->member.kernel_tid;
	if (thread->born_ns) {
		thread->task->before_ns =
			max64(thread->task->before_ns, job.start_ns - thread->born_ns);
		thread->born_ns = 0;
	}
	task_take(thread->task, &job);
	chains_take(thread->task, &job);
}

static void leave_task(struct watched *thread, int64_t time_ns, bool is_alive)
{
	const struct job *unended = jobs_stop(&thread->finder, time_ns);
	const struct misfits *own = &thread->finder.misfits;
	struct misfits *all = &thread->task->misfits;

	/* The signal that ends a process begins no job. */
	if (unended && (is_alive || !unended->by_stray_signal)) {
		struct job job = *unended;

		job.tid = thread->member.tid;
		job.kernel_tid = thread->member.kernel_tid;
		task_take_unended(thread->task, &job, is_alive);
		chains_take_unended(thread->task, &job);
	}
	thread->task->unmeasured += thread->finder.unmeasured;
	all->off_period += own->off_period;
	all->longest_rest_ns = max64(all->longest_rest_ns, own->longest_rest_ns);
	all->polls_others |= own->polls_others;
	thread->task = NULL;
}

/* A thread may drop its priority as it ends, and we read it a little late. */
static void read_placement(struct watched *thread)
{
	struct placement granted = rt_granted(thread->member.tid);

	if (granted.policy >= 0 && granted.priority >= thread->member.placement.priority)
		thread->member.placement = granted;
	if (!thread->placed_at && thread->survey.count)
		rt_enrol_memory(thread->member.tid);
	thread->placed_at = thread->survey.count;
}

static bool judge(struct watched *thread, int least_waits)
{
	const struct wish *wish = wish_for(WISH_WAIT, thread->name, 0);
	struct pace pace;

	thread->is_left_out = wish && !wish->wait.syscall;
	if (!thread->is_left_out) {
		if (!survey_judge(&thread->survey, wish ? &wish->wait : NULL, least_waits, &pace))
			return false;
		if (thread->task) {
			thread->task->has_moved = true;
			leave_task(thread, thread->survey.calls[thread->survey.count - 1].exit_ns,
				   false);
		}
		thread->task = task_for(thread->name, &pace);
		thread->is_left_out = !thread->task;
	}
	if (thread->task) {
		pace.period_ns = thread->task->pace.period_ns;
		thread->finder =
			(struct finder){ pace, emit, .seen_from_ns = thread->finder.seen_from_ns };
		if (!thread->ended_ns || thread->is_alive)
			rt_enrol_memory(thread->member.tid);
		task_enrol(thread->task, &thread->member);
		survey_replay(&thread->survey, &thread->finder);
		if (thread->call.enter_ns)
			jobs_enter(&thread->finder, &thread->call);
	}
	survey_clear(&thread->survey);
	return true;
}

/* Namesakes are judged together, so that their numbers follow their ages in every run. */
static bool judge_with_namesakes(struct watched *thread, int least_waits)
{
	for (struct watched *one = oldest; one; one = one->next) {
		if (one == thread && !judge(one, least_waits))
			return false;
		if (one != thread && !one->task && one->survey.waits >= SURVEY_WAITS &&
		    !strcmp(one->name, thread->name))
			judge(one, SURVEY_WAITS);
	}
	return true;
}

void members_enter(struct watched *thread)
{
	if (!thread->task)
		return;
	jobs_enter(&thread->finder, &thread->call);
	if (!thread->finder.open.woke_ns)
		thread->survey.count = thread->survey.waits = 0;
}

void members_leave(struct watched *thread)
{
	const struct call call = thread->call;

	thread->call.enter_ns = 0;
	if (thread->task)
		jobs_leave(&thread->finder, &call);
	if (thread->is_left_out ||
	    (thread->task && wait_covers(&thread->finder.pace.wait, &call.wait)))
		return;
	if (survey_add(&thread->survey, &call))
		return;
	if (thread->task ? !judge(thread, SURVEY_WAITS) : !judge_with_namesakes(thread, 1))
		survey_clear(&thread->survey);
}

void members_interrupt(struct watched *thread, int64_t time_ns)
{
	thread->call.enter_ns = 0;
	if (!thread->task)
		judge(thread, SURVEY_WAITS);
	if (thread->task) {
		jobs_stop(&thread->finder, time_ns);
		thread->finder.seen_from_ns = time_ns;
	}
	survey_clear(&thread->survey);
}

void members_end(struct watched *thread, int64_t time_ns, bool is_alive)
{
	thread->ended_ns = time_ns;
	thread->is_alive = is_alive;
}

/* One that began as its namesakes did, and is still there, may have hung in its first jobs. */
static void note_dropout(const struct watched *thread)
{
	for (struct task *task = tasks; task < tasks + task_count; task++) {
		struct wait like = task->found.wait;
		struct pace pace;

		like.object = like.kind == WAIT_SLEEP ? like.object : ANY_OBJECT;
		task->has_dropout |=
			!strcmp(task->thread, thread->name) &&
			!(thread->call.enter_ns && wait_covers(&like, &thread->call.wait)) &&
			survey_judge(&thread->survey, &like, 1, &pace);
	}
}

static void note_idler(const struct watched *thread)
{
	int64_t life_ns = thread->ended_ns - thread->born_ns;
	struct idler *idler = idlers;

	while (idler < idlers + idler_count && strcmp(idler->name, thread->name))
		idler++;
	if (idler == idlers + MOST_IDLERS)
		strcpy((--idler)->name, "others");
	else if (idler == idlers + idler_count)
		strcpy(idlers[idler_count++].name, thread->name);
	idler->threads++;
	idler->is_busy |= life_ns - thread->slept_ns > max64(life_ns / 2, LEAST_BUSY_NS);
}

static void retire(struct watched **link)
{
	struct watched *thread = *link;

	if (!thread->task && !thread->is_left_out && thread->survey.waits >= FEWEST_WAITS)
		judge_with_namesakes(thread, FEWEST_WAITS);
	else if (thread->task && thread->survey.waits >= SURVEY_WAITS)
		judge(thread, SURVEY_WAITS);
	if (!thread->task && thread->is_alive)
		note_dropout(thread);
	if (thread->task)
		leave_task(thread, thread->ended_ns, thread->is_alive);
	else if (!thread->is_left_out)
		note_idler(thread);
	if (!(*link = thread->next))
		after_youngest = link;
	survey_clear(&thread->survey);
	free(thread);
}

/* An older namesake that is slower must not lose its number, so its survey is waited for. */
static bool is_due(const struct watched *thread, int64_t time_ns)
{
	for (const struct watched *one = oldest; one != thread; one = one->next)
		if (!one->task && !one->ended_ns && !one->is_left_out &&
		    !strcmp(one->name, thread->name) &&
		    time_ns - one->survey.first_wait_ns <
			    min64(one->survey.waits, SURVEY_WAITS) * SURVEY_NS / 2)
			return false;
	return time_ns - thread->survey.first_wait_ns >= SURVEY_NS;
}

static void review(struct watched *thread, int64_t time_ns)
{
	const struct survey *survey = &thread->survey;
	int64_t age_ns = time_ns - survey->first_wait_ns;

	if (!thread->task && survey->count != thread->placed_at) {
		/* Again at each look, since it may yet set its own. */
		if (!thread->ended_ns && place(thread->member.tid, thread->name))
			thread->member.placement.priority = 0;
		read_placement(thread);
	}
	if (thread->task && survey->waits >= SURVEY_WAITS && age_ns >= MOVED_NS)
		judge(thread, SURVEY_WAITS);
	else if (!thread->task && survey->waits >= SURVEY_WAITS && is_due(thread, time_ns))
		judge_with_namesakes(thread, SURVEY_WAITS);
}

static bool may_yet_report(pid_t kernel_tid, int64_t time_ns)
{
	for (const struct watched *one = oldest; one; one = one->next) {
		const struct finder *finder = &one->finder;
		int64_t open_ns = finder->late.woke_ns ?: finder->open.woke_ns ?: one->call.enter_ns;

		if (one->member.kernel_tid == kernel_tid && !one->is_left_out)
			return !one->task || (open_ns && open_ns <= time_ns);
	}
	return false;
}

/* One that ends early waits for its namesakes, or it would take an older one's number. */
static bool is_over(const struct watched *thread, int64_t time_ns)
{
	return thread->ended_ns &&
	       (thread->task || thread->survey.waits < FEWEST_WAITS || is_due(thread, time_ns));
}

void members_review(int64_t time_ns)
{
	for (struct watched **link = &oldest; *link;) {
		if (is_over(*link, time_ns)) {
			retire(link);
		} else {
			review(*link, time_ns);
			link = &(*link)->next;
		}
	}
	chains_follow(may_yet_report);
}
