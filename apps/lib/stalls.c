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

static int print_stalls(char *text, const struct stall *stalls, int count)
{
	int length = 0;

	for (const struct stall *s = stalls; s < stalls + count; s++)
		length += sprintf(text + length, "%" PRId64 " %" PRId64 " %" PRId64 "\n",
				  s->start_ns, s->worst_start_ns, s->worst_start_ns + s->worst_ns);
	return length;
}

int stalls_save(const struct stalls *stalls, const char *path)
{
	char text[(1 + KEPT_STALLS + ORDINARY_SPANS) * 64];
	struct stalls all = *stalls;
	int length = sprintf(text, "%" PRId64 "\n", all.through_ns);

	rank_open_stall(&all);
	length += print_stalls(text + length, all.worst, all.count);
	length += print_stalls(text + length, all.latest, min64(all.spans, ORDINARY_SPANS));
	return replace_file(path, text, length, CACHED);
}
