#include "survey.h"

#include <stdlib.h>

#include "stop.h"

#define MOST_CALLS 16384
#define MOST_CANDIDATES 64
#define MOST_SAMPLES 1024
#define FEW_OBJECTS 4
#define EXACT_NS (2 * US)

struct candidate {
	struct wait wait;
	int waits, objects, on_grid;
	int64_t waited_ns, longest_ns, due_ns, gap_ns;
};

struct candidates {
	struct candidate all[MOST_CANDIDATES];
	int count;
};

struct samples {
	int64_t values[MOST_SAMPLES];
	int count;
};

struct rehearsal {
	struct finder finder;
	struct samples gaps;
	int64_t due_ns;
	int by_timer, by_others;
};

static bool has_waited(const struct call *call)
{
	return (call->cause.time_ns || call->due_ns) && !call->wait.is_lock;
}

static struct candidate *find(struct candidates *candidates, const struct wait *wait)
{
	for (struct candidate *one = candidates->all; one < candidates->all + candidates->count;
	     one++)
		if (one->wait.syscall == wait->syscall && one->wait.object == wait->object &&
		    one->wait.request == wait->request)
			return one;
	return NULL;
}

static struct candidate *count_wait(struct candidates *candidates, struct wait wait,
				    const struct call *call)
{
	struct candidate *one = find(candidates, &wait);
	int64_t waited_ns = call->exit_ns - call->enter_ns;
	int64_t due_ns = call->due_ns ?: call->taken_inside_ns;

	if (!one && candidates->count == MOST_CANDIDATES)
		return NULL;
	if (!one)
		*(one = &candidates->all[candidates->count++]) = (struct candidate){ .wait = wait };
	one->waits++;
	one->waited_ns += waited_ns;
	one->longest_ns = max64(one->longest_ns, waited_ns);
	one->on_grid += due_ns && due_ns - one->due_ns == one->gap_ns;
	one->gap_ns = due_ns - one->due_ns;
	one->due_ns = due_ns;
	return one;
}

/* Some runtimes make a new futex or poll set for every wait, so each call also counts as a whole.
 */
static void tally(struct candidates *candidates, const struct survey *survey)
{
	candidates->count = 0;
	for (const struct call *call = survey->calls; call < survey->calls + survey->count;
	     call++) {
		struct wait any = call->wait;
		struct candidate *whole, *own;

		if (!has_waited(call))
			continue;
		any.object = ANY_OBJECT;
		whole = count_wait(candidates, any, call);
		own = count_wait(candidates, call->wait, call);
		if (whole && (!own || own->waits == 1))
			whole->objects++;
	}
}

/* Calls of a kind in which it never slept can only be part of a job. */
static void compact(struct survey *survey)
{
	static struct candidates candidates;
	int kept = 0;

	tally(&candidates, survey);
	for (const struct call *call = survey->calls; call < survey->calls + survey->count; call++)
		if (has_waited(call) || find(&candidates, &call->wait) || call->taken_before_ns ||
		    call->taken_inside_ns)
			survey->calls[kept++] = *call;
	survey->count = kept;
}

bool survey_add(struct survey *survey, const struct call *call)
{
	if (survey->count == survey->capacity) {
		survey->capacity = survey->capacity * 2 ?: 16;
		must((survey->calls =
			      reallocarray(survey->calls, survey->capacity, sizeof(*call))));
	}
	survey->calls[survey->count++] = *call;
	if (has_waited(call) && !survey->waits++)
		survey->first_wait_ns = call->exit_ns;
	if (survey->count < MOST_CALLS)
		return true;
	compact(survey);
	return survey->count < MOST_CALLS / 2;
}

void survey_forget_descriptor(struct survey *survey, int descriptor)
{
	for (int i = survey->count; i--;) {
		struct call *call = &survey->calls[i];

		if (!wait_has_descriptor(call->wait.kind) || call->wait.object != descriptor)
			continue;
		if (has_waited(call) || !call->wait.syscall)
			break;
		call->wait.syscall = NULL;
	}
}

void survey_replay(const struct survey *survey, struct finder *finder)
{
	for (int i = 0; i < survey->count; i++) {
		jobs_enter(finder, &survey->calls[i]);
		jobs_leave(finder, &survey->calls[i]);
	}
}

void survey_clear(struct survey *survey)
{
	free(survey->calls);
	*survey = (struct survey){ 0 };
}

