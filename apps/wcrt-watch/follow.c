#include "follow.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "family.h"
#include "members.h"
#include "stop.h"
#include "timers.h"

#define BUCKETS 1024
#define ASLEEP 0xff	  /* in sched_switch's state; what lies above means preempted */
#define INTERRUPTIBLE 1	  /* any other sleep is on a lock or a disk */
#define FIRST_RESTART 512 /* the kernel's ERESTARTSYS */
#define LAST_RESTART 516
#define RETURNING_NS (50 * US) /* from a switch to a thread, until it is out of its call */

struct followed {
	struct watched watched; /* first, since it is freed by that */
	struct followed *next_in_bucket;
	pid_t child; /* whose id its clone() is about to return */
	struct wait previous;
	struct cause early; /* a waking from another CPU can come before the switch */
	int64_t asleep_ns, taken_ns;
	bool awaits_waking, has_slept, is_deadline;
};

static struct followed *buckets[BUCKETS];
static int64_t start_ns, latest_ns;
static bool has_own_ids;

static struct followed **link_to(pid_t kernel_tid)
{
	struct followed **link = &buckets[(unsigned)kernel_tid % BUCKETS];

	while (*link && (*link)->watched.member.kernel_tid != kernel_tid)
		link = &(*link)->next_in_bucket;
	return link;
}

static struct followed *find(pid_t kernel_tid)
{
	return *link_to(kernel_tid);
}

/* Names go to a terminal, and a # is ours to add. */
static void set_name(struct followed *thread, const char *name)
{
	char *own = thread->watched.name;

	for (const char *end = own + sizeof(thread->watched.name) - 1; own < end && *name; name++)
		*own++ = (unsigned char)*name < ' ' || *name == 0x7f || *name == '#' ? '?' : *name;
	if (own == thread->watched.name)
		*own++ = '?';
	*own = '\0';
}

static struct followed *add(pid_t kernel_tid, pid_t tid, const char *name, int64_t time_ns)
{
	struct followed *thread = calloc(1, sizeof(*thread));

	must(thread);
	thread->watched.member = (struct member){ .tid = tid, .kernel_tid = kernel_tid };
	thread->watched.born_ns = time_ns;
	thread->watched.finder.seen_from_ns = start_ns;
	set_name(thread, name);
	members_add(&thread->watched);
	return *link_to(kernel_tid) = thread;
}

static void wake(struct followed *thread, int64_t time_ns)
{
	if (thread->asleep_ns)
		thread->watched.slept_ns += time_ns - thread->asleep_ns;
	thread->asleep_ns = 0;
}

static void close_call(struct followed *thread, int64_t time_ns)
{
	struct call *call = &thread->watched.call;

	call->exit_ns = time_ns;
	/* The fair server has a deadline timer too. */
	if (call->due_ns > time_ns || (call->wait.kind == WAIT_YIELD && !thread->is_deadline))
		call->due_ns = 0;
	members_leave(&thread->watched);
}

static bool is_in_call(const struct followed *thread)
{
	return thread->watched.call.enter_ns && !thread->watched.call.exit_ns;
}

/* A futex wait ends when its thread has the CPU again; or, if it never slept, at once. */
static void close_futex(struct followed *thread)
{
	const struct call *call = &thread->watched.call;

	if (call->enter_ns && call->wait.kind == WAIT_FUTEX)
		close_call(thread, call->exit_ns ?: max64(call->enter_ns, call->armed_ns));
}

/* One that was due or woken, and has not yet run, has a job under way. */
static void end(struct followed *thread, int64_t time_ns, bool is_alive)
{
	const struct call *call = &thread->watched.call;

	if (call->enter_ns && call->exit_ns)
		close_futex(thread);
	else if (is_alive && call->enter_ns &&
		 (call->cause.time_ns || (call->due_ns && call->due_ns < time_ns)))
		close_call(thread, time_ns);
	wake(thread, time_ns);
	*link_to(thread->watched.member.kernel_tid) = thread->next_in_bucket;
	members_end(&thread->watched, time_ns, is_alive);
}

