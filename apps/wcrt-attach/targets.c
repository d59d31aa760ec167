#include "targets.h"

#include "doubts.h"
#include "exits.h"
#include "libraries.h"
#include "recorder.h"
#include "stop.h"
#include "units.h"

struct target targets[MAX_TASKS];
int target_count;

static struct words functions, untils, periods, deadlines;

const struct option_spec target_options[] = {
	LIST("function", &functions, "NAME",
	     "what to time: step, Loop::step or 'step(int)'; may be repeated"),
	LIST("until", &untils, "NAME",
	     "a call ends when its thread enters this function; unset, when it returns"),
	LIST("period", &periods, "[FUNCTION=]TIME",
	     "the time between releases, to estimate response times"),
	LIST("deadline", &deadlines, "[FUNCTION=]TIME",
	     "a longer time is a miss; unset, the period"),
	{ 0 },
};

static bool names(const char *word, const char *equals, const struct target *target)
{
	return strlen(target->name) == (size_t)(equals - word) &&
	       !strncmp(word, target->name, equals - word);
}

/*
 * A value that names its function is that one's. Of the others, one serves all, or there is one
 * for each in order.
 */
static int share_out(const char *values[], const char *option, const struct words *given,
		     bool may_name)
{
	const char *plain[ARRAY_SIZE(given->items)];
	int count = 0;

	for (int i = 0; i < given->count; i++) {
		const char *word = given->items[i], *equals = may_name ? strrchr(word, '=') : NULL;
		int at = 0;

		while (equals && at < target_count && !names(word, equals, &targets[at]))
			at++;
		if (!equals)
			plain[count++] = word;
		else if (at < target_count)
			values[at] = equals + 1;
		else
			return stop_because("--%s %s names no --function (spell it the same way)",
					    option, word);
	}
	if (count > 1 && target_count > 1 && count != target_count)
		return stop_because(
			"%d values of --%s do not fit %d functions (give one, or one for each)",
			count, option, target_count);
	for (int at = 0; count && at < target_count; at++)
		values[at] = values[at] ?: plain[count == target_count ? at : count - 1];
	return 0;
}

static int read_time(int64_t *ns, const char *option, const char *text, int64_t least_ns)
{
	if (!text || (parse_duration(text, ns) && *ns >= least_ns && *ns <= DAY))
		return 0;
	return stop_because(
		"--%s cannot be '%s': give a time with its unit (ns, us, ms, s, m, h), from %s to 24h",
		option, text, format_duration(least_ns).text);
}

int targets_settle(void)
{
	const char *until[MAX_TASKS] = { 0 }, *period[MAX_TASKS] = { 0 },
		   *deadline[MAX_TASKS] = { 0 };

	if (!functions.count)
		return stop_because("nothing to time (name a function with --function)");
	for (; target_count < functions.count; target_count++)
		targets[target_count].name = functions.items[target_count];
	if (share_out(until, "until", &untils, false) ||
	    share_out(period, "period", &periods, true) ||
	    share_out(deadline, "deadline", &deadlines, true))
		return -1;
	for (int i = 0; i < target_count; i++) {
		targets[i].until = until[i];
		if (read_time(&targets[i].period_ns, "period", period[i], 10 * US) ||
		    read_time(&targets[i].deadline_ns, "deadline", deadline[i] ?: period[i], 1))
			return -1;
	}
	return 0;
}

static bool is_same(const struct function *a, const struct function *b)
{
	return a->binary == b->binary && a->places[0].offset == b->places[0].offset;
}

static int find_end(struct target *target, const struct binary *binaries, bool may_unwind)
{
	const struct function *function = &target->function;

	if (target->until && function_find(&target->end, binaries, target->until))
		return -1;
	if (target->until && is_same(&target->end, function))
		return stop_because("--until names the function itself (name one that follows it)");
	if (target->until)
		return 0;
	if (binary_has_section(function->binary, ".go.buildinfo"))
		return stop_because(
			"%s is a Go program, whose stacks move under a probe on a return (pass --until)",
			function->binary->path);
	target->swaps_return = !exits_find(&target->end, function, may_unwind);
	if (target->swaps_return && may_unwind && !exits_at_entry(function))
		return stop_because(
			"%s in %s has a tail call or returns that cannot be found, and any other probe on its return would make an exception abort the program (pass --until with the function that follows it)",
			function->name.signature, function->binary->path);
	return 0;
}

int targets_find(const struct binary *binaries, bool seen_whole)
{
	bool may_unwind = !seen_whole || binaries_may_catch(binaries);

	for (struct target *target = targets; target < targets + target_count; target++) {
		if (function_find(&target->function, binaries, target->name) ||
		    find_end(target, binaries, may_unwind))
			return -1;
		for (struct target *other = targets; other < target; other++)
			if (is_same(&other->function, &target->function))
				return stop_because("%s and %s are one function (name it once)",
						    other->name, target->name);
	}
	return 0;
}

static void warn_of_copies(const struct function *function)
{
	struct shortlist inliners = binary_inliners(function->binary, function->name.signature);
	const char *name = function->name.plain;

	if (inliners.count) {
		doubt("The function %s is also inlined, and those calls cannot be seen.", name);
		printf("They are in:%s\n", shortlist_text(&inliners));
	} else if (function_is_split(function)) {
		doubt("The function %s may be partly inlined, and such calls cannot be seen.",
		      name);
	}
	if (function->has_namesakes)
		doubt("Several functions have the name %s, and their calls are pooled.", name);
}

void targets_announce(void)
{
	bool may_be_inlined = false;

	for (struct target *target = targets; target < targets + target_count; target++) {
		const struct binary *binary = target->function.binary;

		printf("Timing %s in %s.\n", target->function.name.signature, binary->path);
		warn_of_copies(&target->function);
		/* A library's exported functions can be interposed, so compilers do not inline
		 * them. */
		may_be_inlined |=
			!binary_has_debug_information(binary) && !binary_is_library(binary);
	}
	if (may_be_inlined) {
		puts("Note: without debug information, inlined calls cannot be ruled out (build it with -g).");
		recorder_fact("inlining", "unknown");
	}
	if (target_count == 1) {
		recorder_fact("function", "%s", targets->function.name.signature);
		recorder_fact("binary", "%s", targets->function.binary->path);
	}
	fflush(stdout);
}
