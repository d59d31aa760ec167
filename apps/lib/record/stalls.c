#include "stalls.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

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
	if (!stalls->queues || start_ns >= open->end_ns || start_ns < open->start_ns) {
		rank_open_stall(stalls);
		*open = (struct stall){ .start_ns = start_ns, .worst_ns = -1 };
	}
	if (duration_ns > open->worst_ns) {
		open->worst_start_ns = start_ns;
		open->worst_ns = duration_ns;
		stalls->changes += stalls->count < KEPT_STALLS ||
				   duration_ns > stalls->worst[KEPT_STALLS - 1].worst_ns;
	}
	open->end_ns = max64(open->end_ns, start_ns + duration_ns);
}

static char *print_stall(char *text, const struct stall *stall)
{
	return text + sprintf(text, "%" PRId64 " %" PRId64 " %" PRId64 "\n", stall->start_ns,
			      stall->worst_start_ns, stall->worst_start_ns + stall->worst_ns);
}

static char *print_worst(char *text, const struct stalls *const *tasks, int count, int ranks)
{
	for (int rank = 0; rank < ranks; rank++) {
		for (int i = 0; i < count; i++) {
			const struct stalls *own = tasks[i];
			int open = 0; /* the rank that the open stall would have */

			while (open < own->count && own->worst[open].worst_ns >= own->open.worst_ns)
				open++;
			if (rank < own->count + !!own->open.end_ns)
				text = print_stall(
					text, rank == open ? &own->open
							   : &own->worst[rank - (rank > open)]);
		}
	}
	return text;
}

int stalls_save(const struct stalls *const *tasks, int count, const char *path, bool last)
{
	static char text[(1 + MOST_WINDOWS) * 64];
	static uint64_t saved;
	int share = MOST_WINDOWS / (4 * max64(count, 1));
	int ranks = min64(KEPT_STALLS, 3 * share), worst = 0, ordinary = 0;
	uint64_t changes = 0;
	char *end = text;

	for (int i = 0; i < count; i++) {
		changes += tasks[i]->changes;
		worst += min64(tasks[i]->count + !!tasks[i]->open.end_ns, ranks);
		ordinary += min64(tasks[i]->spans, min64(ORDINARY_SPANS, share));
	}
	if (changes == saved && !last)
		return 0;
	saved = changes;
	end += sprintf(end, "%d %d %d\n", gettid(), worst, ordinary);
	end = print_worst(end, tasks, count, ranks);
	for (int i = 0; i < count; i++)
		for (int n = 0; n < min64(tasks[i]->spans, min64(ORDINARY_SPANS, share)); n++)
			end = print_stall(end, &tasks[i]->latest[n]);
	return replace_file(path, text, end - text, CACHED);
}