static bool has_grid(const struct candidate *one)
{
	return one->on_grid > one->waits / 2;
}

/* Due times on an exact grid are no accident. Otherwise time decides, less one start-up or stall.
 */
static bool is_likelier(const struct candidate *a, const struct candidate *b)
{
	if (has_grid(a) != has_grid(b))
		return has_grid(a);
	return a->waited_ns - a->longest_ns > b->waited_ns - b->longest_ns;
}

static bool may_be_own(const struct candidate *one, const struct wait *wanted)
{
	if (one->wait.object == ANY_OBJECT && one->objects <= max64(FEW_OBJECTS, one->waits / 4))
		return false;
	return !wanted || wait_covers(wanted, &one->wait);
}

static void add_sample(struct samples *samples, int64_t value)
{
	if (samples->count < MOST_SAMPLES)
		samples->values[samples->count++] = value;
}

static int by_value(const void *a, const void *b)
{
	int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

	return (first > second) - (first < second);
}

static int64_t median(struct samples *samples)
{
	qsort(samples->values, samples->count, sizeof(*samples->values), by_value);
	return samples->count ? samples->values[(samples->count - 1) / 2] : 0;
}

static int outliers(struct samples *samples, int64_t tolerance)
{
	int64_t middle = median(samples);
	int count = 0;

	for (int i = 0; i < samples->count; i++)
		count += llabs(samples->values[i] - middle) > tolerance;
	return count;
}

static void rehearse(struct finder *finder, const struct job *job)
{
	struct rehearsal *rehearsal = (struct rehearsal *)finder;

	rehearsal->by_others += !job->by_timer && !job->is_queued;
	if (!job->by_timer)
		return;
	if (rehearsal->by_timer++)
		add_sample(&rehearsal->gaps, job->start_ns - rehearsal->due_ns);
	rehearsal->due_ns = job->start_ns;
}

/* A loop that keeps a schedule varies its sleeps to hold its due times. A plain one does not. */
static bool sleeps_for_fixed_time(const struct survey *survey, const struct wait *wait,
				  struct samples *gaps)
{
	static struct samples lengths;

	lengths.count = 0;
	for (const struct call *call = survey->calls; call < survey->calls + survey->count; call++)
		if (wait_covers(wait, &call->wait) && call->due_ns)
			add_sample(&lengths, call->due_ns - call->armed_ns);
	return wait->kind == WAIT_SLEEP &&
	       4 * outliers(&lengths, EXACT_NS) < outliers(gaps, EXACT_NS);
}

static void find_period(const struct survey *survey, struct pace *pace)
{
	static struct rehearsal rehearsal;
	struct samples *gaps = &rehearsal.gaps;
	int64_t period_ns;

	rehearsal = (struct rehearsal){ .finder = { *pace, rehearse, .seen_from_ns = 1 } };
	survey_replay(survey, &rehearsal.finder);
	period_ns = median(gaps);
	if (period_ns < US || rehearsal.by_others > rehearsal.by_timer / 8 + 1 ||
	    outliers(gaps, period_ns / 16) > gaps->count / 2)
		return;
	pace->period_ns =
		outliers(gaps, 0) > gaps->count / 2 ? (period_ns + US / 2) / US * US : period_ns;
	pace->never_skips =
		pace->wait.kind == WAIT_YIELD || sleeps_for_fixed_time(survey, &pace->wait, gaps);
}

bool survey_judge(const struct survey *survey, const struct wait *wanted, int least_waits,
		  struct pace *pace)
{
	static struct candidates candidates;
	const struct candidate *best = NULL;

	tally(&candidates, survey);
	for (const struct candidate *one = candidates.all; one < candidates.all + candidates.count;
	     one++)
		if (may_be_own(one, wanted) && (!best || is_likelier(one, best)))
			best = one;
	if (!best || best->waits < least_waits)
		return false;
	*pace = (struct pace){ .wait = best->wait };
	for (const struct candidate *one = candidates.all; one < candidates.all + candidates.count;
	     one++)
		if (!wanted && !has_grid(best) && may_be_own(one, NULL) &&
		    2 * one->waits >= best->waits && !wait_covers(&best->wait, &one->wait) &&
		    !wait_covers(&one->wait, &best->wait))
			pace->rival = one->wait;
	find_period(survey, pace);
	return true;
}
