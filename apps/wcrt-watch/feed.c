#include "feed.h"

#include <stdlib.h>
#include <string.h>
#include <traceevent/kbuffer.h>
#include <unistd.h>

#include "format.h"
#include "rings.h"
#include "stop.h"
#include "tracefs.h"

/* A ring's oldest event that has not been handed out. */
struct cursor {
	struct rings rings; /* for a decoder of its own */
	struct ring *ring;
	void *page;
	const struct event_header *next;
	unsigned long long time_ns;
	bool follows_loss;
};

static struct instance instances[AUDIENCES];
static struct rings rings[AUDIENCES];
static int instance_count, cursor_count;
static struct cursor *cursors;
static const struct tracepoint *by_id[UINT16_MAX + 1];
static struct tep_handle *formats;
static void (*on_loss)(void);

static int add_cursors(const struct rings *all)
{
	must((cursors = reallocarray(cursors, cursor_count + all->count, sizeof(*cursors))));
	for (int i = 0; i < all->count; i++) {
		struct cursor *cursor = &cursors[cursor_count++];

		*cursor = (struct cursor){ .ring = &all->all[i], .page = allocate(getpagesize()) };
		cursor->rings.decoder = rings_make_decoder(all);
		if (!cursor->page)
			return -1;
	}
	return 0;
}

int feed_open(int64_t kb_per_cpu, bool sees_everyone, void (*lose)(void))
{
	static char names[AUDIENCES][32];

	on_loss = lose;
	must((formats = tep_alloc()));
	tep_set_loglevel(TEP_LOG_NONE);
	for (int i = 0; i <= (sees_everyone ? OF_EVERYONE : OF_PROGRAM); i++) {
		sprintf(names[i], i == OF_EVERYONE ? "wcrt_%d_all" : "wcrt_%d", getpid());
		instances[instance_count++] =
			(struct instance){ .name = names[i],
					   .size_setting = "--buffer",
					   .way_out = "time the program with wcrt.h instead" };
		if (instance_make(&instances[i], kb_per_cpu) ||
		    rings_open_ftrace(&rings[i], names[i]) || add_cursors(&rings[i]))
			return -1;
	}
	/* Newer kernels would copy what the program writes into each event. */
	tracefs_tell("0", "instances/%s/syscall_user_buf_size", names[OF_PROGRAM]);
	return 0;
}

struct instance *feed_instance(enum audience audience)
{
	return &instances[audience];
}

bool feed_offers(const char *name)
{
	return tracefs_has("events/%s/id", tracefs_event_folder(name));
}

int feed_add(enum audience audience, struct tracepoint *point)
{
	struct tep_event *format = format_load(formats, point->name);

	if (!format)
		return stop_because("this kernel has no event %s (it needs CONFIG_FTRACE)",
				    point->name);
	for (int i = 0; i < MOST_FIELDS && point->fields[i]; i++) {
		const struct tep_format_field *field = tep_find_field(format, point->fields[i]);

		if (!field)
			return stop_because("this kernel's %s has no %s (use Linux 5.10 or later)",
					    point->name, point->fields[i]);
		point->places[i].offset = field->offset;
		point->places[i].size = field->size;
	}
	by_id[(uint16_t)format->id] = point;
	return instance_record(&instances[audience], point->name);
}

void feed_switch(bool on)
{
	for (int i = instance_count; i--;)
		instance_switch(&instances[i], on);
}

static void turn_page(struct cursor *cursor)
{
	enum reading reading;
	int64_t from_ns;

	while (!cursor->next &&
	       (reading = ring_read(&cursor->rings, cursor->ring, cursor->page, &from_ns))) {
		cursor->follows_loss |= reading == READ_AFTER_LOSS;
		cursor->next = kbuffer_read_event(cursor->rings.decoder, &cursor->time_ns);
	}
}

static void hand_out(struct cursor *cursor)
{
	const struct event_header *header = cursor->next;
	const struct event event = {
		.time_ns = cursor->time_ns,
		.cpu = cursor->ring->cpu,
		.tid = header->tid,
		.context = header->flags & FLAG_HARDIRQ	  ? IN_HARDIRQ
			   : header->flags & FLAG_SOFTIRQ ? IN_SOFTIRQ
							  : IN_THREAD,
		.data = (const char *)header,
		.point = by_id[header->type],
	};

	if (event.point)
		event.point->take(&event);
	cursor->next = kbuffer_next_event(cursor->rings.decoder, &cursor->time_ns);
	if (!cursor->next)
		turn_page(cursor);
}

/* A ring's gap lies somewhere before its next event, so until then nothing can be trusted. */
static void skip_gaps(void)
{
	unsigned long long whole_from_ns = 0;

	for (struct cursor *cursor = cursors; cursor < cursors + cursor_count; cursor++) {
		if (cursor->follows_loss && cursor->next && cursor->time_ns > whole_from_ns)
			whole_from_ns = cursor->time_ns;
		cursor->follows_loss &= !cursor->next;
	}
	for (struct cursor *cursor = cursors; cursor < cursors + cursor_count; cursor++) {
		while (cursor->next && cursor->time_ns < whole_from_ns && !cursor->follows_loss) {
			cursor->next = kbuffer_next_event(cursor->rings.decoder, &cursor->time_ns);
			turn_page(cursor);
		}
	}
	on_loss();
}

void feed_read(int64_t until_ns)
{
	for (int i = 0; i < cursor_count; i++)
		turn_page(&cursors[i]);
	for (;;) {
		struct cursor *oldest = NULL;
		bool has_gap = false;

		for (struct cursor *cursor = cursors; cursor < cursors + cursor_count; cursor++) {
			if (!cursor->next)
				continue;
			has_gap |= cursor->follows_loss;
			if (!oldest || cursor->time_ns < oldest->time_ns)
				oldest = cursor;
		}
		if (!oldest || (int64_t)oldest->time_ns > until_ns)
			return;
		if (has_gap)
			skip_gaps();
		else
			hand_out(oldest);
	}
}

int64_t feed_lost(void)
{
	int64_t lost = 0;

	for (int i = 0; i < instance_count; i++)
		for (const struct ring *ring = rings[i].all; ring < rings[i].all + rings[i].count;
		     ring++)
			lost += instance_dropped(&instances[i], ring->cpu) +
				instance_overwritten(&instances[i], ring->cpu);
	return lost;
}

void feed_close(void)
{
	while (instance_count) {
		rings_close(&rings[--instance_count]);
		tracefs_remove(instances[instance_count].name);
	}
}

int64_t event_long_after(const struct event *event, int field, int index)
{
	return number_at(event_text(event, field) + (index + 1) * rings->long_size,
			 rings->long_size);
}
