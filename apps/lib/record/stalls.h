/* The worst stalls so far. The flight recorder takes out the trace around these. */
#pragma once

#include "base.h"

#define KEPT_STALLS 24
#define ORDINARY_SPANS 8 /* the latest, to set the stalls against */
#define MOST_WINDOWS 512 /* of both kinds, over all tasks */

struct stall {
	int64_t start_ns, end_ns;
	int64_t worst_start_ns, worst_ns; /* its longest span */
};

struct stalls {
	struct stall worst[KEPT_STALLS]; /* the worst first */
	struct stall open;
	struct stall latest[ORDINARY_SPANS];
	int64_t spans;
	uint64_t changes; /* how often a span has come among the worst */
	int count;
	bool queues; /* a span that starts before the last one ended belongs to the same stall */
};

void stalls_add(struct stalls *stalls, int64_t start_ns, int64_t duration_ns);

/*
 * If the worst have changed, or for the last time. The first line has the caller's thread id and
 * the two counts. Then comes a line for each stall, every task's worst first, and one for each of
 * the latest spans: start, worst start, worst end.
 */
int stalls_save(const struct stalls *const *tasks, int count, const char *path, bool last);
