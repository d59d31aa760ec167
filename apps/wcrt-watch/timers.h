/* The timers that the program's threads start, with their due times on CLOCK_MONOTONIC. */
#pragma once

#include "feed.h"

enum timer_use {
	TIMER_TIMEOUT, /* of the call that the thread is in */
	TIMER_REFILL,  /* SCHED_DEADLINE's next period */
	TIMER_TAKEN,   /* a timerfd's or a signal's had expired, and the thread started it again */
};

/* A timeout's due time is in the timer's own clock: timers_monotonic() converts it. */
int timers_listen(void (*tell)(const struct event *, enum timer_use, int64_t due_ns));

/* The clock is -1 where only the due time can tell it. */
int64_t timers_monotonic(const struct event *event, int64_t due_ns, int clock);

/* To be called before each read. */
void timers_set_clocks(void);
void timers_forget(void);

/* Whether the wall clock was set while the program's timers counted in it. */
bool timers_were_misled(void);
