#include "wishes.h"

#include <stdlib.h>
#include <string.h>

#include "doubts.h"
#include "rt.h"
#include "stop.h"
#include "units.h"

#define NAME_BYTES 15

static struct words typed[WISH_KINDS];
static struct wish wishes[WISH_KINDS * ARRAY_SIZE(typed->items)];
static int wish_count;

const struct option_spec wish_options[] = {
	[WISH_DEADLINE] = LIST("deadline", &typed[WISH_DEADLINE], "[THREAD=]TIME",
			       "a longer response is a miss; unset, a periodic thread's period"),
	[WISH_PERIOD] = LIST("period", &typed[WISH_PERIOD], "[THREAD=]TIME|none",
			     "its period, or that it has none; unset, as found"),
	[WISH_WAIT] = LIST("wait", &typed[WISH_WAIT], "[THREAD=]CALL|none",
			   "where its jobs end, such as read:3 or futex; none leaves it out"),
	[WISH_PLACE] = LIST("place", &typed[WISH_PLACE], "[THREAD=][PRIORITY][@CPUS]",
			    "give it that SCHED_FIFO priority, those CPUs, or both"),
	{ 0 },
};

int parse_time(int64_t *ns, const char *option, const char *text)
{
	if (parse_duration(text, ns) && *ns > 0 && *ns <= DAY)
		return 0;
	return stop_because(
		"--%s cannot be '%s': give a time with its unit (ns, us, ms, s, m, h), up to 24h",
		option, text);
}

static int parse_place(struct wish *wish, const char *value)
{
	char *cpus = strdupa(value), *number = strsep(&cpus, "@");
	int64_t priority = 0;

	if ((*number || !cpus) &&
	    !(parse_count(number, &priority) && priority >= 1 && priority <= 99))
		return stop_because(
			"--place cannot be '%s': give a priority from 1 to 99, CPUs or both, as in control=80@3",
			wish->typed);
	wish->priority = priority;
	return cpus ? cpus_parse(cpus, &wish->cpus) : 0;
}

static int parse(struct wish *wish)
{
	const char *equals = strrchr(wish->typed, '='), *value = equals ? equals + 1 : wish->typed;

	wish->name = equals ? strndup(wish->typed, equals - wish->typed) : NULL;
	if (wish->kind == WISH_PLACE)
		return parse_place(wish, value);
	if (!strcmp(value, "none"))
		return 0;
	if (wish->kind != WISH_WAIT)
		return parse_time(&wish->time_ns, wish_options[wish->kind].name, value);
	if (wait_parse(&wish->wait, value))
		return 0;
	return stop_because(
		"--wait cannot be '%s': give a system call that waits, such as read, read:3, futex, ppoll, epoll_pwait or clock_nanosleep:absolute",
		value);
}

int wishes_settle(void)
{
	for (int kind = 0; kind < WISH_KINDS; kind++) {
		for (int i = 0; i < typed[kind].count; i++) {
			wishes[wish_count] = (struct wish){ kind, .typed = typed[kind].items[i] };
			if (parse(&wishes[wish_count++]))
				return -1;
		}
	}
	return 0;
}

static bool has_name(const char *text, size_t length, const char *thread)
{
	return strlen(thread) == (size_t)min64(length, NAME_BYTES) &&
	       !strncmp(text, thread, strlen(thread));
}

bool is_named(const char *text, const char *thread, int number)
{
	const char *hash = strrchr(text, '#');
	int64_t wanted;

	if (hash && parse_count(hash + 1, &wanted) && has_name(text, hash - text, thread))
		return wanted == number;
	return has_name(text, strlen(text), thread);
}

const struct wish *wish_for(enum wish_kind kind, const char *thread, int number)
{
	const struct wish *best = NULL;
	int best_rank = 0;

	for (struct wish *wish = wishes; wish < wishes + wish_count; wish++) {
		int rank = !wish->name ? 0 : is_named(wish->name, thread, 0) ? 1 : 2;

		if (wish->kind != kind || (wish->name && !is_named(wish->name, thread, number)))
			continue;
		wish->was_used = true;
		if (rank >= best_rank) {
			best = wish;
			best_rank = rank;
		}
	}
	return best;
}

bool wishes_include(enum wish_kind kind)
{
	return typed[kind].count;
}

void wishes_check(void)
{
	for (const struct wish *wish = wishes; wish < wishes + wish_count; wish++)
		if (wish->name && !wish->was_used)
			doubt("--%s %s names no thread that had jobs: use a name that the run lists%s.",
			      wish_options[wish->kind].name, wish->typed,
			      wish->kind >= WISH_WAIT ? ", without its #" : "");
}
