/* Tracepoints of two ftrace instances, read as binary and handed out in the order of their times.
 */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "instance.h"

#define MOST_FIELDS 5

enum audience { OF_PROGRAM, OF_EVERYONE, AUDIENCES };
enum context { IN_THREAD, IN_SOFTIRQ, IN_HARDIRQ };

struct event {
	int64_t time_ns;
	int cpu;
	pid_t tid; /* whose CPU it was */
	enum context context;
	const char *data;
	const struct tracepoint *point;
};

struct tracepoint {
	const char *name;
	void (*take)(const struct event *);
	const char *fields[MOST_FIELDS];
	const void *tag;
	struct {
		int offset, size;
	} places[MOST_FIELDS];
};

/* `lose` is called where events are missing. */
int feed_open(int64_t kb_per_cpu, bool sees_everyone, void (*lose)(void));
struct instance *feed_instance(enum audience audience);

/* The tracepoint must last. Fails if the kernel lacks it or a field, so ask feed_offers() first. */
int feed_add(enum audience audience, struct tracepoint *point);
bool feed_offers(const char *name);

void feed_switch(bool on);

/* Hands out every event up to that time. */
void feed_read(int64_t until_ns);

/* How many events were overwritten or dropped before they could be read. */
int64_t feed_lost(void);
void feed_close(void);

/* A declared field, by its place in the list. */
static inline const char *event_text(const struct event *event, int field)
{
	return event->data + event->point->places[field].offset;
}

/* Events are aligned to only four bytes. */
static inline int64_t number_at(const char *data, int size)
{
	int64_t wide;
	int32_t narrow;

	if (size == sizeof(narrow)) {
		memcpy(&narrow, data, sizeof(narrow));
		return narrow;
	}
	memcpy(&wide, data, sizeof(wide));
	return wide;
}

static inline int64_t event_number(const struct event *event, int field)
{
	return number_at(event_text(event, field), event->point->places[field].size);
}

/* Of a string of any length, the low half of the field is where in the event it lies. */
static inline const char *event_string(const struct event *event, int field)
{
	return event->data + (uint16_t)event_number(event, field);
}

/* The kernel's longs that follow a field, as a system call's arguments do its number. */
int64_t event_long_after(const struct event *event, int field, int index);
