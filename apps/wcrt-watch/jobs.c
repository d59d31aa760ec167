#include "jobs.h"

static int64_t earliest(int64_t a_ns, int64_t b_ns)
{
	return a_ns && b_ns ? min64(a_ns, b_ns) : a_ns ?: b_ns;
}

static bool is_paced_by_timer_alone(const struct pace *pace)
{
	return pace->period_ns && (pace->wait.kind == WAIT_SLEEP || pace->wait.kind == WAIT_YIELD);
}

/* No job is released before the one ahead of it, so an earlier due time is no schedule's. */
static bool is_credible(const struct finder *finder, int64_t due_ns)
{
	return due_ns >=
	       max64(finder->last.by_timer ? finder->last.start_ns : 0, finder->seen_from_ns);
}

/* A program that is late for a relative sleep asks for none, and its true release is past. */
static int64_t due_time(const struct finder *finder, const struct call *call)
{
	bool is_empty = call->wait.kind == WAIT_SLEEP && !call->wait.object &&
			call->due_ns <= call->armed_ns;

	return is_credible(finder, call->due_ns) && !(is_empty && finder->pace.period_ns)
		       ? call->due_ns
		       : 0;
}

/* The queue was last seen empty just before the busy stretch began. */
static void begin_queued(struct finder *finder, const struct call *call)
{
	struct job *job = &finder->open;
	const struct job *last = &finder->last;

	job->is_queued = true;
	job->cause = last->cause;
	job->start_ns = last->start_ns;
	if (job->start_ns && is_paced_by_timer_alone(&finder->pace))
		job->start_ns = min64(job->start_ns + finder->pace.period_ns, call->enter_ns);
}

static void begin(struct finder *finder, const struct call *call)
{
	struct job *job = &finder->open;
	int64_t due_ns = due_time(finder, call);
	bool was_woken = call->cause.time_ns && (due_ns ? !cause_may_be_clock(&call->cause)
							: !call->due_ns || !finder->pace.period_ns);

	*job = (struct job){ .woke_ns = call->exit_ns, .cause = call->cause };
	finder->taken_ns = call->taken_inside_ns;
	finder->read_from = ANY_OBJECT;
	job->start_ns = earliest(was_woken ? call->cause.time_ns : 0, due_ns);
	job->by_timer = due_ns && due_ns == job->start_ns;
	job->is_queued =
		!job->by_timer && call->cause.is_bound && !cause_may_be_clock(&call->cause);
	if (!job->start_ns)
		begin_queued(finder, call);
	/* A futex has no queue of its own. And a stray signal may have begun no job at all. */
	job->by_stray_signal = call->was_interrupted && call->wait.kind != WAIT_SIGNAL;
	job->may_hold_several =
		(call->wait.kind == WAIT_FUTEX && !finder->pace.period_ns) || job->by_stray_signal;
}

/* A timerfd or a timer's signal tells its due time only when the thread starts it again. */
static void release_by_timer(struct finder *finder, struct job *job)
{
	int64_t due_ns = finder->taken_ns;
	bool is_by_other = !job->is_queued && job->cause.source <= BY_STRANGER;

	if (!is_credible(finder, due_ns) || due_ns > job->woke_ns || job->by_timer || is_by_other ||
	    is_paced_by_timer_alone(&finder->pace))
		return;
	if (job->is_queued ? finder->pace.period_ns : cause_may_be_clock(&job->cause))
		job->start_ns = 0;
	if (job->start_ns && job->start_ns < due_ns)
		return;
	job->start_ns = due_ns;
	job->by_timer = true;
	job->is_queued = false;
}

/* A program that is late may leave out its wait, and then the next due time is over a period on. */
static void settle_late(struct finder *finder, const struct job *next)
{
	struct job *late = &finder->late;
	int64_t period_ns = finder->pace.period_ns;

	if (!late->woke_ns)
		return;
	late->may_hold_several |=
		!next || next->start_ns - late->start_ns > period_ns + period_ns / 16;
	finder->emit(finder, late);
	late->woke_ns = 0;
}

static void check_period(struct finder *finder, const struct job *job)
{
	const struct job *last = &finder->last;
	int64_t period_ns = finder->pace.period_ns, rest_ns = job->start_ns - last->end_ns;
	bool is_far = rest_ns > period_ns + period_ns / 4;

	if (!period_ns || !job->by_timer || !last->end_ns)
		return;
	finder->misfits.off_period +=
		is_far || (last->by_timer && job->start_ns - last->start_ns < period_ns / 2);
	if (is_far)
		finder->misfits.longest_rest_ns = max64(finder->misfits.longest_rest_ns, rest_ns);
}

static void end(struct finder *finder, int64_t time_ns)
{
	const struct pace *pace = &finder->pace;
	struct job *job = &finder->open;

	job->end_ns = time_ns;
	release_by_timer(finder, job);
	if (!job->start_ns) {
		finder->unmeasured++;
	} else {
		settle_late(finder, job);
		check_period(finder, job);
		finder->last = *job;
		if (pace->period_ns && !pace->never_skips &&
		    time_ns - job->start_ns > pace->period_ns)
			finder->late = *job;
		else
			finder->emit(finder, job);
	}
	job->woke_ns = 0;
}

void jobs_enter(struct finder *finder, const struct call *call)
{
	finder->taken_ns = earliest(finder->taken_ns, call->taken_before_ns);
	if (finder->open.woke_ns && wait_covers(&finder->pace.wait, &call->wait))
		end(finder, call->enter_ns);
}

/* After a poll, a thread may go on reading one descriptor for as long as it has data. */
static void note_read(struct finder *finder, const struct call *call)
{
	enum wait_kind own = finder->pace.wait.kind;

	if (!call->got_data || !finder->open.woke_ns || finder->pace.period_ns ||
	    (own != WAIT_POLL && own != WAIT_EPOLL))
		return;
	/* One function may poll whichever descriptor it is given, from the same place. */
	if (own == WAIT_POLL && finder->pace.wait.expected == 1 &&
	    finder->read_from == ANY_OBJECT) {
		finder->misfits.polls_others |=
			finder->polled && finder->polled != call->wait.object + 1;
		finder->polled = call->wait.object + 1;
	}
	finder->open.may_hold_several |= finder->read_from == call->wait.object;
	finder->read_from = call->wait.object;
}

void jobs_leave(struct finder *finder, const struct call *call)
{
	if (wait_covers(&finder->pace.wait, &call->wait)) {
		begin(finder, call);
		return;
	}
	finder->taken_ns = earliest(finder->taken_ns, call->taken_inside_ns);
	note_read(finder, call);
}

const struct job *jobs_stop(struct finder *finder, int64_t time_ns)
{
	static struct job unended;

	unended = finder->open;
	unended.end_ns = time_ns;
	if (unended.woke_ns)
		release_by_timer(finder, &unended);
	settle_late(finder, unended.woke_ns && unended.start_ns ? &unended : NULL);
	finder->open = finder->last = (struct job){ 0 };
	return unended.woke_ns && unended.start_ns ? &unended : NULL;
}
