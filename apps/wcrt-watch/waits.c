#include "waits.h"

#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "stop.h"
#include "units.h"

#define CALL(name, kind) { #name, SYS_##name, WAIT_##kind }
#define MOST_NUMBERS 512
#define NO_PLAIN_WAKE "op != 129" /* FUTEX_WAKE_PRIVATE: its waking follows at once */
#define CONTENDED 2		  /* the value on which glibc's mutexes sleep */

static const struct syscall syscalls[] = {
	CALL(nanosleep, SLEEP),
	CALL(clock_nanosleep, SLEEP),
	CALL(sched_yield, YIELD),
	CALL(futex, FUTEX),
	CALL(ppoll, POLL),
	CALL(pselect6, POLL),
	CALL(epoll_pwait, EPOLL),
	CALL(read, READ),
	CALL(readv, READ),
	CALL(recvfrom, READ),
	CALL(recvmsg, READ),
	CALL(recvmmsg, READ),
	CALL(mq_timedreceive, READ),
	CALL(write, DESCRIPTOR),
	CALL(writev, DESCRIPTOR),
	CALL(sendto, DESCRIPTOR),
	CALL(sendmsg, DESCRIPTOR),
	CALL(mq_timedsend, DESCRIPTOR),
	CALL(ioctl, DESCRIPTOR),
	CALL(accept, DESCRIPTOR),
	CALL(accept4, DESCRIPTOR),
	CALL(io_uring_enter, DESCRIPTOR),
	CALL(rt_sigtimedwait, SIGNAL),
	CALL(rt_sigsuspend, SIGNAL),
	CALL(restart_syscall, RESTART),
	CALL(clone, CLONE),
	CALL(clone3, CLONE),
	CALL(close, CLOSE),
	CALL(exit, EXIT),
	CALL(exit_group, EXIT),
	CALL(flock, NONE),
	CALL(fcntl, NONE),
	CALL(connect, NONE),
	CALL(wait4, NONE),
	CALL(waitid, NONE),
	CALL(semop, NONE),
	CALL(semtimedop, NONE),
	CALL(msgrcv, NONE),
	CALL(msgsnd, NONE),
	CALL(io_getevents, NONE),
#ifdef SYS_epoll_pwait2
	CALL(epoll_pwait2, EPOLL),
#endif
#ifdef SYS_poll /* arm64 has none of these */
	CALL(poll, POLL),
	CALL(epoll_wait, EPOLL),
	CALL(pause, SIGNAL),
	CALL(vfork, CLONE),
#endif
#ifdef SYS_select
	CALL(select, POLL),
#endif
};

static const struct syscall *by_number[MOST_NUMBERS];
static void (*on_enter)(const struct event *, const struct wait *);
static void (*on_leave)(const struct event *, int64_t);

static const struct syscall *syscall_of(const struct event *event)
{
	uint64_t number = event_number(event, 0);

	return event->point->tag ?: number < MOST_NUMBERS ? by_number[number] : NULL;
}

static int64_t argument(const struct event *event, int index)
{
	return event_long_after(event, 0, index);
}

/* A condition variable sleeps on each half of one long word in turn. */
static void read_futex(struct wait *wait, const struct event *event)
{
	int operation = argument(event, 1) & FUTEX_CMD_MASK;

	wait->object = argument(event, 0) & ~INT64_C(7);
	wait->expected = argument(event, 2);
	wait->is_lock = operation == FUTEX_WAIT && wait->expected == CONTENDED;
	if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET &&
	    operation != FUTEX_WAIT_REQUEUE_PI)
		*wait = (struct wait){ .kind = WAIT_NONE };
}

/* The set that is polled stands for the place in the program. An empty one makes it a sleep. */
static void read_poll(struct wait *wait, const struct event *event)
{
	bool is_select = strstr(wait->syscall->name, "select");

	wait->object = argument(event, is_select);
	wait->expected = is_select ? 0 : argument(event, 1);
	if (!(int32_t)argument(event, !is_select)) {
		wait->kind = is_select || argument(event, 2) ? WAIT_SLEEP : WAIT_SIGNAL;
		wait->object = 0;
	}
}