static void enter(const struct event *event, const struct wait *wait)
{
	struct followed *thread =
		find(event->tid) ?: add(event->tid, event->tid, "", event->time_ns);

	latest_ns = event->time_ns;
	close_futex(thread);
	if (wait->kind == WAIT_EXIT) {
		end(thread, event->time_ns, false);
		return;
	}
	if (wait->kind == WAIT_CLOSE)
		survey_forget_descriptor(&thread->watched.survey, wait->object);
	if (wait->kind >= WAIT_CLOSE)
		return;
	if (wait->kind != WAIT_RESTART)
		thread->previous = *wait;
	/* pthread_join() sleeps on the other thread's id. */
	thread->previous.is_lock |= wait->kind == WAIT_FUTEX && find(wait->expected);
	thread->watched.call = (struct call){ thread->previous, event->time_ns,
					      .taken_before_ns = thread->taken_ns };
	thread->taken_ns = thread->early.time_ns = 0;
	thread->awaits_waking = thread->has_slept = false;
	members_enter(&thread->watched);
}

static void leave(const struct event *event, int64_t result)
{
	struct followed *thread = find(event->tid), *child;
	struct call *call = thread ? &thread->watched.call : NULL;

	if (!call || !call->enter_ns)
		return;
	if (call->wait.kind == WAIT_CLONE && result > 0 && has_own_ids &&
	    (child = find(thread->child)))
		child->watched.member.tid = result;
	call->was_interrupted =
		result == -EINTR || (-result >= FIRST_RESTART && -result <= LAST_RESTART);
	call->got_data = call->wait.kind == WAIT_READ && result > 0;
	if (call->wait.kind > WAIT_SIGNAL || !call->wait.syscall) {
		thread->taken_ns = call->taken_before_ns;
		call->enter_ns = 0;
	} else {
		close_call(thread, event->time_ns);
	}
}

static void see_timer(const struct event *event, enum timer_use use, int64_t due_ns)
{
	struct followed *thread = find(event->tid);
	struct call *call = thread ? &thread->watched.call : NULL;

	if (!call)
		return;
	if (call->exit_ns || use == TIMER_TAKEN)
		close_futex(thread);
	if (use == TIMER_TAKEN) {
		int64_t *taken_ns = call->enter_ns ? &call->taken_inside_ns : &thread->taken_ns;

		*taken_ns = min64(*taken_ns ?: due_ns, due_ns);
	} else if (use == TIMER_TIMEOUT || call->wait.kind == WAIT_YIELD) {
		call->armed_ns = event->time_ns;
		call->due_ns = timers_monotonic(event, due_ns, call->wait.clock);
	}
}

enum { PREVIOUS_NAME, PREVIOUS_TID, PREVIOUS_STATE, NEXT_TID, NEXT_PRIORITY };

static void see_switch(const struct event *event)
{
	struct followed *previous = find(event_number(event, PREVIOUS_TID));
	struct followed *next = find(event_number(event, NEXT_TID));
	int64_t state = event_number(event, PREVIOUS_STATE) & ASLEEP;
	struct call *call;

	if (previous && !previous->watched.task)
		set_name(previous, event_text(event, PREVIOUS_NAME));
	if (previous && state) {
		previous->asleep_ns = event->time_ns;
		previous->awaits_waking = state == INTERRUPTIBLE;
		previous->has_slept |= previous->awaits_waking;
	}
	if (!next)
		return;
	call = &next->watched.call;
	if (is_in_call(next) && next->awaits_waking && next->early.time_ns)
		call->cause = next->early;
	if (is_in_call(next) && call->wait.kind == WAIT_FUTEX && call->cause.time_ns)
		call->exit_ns = event->time_ns;
	next->awaits_waking = false;
	next->is_deadline = event_number(event, NEXT_PRIORITY) < 0;
	wake(next, event->time_ns);
}

