/* How ftrace lays its events out. */
#pragma once

#include <traceevent/event-parse.h>

#include "base.h"

enum {
	FLAG_RESCHED = 0x04,
	FLAG_HARDIRQ = 0x08,
	FLAG_SOFTIRQ = 0x10
}; /* the kernel's TRACE_FLAG_ */

struct event_header {
	uint16_t type;
	uint8_t flags, preempt_count;
	int32_t tid;
};

/* Of SYSTEM:NAME. NULL if the kernel has no such event. */
struct tep_event *format_load(struct tep_handle *formats, const char *event);
