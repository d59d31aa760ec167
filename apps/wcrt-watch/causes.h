/*
 * What began a waking. A device's interrupt may reach the program through a softirq, an interrupt
 * thread and a worker, so each of those inherits the cause of whatever set it going.
 */
#pragma once

#include "feed.h"

enum source {
	BY_THREAD, /* of the program */
	BY_STRANGER,
	BY_INTERRUPT,
	BY_KERNEL, /* an interrupt or a worker whose start was not seen */
	SOURCES
};

struct cause {
	int64_t time_ns;
	pid_t tid; /* for BY_THREAD */
	int16_t irq;
	uint8_t source;
	bool is_bound; /* one softirq served it and later work alike */
};

/* `acted_ns` tells when a thread of the program entered the call that it is in; 0 for a stranger.
 */
int causes_listen(bool sees_everyone, int64_t (*acted_ns)(const struct event *));

struct cause cause_of(const struct event *event);
void causes_forget(void);

/* A clock's interrupt may begin before the timer that it goes on to fire is due. */
bool cause_may_be_clock(const struct cause *cause);

const char *irq_name(int irq);
