/* A thread's first calls, kept until they show which wait is its own and whether it has a period.
 */
#pragma once

#include "jobs.h"

struct survey {
	struct call *calls;
	int count, capacity;
	int waits; /* the calls in which it slept */
	int64_t first_wait_ns;
};

/* Returns false once it is full, and must be judged. */
bool survey_add(struct survey *survey, const struct call *call);

/* It was closed, so its number may yet be the wait's. What was read from it was no job. */
void survey_forget_descriptor(struct survey *survey, int descriptor);

void survey_replay(const struct survey *survey, struct finder *finder);
void survey_clear(struct survey *survey);

/* Of the waits that `wanted` covers, if given, and that it slept in at least so often. */
bool survey_judge(const struct survey *survey, const struct wait *wanted, int least_waits,
		  struct pace *pace);
