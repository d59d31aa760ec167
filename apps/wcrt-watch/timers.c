#include "timers.h"

#include <stdlib.h>
#include <string.h>

#include "stop.h"
#include "symbols.h"

#define MOST_ARMED 256
#define LEAST_STEP_NS (50 * US)

enum { TIMER, FUNCTION, DUE };
enum { TIMER_OTHER = -1 };

struct armed {
	int64_t address, due_ns;
};

static struct armed armed[MOST_ARMED];
static int armed_count;
static int64_t offsets_ns[CLOCK_TAI + 1];
static bool is_wall_clock_used, was_misled;
static void (*tell_thread)(const struct event *, enum timer_use, int64_t);

static int use_by_name(uint64_t function)
{
	static const struct {
		const char *name;
		enum timer_use use;
	} uses[] = {
		{ "hrtimer_wakeup", TIMER_TIMEOUT }, { "dl_task_timer", TIMER_REFILL },
		{ "timerfd_tmrproc", TIMER_TAKEN },  { "posix_timer_fn", TIMER_TAKEN },
		{ "it_real_fn", TIMER_TAKEN },
	};
	const char *name = symbols_name(&function) ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		if (!strcmp(name, uses[i].name))
			return uses[i].use;
	return TIMER_OTHER;
}

/* The tick's timer, among others, is started under whichever thread runs. */
static int use_of(int64_t function)
{
	static struct {
		int64_t function;
		int use;
	} known[64];
	typeof(&known[0]) slot = &known[(uint64_t)function / 4 % 61];

	if (slot->function != function)
		*slot = (typeof(*slot)){ function, use_by_name(function) };
	return slot->use;
}

int64_t timers_monotonic(const struct event *event, int64_t due_ns, int clock)
{
	int64_t ahead_ns = due_ns - event->time_ns;

	if (clock < 0 || clock > CLOCK_TAI)
		clock = llabs(ahead_ns - offsets_ns[CLOCK_REALTIME]) < llabs(ahead_ns)
				? CLOCK_REALTIME
				: CLOCK_MONOTONIC;
	is_wall_clock_used |= (clock == CLOCK_REALTIME || clock == CLOCK_TAI);
	return due_ns - offsets_ns[clock];
}

static struct armed *find(int64_t address)
{
	for (struct armed *timer = armed; timer < armed + armed_count; timer++)
		if (timer->address == address)
			return timer;
	return NULL;
}

/* Those that expired longest ago make room. */
static struct armed *make_room(void)
{
	struct armed *oldest = armed;

	if (armed_count < MOST_ARMED)
		return &armed[armed_count++];
	for (struct armed *timer = armed; timer < armed + armed_count; timer++)
		if (timer->due_ns < oldest->due_ns)
			oldest = timer;
	return oldest;
}

static void start(const struct event *event)
{
	int use = event->context == IN_THREAD ? use_of(event_number(event, FUNCTION)) : TIMER_OTHER;
	int64_t due_ns = event_number(event, DUE), address = event_number(event, TIMER);
	struct armed *timer;

	if (use == TIMER_OTHER)
		return;
	if (use != TIMER_TAKEN) {
		tell_thread(event, use, due_ns);
		return;
	}
	if ((timer = find(address)) && timer->due_ns <= event->time_ns)
		tell_thread(event, TIMER_TAKEN, timer->due_ns);
	*(timer ?: make_room()) = (struct armed){ address, timers_monotonic(event, due_ns, -1) };
}

/* An expiry makes this event too, but not before its time. */
static void cancel(const struct event *event)
{
	struct armed *timer = find(event_number(event, TIMER));

	if (timer && event->time_ns < timer->due_ns - LEAST_STEP_NS)
		*timer = armed[--armed_count];
}

int timers_listen(void (*tell)(const struct event *, enum timer_use, int64_t))
{
	static struct tracepoint points[] = {
		{ "timer:hrtimer_start", start,
		  .fields = { "hrtimer", "function", "softexpires" } },
		{ "timer:hrtimer_cancel", cancel, .fields = { "hrtimer" } },
	};
	uint64_t last = UINT64_MAX;

	tell_thread = tell;
	if (!symbols_name(&last))
		return stop_because(
			"the kernel hides its functions' addresses, so its timers cannot be told apart (set kernel.kptr_restrict to 1)");
	return feed_add(OF_PROGRAM, &points[0]) ?: feed_add(OF_PROGRAM, &points[1]);
}

/* Reading two clocks takes time, and the true offset lies within that. */
static void set_offset(clockid_t clock)
{
	int64_t before_ns = now_ns(), other_ns = clock_ns(clock), after_ns = now_ns();
	int64_t known_ns = offsets_ns[clock];

	offsets_ns[clock] = min64(max64(known_ns, other_ns - after_ns), other_ns - before_ns);
	was_misled |= is_wall_clock_used && llabs(offsets_ns[clock] - known_ns) > LEAST_STEP_NS;
}

void timers_set_clocks(void)
{
	for (int tries = offsets_ns[CLOCK_REALTIME] ? 1 : 8; tries--;) {
		set_offset(CLOCK_REALTIME);
		set_offset(CLOCK_BOOTTIME);
		set_offset(CLOCK_TAI);
	}
}

void timers_forget(void)
{
	armed_count = 0;
}

bool timers_were_misled(void)
{
	return was_misled;
}
