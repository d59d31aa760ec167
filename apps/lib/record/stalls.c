#include "stalls.h"

#include <inttypes.h>
#include <stdio.h>

#include "files.h"

static void rank_open_stall(struct stalls *stalls)
{
	int place = stalls->count;

	if (!stalls->open.end_ns)
		return;
	for (; place > 0 && stalls->worst[place - 1].worst_ns < stalls->open.worst_ns; place--)
		if (place < KEPT_STALLS)
			stalls->worst[place] = stalls->worst[place - 1];
	if (place < KEPT_STALLS)
		stalls->worst[place] = stalls->open;
	stalls->count = min64(stalls->count + 1, KEPT_STALLS);
}

void stalls_add(struct stalls *stalls, int64_t start_ns, int64_t duration_ns)
{
	struct stall *open = &stalls->open;

	stalls->latest[stalls->spans++ % ORDINARY_SPANS] =
		(struct stall){ start_ns, start_ns + duration_ns, start_ns, duration_ns };
	/* One that starts before the open stall did is another thread's. */
	if (!stalls->periodic || start_ns >= open->end_ns || start_ns < open->start_ns) {
		rank_open_stall(stalls);
		*open = (struct stall){ .start_ns = start_ns, .worst_ns = -1 };
	}
	if (duration_ns > open->worst_ns) {
		open->worst_start_ns = start_ns;
		open->worst_ns = duration_ns;
	}
	open->end_ns = max64(open->end_ns, start_ns + duration_ns);
	stalls->through_ns = max64(stalls->through_ns, open->end_ns);
}

static char *print_stall(char *text, const struct stall *stall)
{
	return text + sprintf(text, "%" PRId64 " %" PRId64 " %" PRId64 "\n", stall->start_ns,
			      stall->worst_start_ns, stall->worst_start_ns + stall->worst_ns);
}

/* A task that lags may be in a stall. One that has gone quiet must not hold the tracer for ever. */
static int64_t judged_ns(const struct stalls *const *tasks, int count)
{
	int64_t least = INT64_MAX, most = 0;

	for (int i = 0; i < count; i++) {
		least = min64(least, tasks[i]->through_ns);
		most = max64(most, tasks[i]->through_ns);
	}
	return max64(min64(least, most), most - SECOND);
}

int stalls_save(const struct stalls *const *tasks, int count, const char *path)
{
	static char text[(1 + MOST_WINDOWS) * 64];
	int share = MOST_WINDOWS / (4 * max64(count, 1));
	char *end = text + sprintf(text, "%" PRId64 "\n", judged_ns(tasks, count));

	for (int rank = 0; rank < min64(KEPT_STALLS, 3 * share); rank++) {
		for (int i = 0; i < count; i++) {
			struct stalls all = *tasks[i];

			rank_open_stall(&all);
			if (rank < all.count)
				end = print_stall(end, &all.worst[rank]);
		}
	}
	for (int i = 0; i < count; i++)
		for (int n = 0; n < min64(tasks[i]->spans, min64(ORDINARY_SPANS, share)); n++)
			end = print_stall(end, &tasks[i]->latest[n]);
	return replace_file(path, text, end - text, CACHED);
}
