#include "causes.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "files.h"
#include "stop.h"

#define MOST_IRQS 1024
#define VECTORS 16
#define SLOT_BITS 10

struct cpu {
	struct cause handler, softirq, raised[VECTORS]; /* each with a time of 0 if there is none */
	int vector;
};

/* These forget one entry for another that has the same slot. */
struct work {
	int64_t address;
	struct cause cause;
};

struct stranger {
	pid_t tid;
	int irq; /* that it serves, or -1 */
	bool is_kernels;
	struct cause work;
};

static struct cpu *cpus;
static struct work works[1 << SLOT_BITS];
static struct stranger strangers[1 << SLOT_BITS];
static int64_t irq_times_ns[MOST_IRQS];
static char irq_names[MOST_IRQS][24];
static bool is_clock[MOST_IRQS];
static int64_t (*thread_acted_ns)(const struct event *);

static size_t slot(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
}

static struct stranger *stranger(pid_t tid)
{
	struct stranger *found = &strangers[slot(tid)];
	char path[32], name[32] = "";

	if (found->tid == tid)
		return found;
	*found = (struct stranger){ .tid = tid, .irq = -1 };
	sprintf(path, "/proc/%d/comm", tid);
	if (!in_pid_namespace())
		read_text(path, name, sizeof(name));
	if (sscanf(name, "irq/%d-", &found->irq) == 1 && found->irq >= MOST_IRQS)
		found->irq = -1;
	found->is_kernels = !strncmp(name, "irq/", 4) || !strncmp(name, "kworker/", 8) ||
			    !strncmp(name, "napi/", 5);
	return found;
}

static struct cause by_interrupt(int irq)
{
	return (struct cause){ irq_times_ns[irq], .irq = irq, .source = BY_INTERRUPT };
}

struct cause cause_of(const struct event *event)
{
	const struct cause unseen = { event->time_ns, .source = BY_KERNEL };
	const struct cpu *cpu = &cpus[event->cpu];
	const struct stranger *other;
	int64_t acted_ns;

	if (event->context == IN_HARDIRQ)
		return cpu->handler.time_ns ? cpu->handler : unseen;
	if (event->context == IN_SOFTIRQ)
		return cpu->softirq.time_ns ? cpu->softirq : unseen;
	if ((acted_ns = thread_acted_ns(event)))
		return (struct cause){ acted_ns, event->tid, .source = BY_THREAD };
	other = stranger(event->tid);
	if (other->irq >= 0 && irq_times_ns[other->irq])
		return by_interrupt(other->irq);
	if (other->work.time_ns)
		return other->work;
	return other->is_kernels ? unseen : (struct cause){ event->time_ns, .source = BY_STRANGER };
}

static void begin_handler(const struct event *event)
{
	uint64_t irq = event_number(event, 0);

	if (irq >= MOST_IRQS)
		return;
	irq_times_ns[irq] = event->time_ns;
	cpus[event->cpu].handler = by_interrupt(irq);
	if (*irq_names[irq])
		return;
	snprintf(irq_names[irq], sizeof(*irq_names), "%s", event_string(event, 1));
	is_clock[irq] = strstr(irq_names[irq], "timer");
}

static void end_handler(const struct event *event)
{
	cpus[event->cpu].handler.time_ns = 0;
}

static void raise_softirq(const struct event *event)
{
	struct cpu *cpu = &cpus[event->cpu];
	int vector = event_number(event, 0) & (VECTORS - 1);
	struct cause cause = cause_of(event), *raised = &cpu->raised[vector];

	if (!raised->time_ns)
		*raised = cause;
	raised->is_bound |= raised->time_ns != cause.time_ns ||
			    (event->context == IN_SOFTIRQ && vector == cpu->vector);
}

static void begin_softirq(const struct event *event)
{
	struct cpu *cpu = &cpus[event->cpu];

	cpu->vector = event_number(event, 0) & (VECTORS - 1);
	cpu->softirq = cpu->raised[cpu->vector];
	cpu->raised[cpu->vector].time_ns = 0;
}

static void queue_work(const struct event *event)
{
	int64_t address = event_number(event, 0);

	works[slot(address)] = (struct work){ address, cause_of(event) };
}

static void begin_work(const struct event *event)
{
	int64_t address = event_number(event, 0);
	const struct work *work = &works[slot(address)];

	stranger(event->tid)->work = work->address == address ? work->cause : (struct cause){ 0 };
}

int causes_listen(bool sees_everyone, int64_t (*acted_ns)(const struct event *))
{
	static struct tracepoint points[] = {
		{ "irq:irq_handler_entry", begin_handler, .fields = { "irq", "name" } },
		{ "irq:irq_handler_exit", end_handler, .fields = { NULL } },
		{ "irq:softirq_raise", raise_softirq, .fields = { "vec" } },
		{ "irq:softirq_entry", begin_softirq, .fields = { "vec" } },
		{ "workqueue:workqueue_queue_work", queue_work, .fields = { "work" } },
		{ "workqueue:workqueue_execute_start", begin_work, .fields = { "work" } },
	};

	thread_acted_ns = acted_ns;
	if (!(cpus = allocate(get_nprocs_conf() * sizeof(*cpus))))
		return -1;
	for (size_t i = 0; sees_everyone && i < ARRAY_SIZE(points); i++)
		if (feed_add(OF_EVERYONE, &points[i]))
			return -1;
	return 0;
}

void causes_forget(void)
{
	memset(cpus, 0, get_nprocs_conf() * sizeof(*cpus));
	memset(works, 0, sizeof(works));
	memset(irq_times_ns, 0, sizeof(irq_times_ns));
	memset(strangers, 0, sizeof(strangers));
}

bool cause_may_be_clock(const struct cause *cause)
{
	return cause->source == BY_KERNEL ||
	       (cause->source == BY_INTERRUPT && is_clock[cause->irq]);
}

const char *irq_name(int irq)
{
	return irq_names[irq];
}