static void see_waking(const struct event *event)
{
	struct followed *thread = find(event_number(event, 0));

	if (!thread)
		return;
	if (is_in_call(thread))
		*(thread->awaits_waking ? &thread->watched.call.cause : &thread->early) =
			cause_of(event);
	thread->awaits_waking = false;
	wake(thread, event->time_ns);
}

static int64_t acted_ns(const struct event *event)
{
	const struct followed *thread = find(event->tid);
	const struct call *call = thread ? &thread->watched.call : NULL;

	if (!call)
		return 0;
	return call->enter_ns && call->wait.kind != WAIT_FUTEX && !thread->has_slept
		       ? call->enter_ns
		       : event->time_ns;
}

static void see_birth(const struct event *event)
{
	struct followed *parent = find(event->tid);
	pid_t tid = event_number(event, 0);

	if (!find(tid))
		add(tid, tid, event_text(event, 1), event->time_ns);
	if (parent)
		parent->child = tid;
}

static void see_death(const struct event *event)
{
	struct followed *thread = find(event->tid);

	if (thread)
		end(thread, event->time_ns, false);
}

/* A process's other threads get SIGKILL as it exits, long before its memory has been freed. */
static void see_signal(const struct event *event)
{
	struct followed *thread = find(event->tid);

	if (thread && event->time_ns - thread->watched.call.exit_ns < RETURNING_NS)
		thread->watched.call.was_interrupted = true;
	if (event_number(event, 0) == SIGKILL)
		see_death(event);
}

/* Another program is another thread, under the same id. */
static void see_exec(const struct event *event)
{
	struct followed *thread = find(event->tid);
	pid_t tid = thread ? thread->watched.member.tid : event->tid;
	const char *path = event_string(event, 0);

	if (thread) {
		thread->watched.is_left_out |= thread->watched.survey.waits < FEWEST_WAITS;
		end(thread, event->time_ns, false);
	}
	add(event->tid, tid, basename(path), event->time_ns);
}

static void lose_track(void)
{
	timers_forget();
	causes_forget();
	for (int i = 0; i < BUCKETS; i++) {
		for (struct followed *thread = buckets[i]; thread;
		     thread = thread->next_in_bucket) {
			thread->taken_ns = 0;
			members_interrupt(&thread->watched, latest_ns);
		}
	}
}

int follow_start(pid_t pid, int64_t kb_per_cpu, bool sees_interrupts)
{
	static struct tracepoint points[] = {
		{ "sched:sched_switch", see_switch,
		  .fields = { "prev_comm", "prev_pid", "prev_state", "next_pid", "next_prio" } },
		{ "sched:sched_waking", see_waking, .fields = { "pid" } },
		{ "task:task_newtask", see_birth, .fields = { "pid", "comm" } },
		{ "sched:sched_process_exit", see_death, .fields = { NULL } },
		{ "signal:signal_deliver", see_signal, .fields = { "sig" } },
		{ "sched:sched_process_exec", see_exec, .fields = { "filename" } },
	};
	static struct family family;

	has_own_ids = in_pid_namespace();
	if (feed_open(kb_per_cpu, sees_interrupts, lose_track) ||
	    family_confine(&family, feed_instance(OF_PROGRAM), pid) || timers_listen(see_timer) ||
	    waits_listen(enter, leave) || causes_listen(sees_interrupts, acted_ns))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(points); i++)
		if (feed_add(OF_PROGRAM, &points[i]))
			return -1;
	start_ns = now_ns();
	for (int i = 0; i < family.count; i++) {
		struct followed *thread =
			add(family.kernel_tids[i], family.tids[i], family.names[i], start_ns);

		thread->asleep_ns = family.is_running[i] ? 0 : start_ns;
	}
	return 0;
}

void follow_until(int64_t time_ns)
{
	timers_set_clocks();
	feed_read(time_ns);
	members_review(time_ns);
}

void follow_stop(void)
{
	int64_t stop_ns = now_ns();

	feed_switch(false);
	follow_until(stop_ns);
	for (int i = 0; i < BUCKETS; i++)
		while (buckets[i])
			end(buckets[i], stop_ns, true);
	members_review(INT64_MAX);
}
