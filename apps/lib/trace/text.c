#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <traceevent/kbuffer.h>
#include <unistd.h>

#include "format.h"
#include "stop.h"
#include "symbols.h"
#include "threads.h"
#include "tracefs.h"

enum { DEEPEST_CHAIN = 32 };

static struct tep_handle *formats;
static struct tep_event *switched, *woken, *chained;
static struct trace_seq sequence;
static FILE *output;
static int64_t lines;
static pid_t chain_of; /* the thread of the line just printed, if a chain may follow it; else -1 */

static char *name_function(void *unused, unsigned long long *address, char **module)
{
	uint64_t start = *address;
	const char *name = symbols_name(&start);

	(void)unused;
	*address = start;
	*module = NULL;
	return (char *)name;
}

/* No plugin is loaded: an old one has the wrong letters for a thread's states. */
static int load_formats(const struct instance *instance, int long_size)
{
	char *strings = tracefs_read("printk_formats");

	must((formats = tep_alloc()));
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(formats, long_size);
	tep_set_file_bigendian(formats, tep_is_local_bigendian(formats));
	tep_set_function_resolver(formats, name_function, NULL);
	tep_parse_printk_formats(formats, strings ?: "");
	free(strings);
	for (int i = 0; i < instance->event_count; i++)
		if (!format_load(formats, instance->events[i]))
			return stop_because("the format of %s cannot be read", instance->events[i]);
	switched = tep_find_event_by_name(formats, "sched", "sched_switch");
	woken = tep_find_event_by_name(formats, "sched", "sched_waking");
	chained = format_load(formats, "ftrace:kernel_stack");
	trace_seq_init(&sequence);
	return 0;
}

static const void *field(struct tep_event *event, const struct tep_record *record, const char *name)
{
	return (const char *)record->data + tep_find_field(event, name)->offset;
}

static pid_t learn_name(const struct tep_record *record, const char *tid_field, const char *name)
{
	pid_t tid = *(const int32_t *)field(switched, record, tid_field);
	struct thread *thread = thread_numbered(tid);

	memcpy(thread->name, field(switched, record, name), sizeof(thread->name) - 1);
	return tid;
}

static void learn_event(struct tep_record *record)
{
	if (!switched || ((struct event_header *)record->data)->type != switched->id)
		return;
	threads_see_switch(record->cpu, record->ts, learn_name(record, "prev_pid", "prev_comm"));
	learn_name(record, "next_pid", "next_comm");
}

static void learn_sample(const struct ring *ring, const struct sample *sample)
{
	if (ring->kind == RING_SWITCHES)
		threads_see_departure(ring->cpu, sample);
}

/* Threads name themselves, and may put a line end in a name. */
static void print_line(const struct thread *thread, int cpu, int64_t time_ns, const char *rest)
{
	char line[2048];

	snprintf(line, sizeof(line), "%16s %d/%d [%03d] %" PRId64 ".%09" PRId64 ": %s",
		 thread->name, thread->pid, thread->tid, cpu, time_ns / SECOND, time_ns % SECOND,
		 rest);
	for (char *at = line; *at; at++)
		if ((unsigned char)*at < ' ')
			*at = ' ';
	symbols_conceal(line);
	fprintf(output, "%s\n", line);
	lines++;
}

static void print_chain(const struct tep_record *record)
{
	const char *frame = field(chained, record, "caller");
	int size = tep_get_long_size(formats);
	int depth = min64(*(const int32_t *)field(chained, record, "size"), DEEPEST_CHAIN);

	for (; depth-- && frame + size <= (char *)record->data + record->size; frame += size) {
		/* A return address follows its call, which may be the last thing in a function. */
		uint64_t address = tep_read_number(formats, frame, size) - 1;
		const char *name = symbols_name(&address) ?: "[unknown]";

		if (strncmp(name, "trace_event_", 12) && !strstr(name, "traceiter_")) {
			fprintf(output, "\t0 %s\n", name);
			lines++;
		}
	}
}

