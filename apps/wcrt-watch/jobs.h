/*
 * One thread's calls, made into jobs. A job is released by what ends the thread's own wait, and
 * ends when the thread is back at that wait. docs/watch.md has the rules.
 */
#pragma once

#include "causes.h"
#include "waits.h"

/* Each time is 0 where there was no such thing. */
struct call {
	struct wait wait;
	int64_t enter_ns, exit_ns;
	int64_t armed_ns, due_ns; /* of its timeout, if that was reached */
	int64_t taken_before_ns;  /* the earliest expiry that the thread took since its last call */
	int64_t taken_inside_ns;
	struct cause cause; /* of the waking from its last interruptible sleep */
	bool was_interrupted, got_data;
};

struct job {
	int64_t start_ns, woke_ns, end_ns;
	struct cause cause;
	pid_t tid, kernel_tid;
	bool by_timer, by_stray_signal;
	bool is_queued;	       /* its start is only a bound */
	bool may_hold_several; /* the first of them may have ended sooner */
};

struct pace {
	struct wait wait;
	struct wait rival; /* if it has a system call: one that may as well be its own */
	int64_t period_ns; /* 0 if it is event-driven */
	bool never_skips;  /* it waits after every job, however late */
};

/* Signs that the wait or the period is not what it was taken for. */
struct misfits {
	int64_t off_period, longest_rest_ns;
	bool polls_others;
};

struct finder {
	struct pace pace;
	void (*emit)(struct finder *, const struct job *);
	int64_t seen_from_ns;
	struct job open; /* if its woke_ns is set */
	struct job late; /* waits for the next release to show whether it was one job */
	struct job last;
	int64_t taken_ns, read_from;
	int64_t polled; /* one more than the descriptor that is read after its poll */
	struct misfits misfits;
	int64_t unmeasured; /* jobs that were queued before it first waited */
};

void jobs_enter(struct finder *finder, const struct call *call);
void jobs_leave(struct finder *finder, const struct call *call);

/* No more calls will follow. Returns the job that never ended, if any, with its end at that time.
 */
const struct job *jobs_stop(struct finder *finder, int64_t time_ns);

/* What a job is known to have taken at least. */
static inline int64_t job_floor_ns(const struct job *job)
{
	if (job->is_queued)
		return job->may_hold_several ? 0 : job->end_ns - job->woke_ns;
	return (job->may_hold_several ? job->woke_ns : job->end_ns) - job->start_ns;
}
