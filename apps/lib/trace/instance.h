/* An ftrace instance of our own: buffers that overwrite their oldest events. */
#pragma once

#include <sys/types.h>

#include "base.h"

#define MOST_EVENTS 160

struct instance {
	const char *name;
	const char *size_setting; /* what the user lowers if memory is short */
	const char *way_out;	  /* what the user can do if the kernel refuses anything else */
	const char *events[MOST_EVENTS]; /* those that it records, as SYSTEM:NAME */
	int event_count;
};

/* It records nothing until it is switched on. */
int instance_make(struct instance *instance, int64_t kb_per_cpu);
void instance_switch(const struct instance *instance, bool on);

/* Does nothing if the kernel lacks the event. */
int instance_record(struct instance *instance, const char *event);

/* Keeps only those that pass the filter. Each other one still costs half as much. */
int instance_filter(const struct instance *instance, const char *event, const char *filter);

/* Has the kernel's call chain follow each such event that passes the filter, if there is one. */
int instance_record_chains(const struct instance *instance, const char *event, const char *filter);

/*
 * Records only what concerns these threads and their offspring, in place of any earlier ones.
 */
int instance_confine(const struct instance *instance, const pid_t *kernel_tids, int count);

/* Whether the kernel's events number threads differently from us. */
bool in_pid_namespace(void);

/* The kernel's number for a thread, or 0. To be asked before the instance records anything. */
pid_t instance_kernel_tid(const struct instance *instance, pid_t pid, pid_t tid);

/* How many events found no room for another reason than age. */
int64_t instance_dropped(const struct instance *instance, int cpu);

/* How many gave way to newer ones, unread. */
int64_t instance_overwritten(const struct instance *instance, int cpu);
