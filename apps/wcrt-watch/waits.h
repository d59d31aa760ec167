/* The system calls in which a thread can wait for its next job, or hand one over. */
#pragma once

#include "feed.h"

#define ANY_OBJECT INT64_C(-1)

enum wait_kind {
	WAIT_SLEEP,
	WAIT_YIELD, /* ends a job only under SCHED_DEADLINE */
	WAIT_FUTEX,
	WAIT_POLL,
	WAIT_EPOLL,
	WAIT_READ,
	WAIT_DESCRIPTOR, /* a write, an ioctl, an accept */
	WAIT_SIGNAL,
	WAIT_RESTART, /* the call before it goes on */
	WAIT_CLONE,
	/* Of the rest, and of a futex, only the start is recorded: each event costs the program
	   time. */
	WAIT_CLOSE,
	WAIT_EXIT,
	WAIT_NONE, /* a sleep in it must not pass for the futex wait before it */
};

struct syscall {
	const char *name;
	int number;
	enum wait_kind kind;
};

/* Two calls are the same wait if the first three members are equal. */
struct wait {
	const struct syscall *syscall;
	int64_t object;	   /* a descriptor, an address, or whether a sleep is absolute */
	uint32_t request;  /* an ioctl's */
	uint32_t expected; /* a futex's value, or how many descriptors a poll has */
	enum wait_kind kind;
	bool is_lock; /* or a join: never a thread's own wait */
	int8_t clock; /* that its timer counts in, or -1 */
};

static inline bool wait_has_descriptor(enum wait_kind kind)
{
	return kind >= WAIT_EPOLL && kind <= WAIT_DESCRIPTOR;
}

static inline bool wait_covers(const struct wait *wait, const struct wait *call)
{
	return wait->syscall == call->syscall &&
	       (wait->request == call->request || !wait->request) &&
	       (wait->object == call->object || (wait->object == ANY_OBJECT && !call->is_lock));
}

int waits_listen(void (*enter)(const struct event *, const struct wait *),
		 void (*leave)(const struct event *, int64_t result));

/* From "read", "read:3" or "epoll_pwait". False if no such call can be a wait. */
bool wait_parse(struct wait *wait, const char *text);

struct wait_label {
	char text[80];
};

/* As wait_parse() takes it. */
struct wait_label wait_token(const struct wait *wait);

/* That, after what it means. */
struct wait_label wait_words(const struct wait *wait);