static void enter(const struct event *event)
{
	struct wait wait = { .syscall = syscall_of(event), .clock = -1 };

	if (!wait.syscall)
		return;
	wait.kind = wait.syscall->kind;
	if (wait.syscall->number == SYS_clock_nanosleep) {
		wait.object = argument(event, 1) & TIMER_ABSTIME;
		if (wait.object || argument(event, 0) != CLOCK_REALTIME)
			wait.clock = argument(event, 0);
	} else if (wait.kind == WAIT_FUTEX) {
		read_futex(&wait, event);
	} else if (wait.kind == WAIT_POLL) {
		read_poll(&wait, event);
	} else if (wait_has_descriptor(wait.kind) || wait.kind == WAIT_CLOSE) {
		wait.object = (uint32_t)argument(event, 0);
		wait.request = wait.syscall->number == SYS_ioctl ? argument(event, 1) : 0;
	}
	on_enter(event, &wait);
}

static bool has_end(const struct syscall *syscall)
{
	return syscall && syscall->kind != WAIT_FUTEX && syscall->kind < WAIT_CLOSE;
}

static void leave(const struct event *event)
{
	if (has_end(syscall_of(event)))
		on_leave(event, argument(event, 0));
}

static int listen_by_name(const struct syscall *syscall, const char *edge,
			  void (*take)(const struct event *))
{
	struct tracepoint *point = malloc(sizeof(*point));
	char *name;

	must(point && asprintf(&name, "syscalls:sys_%s_%s", edge, syscall->name) > 0);
	*point = (struct tracepoint){ name, take, { "__syscall_nr" }, .tag = syscall };
	return feed_offers(name) ? feed_add(OF_PROGRAM, point) : 0;
}

/* The calls' own events cost every other call a fifth of what the raw ones do. */
int waits_listen(void (*entered)(const struct event *, const struct wait *),
		 void (*left)(const struct event *, int64_t))
{
	static struct tracepoint raw[] = {
		{ "raw_syscalls:sys_enter", enter, .fields = { "id" } },
		{ "raw_syscalls:sys_exit", leave, .fields = { "id" } },
	};
	bool has_names = feed_offers("syscalls:sys_enter_futex");

	on_enter = entered;
	on_leave = left;
	for (const struct syscall *one = syscalls; one < syscalls + ARRAY_SIZE(syscalls); one++) {
		by_number[one->number % MOST_NUMBERS] = one;
		if (has_names && (listen_by_name(one, "enter", enter) ||
				  (has_end(one) && listen_by_name(one, "exit", leave))))
			return -1;
	}
	if (has_names)
		return instance_filter(feed_instance(OF_PROGRAM), "syscalls:sys_enter_futex",
				       NO_PLAIN_WAKE);
	return feed_add(OF_PROGRAM, &raw[0]) ?: feed_add(OF_PROGRAM, &raw[1]);
}

bool wait_parse(struct wait *wait, const char *text)
{
	size_t length = strcspn(text, ":");
	const char *object = text[length] ? text + length + 1 : NULL;

	*wait = (struct wait){ .object = ANY_OBJECT };
	for (const struct syscall *one = syscalls; one < syscalls + ARRAY_SIZE(syscalls); one++)
		if (strlen(one->name) == length && !strncmp(one->name, text, length) &&
		    one->kind <= WAIT_SIGNAL)
			wait->syscall = one;
	if (!wait->syscall || !object)
		return wait->syscall;
	if (wait->syscall->number != SYS_clock_nanosleep)
		return wait_has_descriptor(wait->syscall->kind) &&
		       parse_count(object, &wait->object);
	wait->object = !strcmp(object, "absolute");
	return wait->object || !strcmp(object, "relative");
}

struct wait_label wait_token(const struct wait *wait)
{
	struct wait_label label;
	int length = sprintf(label.text, "%s", wait->syscall->name);

	if (wait->syscall->number == SYS_clock_nanosleep)
		strcat(label.text, wait->object ? ":absolute" : ":relative");
	else if (wait_has_descriptor(wait->kind) && wait->object != ANY_OBJECT)
		sprintf(label.text + length, ":%d", (int)wait->object);
	return label;
}

struct wait_label wait_words(const struct wait *wait)
{
	static const char *const meanings[WAIT_NONE] = {
		[WAIT_SLEEP] = "a sleep",
		[WAIT_YIELD] = "SCHED_DEADLINE's next period",
		[WAIT_FUTEX] = "a condition variable or semaphore",
		[WAIT_POLL] = "a poll",
		[WAIT_EPOLL] = "a poll",
		[WAIT_READ] = "a read",
		[WAIT_DESCRIPTOR] = "a descriptor",
		[WAIT_SIGNAL] = "a signal",
	};
	struct wait_label label;

	snprintf(label.text, sizeof(label.text), "%.40s (%.32s)", meanings[wait->kind],
		 wait_token(wait).text);
	return label;
}