static void add_context(const struct tep_event *event, int flags)
{
	if (event == woken)
		trace_seq_puts(&sequence, flags & FLAG_HARDIRQ	 ? " in=hardirq"
					  : flags & FLAG_SOFTIRQ ? " in=softirq"
								 : " in=thread");
	else if (flags & FLAG_HARDIRQ && strstr(event->name, "_exit"))
		trace_seq_puts(&sequence, flags & FLAG_RESCHED ? " resched=1" : " resched=0");
}

static void print_event(struct tep_record *record)
{
	const struct event_header *common = record->data;
	struct tep_event *event = tep_find_event(formats, common->type);

	if (event && event == chained && chain_of == common->tid)
		print_chain(record);
	chain_of = -1;
	if (!event || event == chained)
		return;
	chain_of = common->tid;
	trace_seq_reset(&sequence);
	trace_seq_printf(&sequence, "%s:%s: ", event->system, event->name);
	tep_print_event(formats, &sequence, record, "%s", TEP_PRINT_INFO);
	add_context(event, common->flags);
	trace_seq_terminate(&sequence);
	print_line(thread_numbered(common->tid), record->cpu, record->ts, sequence.buffer);
}

static void print_sample(const struct ring *ring, const struct sample *sample)
{
	struct thread thread = { .pid = sample->pid, .tid = sample->tid, .name = "?" };
	char rest[32];

	if (ring->kind == RING_SWITCHES)
		return;
	sprintf(rest, "%s:%s", ring_events[ring->kind], sample->mapped > 1 ? " present" : "");
	print_line(&thread, ring->cpu, sample->time_ns, rest);
}

struct visit {
	const struct range *times, *end;
	void (*event)(struct tep_record *);
	void (*sample)(const struct ring *, const struct sample *);
};

/* Moves on to the first of the times that is not over. */
static bool is_wanted(struct visit *visit, struct range when)
{
	while (visit->times < visit->end && visit->times->until_ns < when.from_ns)
		visit->times++;
	return visit->times < visit->end && overlap(*visit->times, when);
}

static void visit_page(struct visit visit, const struct rings *rings, const struct page *page)
{
	const struct ring *ring = &rings->all[page->ring];
	const struct sample *sample = page->data, *end = sample + getpagesize() / sizeof(*sample);
	struct tep_record record = { .cpu = ring->cpu };

	if (!page->number ||
	    !is_wanted(&(struct visit){ .times = visit.times, .end = visit.end }, page->holds))
		return;
	if (ring->kind != RING_FTRACE) {
		for (; sample < end && sample->header.size; sample++)
			if (sample->tid > 0 &&
			    is_wanted(&visit, (struct range){ sample->time_ns, sample->time_ns }))
				visit.sample(ring, sample);
		return;
	}
	kbuffer_load_subbuffer(rings->decoder, page->data);
	for (record.data = kbuffer_read_event(rings->decoder, &record.ts); record.data;
	     record.data = kbuffer_next_event(rings->decoder, &record.ts)) {
		record.size = kbuffer_event_size(rings->decoder);
		if (is_wanted(&visit, (struct range){ record.ts, record.ts }))
			visit.event(&record);
		else
			chain_of = -1;
	}
}

int64_t text_print(FILE *out, const struct instance *instance, const struct rings *rings,
		   const struct shelf *shelf, const struct range *times, int count)
{
	const struct visit passes[] = { { times, times + count, learn_event, learn_sample },
					{ times, times + count, print_event, print_sample } };

	if (load_formats(instance, rings->long_size))
		return -1;
	output = out;
	chain_of = -1;
	for (size_t pass = 0; pass < ARRAY_SIZE(passes); pass++)
		for (int i = 0; i < shelf->count; i++)
			visit_page(passes[pass], rings, &shelf->pages[i]);
	return lines;
}
