/* The worst stalls so far. The probe scripts keep the trace around these and drop the rest. */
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
	int64_t through_ns; /* every span that ended by then has been judged */
	int count;
	bool periodic; /* a span that starts before the last one ended belongs to the same stall */
};

void stalls_add(struct stalls *stalls, int64_t start_ns, int64_t duration_ns);

/*
 * Writes a time by which all spans are judged. Then a line for each stall, every task's worst
 * first, and for each of the latest spans: start, worst start, worst end.
 */
int stalls_save(const struct stalls *const *tasks, int count, const char *path);
