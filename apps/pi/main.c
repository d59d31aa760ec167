/* Threads sum the midpoint rule for pi, through one mutex or each in a slot of its own. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "app.h"
#include "inversion.h"
#include "runs.h"
#include "sink.h"
#include "team.h"

#define LINE_BYTES 64

static const char all_cpus[] = "all";
static const char *priority_list;
static bool inversion;
static int64_t hog_ns;

static const char *const sharings[] = { "mutex", "inherit", "slots", NULL };

static const struct option_spec options[] = {
	COUNT("threads", &team.threads, 1, MOST_THREADS, "that share the terms; unset, 4"),
	COUNT("terms", &team.terms, 1, 1000000000, "in each run"),
	REMEDY("priority-inheritance", "priority inheritance", "sharing=inherit", ""),
	CHOICE("sharing", &team.sharing, sharings,
	       "a mutex, one with priority inheritance, or a sum for each thread"),
	TEXT("priorities", &priority_list, "LIST", "one for each thread, 0 for normal: 0,10,20,30"),
	FLAG("inversion", &inversion, "stage a priority inversion: three threads on one CPU"),
	DURATION("hog", &hog_ns, 1, 10 * SECOND,
		 "how long its middle thread keeps the CPU; unset, 5ms"),
	{ 0 },
};

static const struct column phases[] = {
	{ "gather_ns", COLUMN_PHASE, "start of the threads" },
	{ "sum_ns", COLUMN_PHASE, "sum" },
	{ "write_ns", COLUMN_PHASE, "write" },
	{ 0 },
};

PROBE_POINT enum outcome pi_task(struct turn *turn)
{
	struct sum sum = team_run(turn->number);
	char line[LINE_BYTES];
	struct batch batch = { .text = line, .records = 1, .ready_ns = now_ns() };
	bool failed;

	if (stopping())
		return RUN_ABANDONED;
	turn_mark(turn, sum.began_ns);
	turn_mark(turn, batch.ready_ns);

	batch.length = snprintf(line, sizeof(line), "%" PRId64 " %.16f\n", turn->number, sum.pi);
	failed = sink_write(&batch);
	turn_mark(turn, now_ns());
	return failed ? RUN_FAILED : RUN_DONE;
}

/* Returns how many there are. */
static int parse_priorities(const char *text)
{
	for (int count = 0; count < MOST_THREADS && isdigit((unsigned char)*text); text++) {
		char *end;

		team.priorities[count] = strtol(text, &end, 10);
		text = end;
		if (team.priorities[count++] > 99 || (*text && *text != ','))
			break;
		if (!*text)
			return count;
	}
	return stop_because(
		"--priorities cannot be '%s': give numbers from 0 to 99, such as 0,10,20",
		priority_list);
}

static int settle_priorities(void)
{
	int count = parse_priorities(priority_list);

	if (count < 0)
		return -1;
	if (team.threads && team.threads != count)
		return stop_because("--priorities has %d numbers for %" PRId64
				    " threads (give one for each)",
				    count, team.threads);
	if (app.priority)
		return stop_because("--priority and --priorities both set the priority (give one)");
	team.threads = count;
	/* The thread that starts each run must not wait behind those that it starts. */
	for (int i = 0; i < count; i++)
		app.priority = max64(app.priority, team.priorities[i]);
	if (app.priority ? app.policy == POLICY_OTHER
			 : app.policy == POLICY_FIFO || app.policy == POLICY_RR)
		return stop_because("--priorities %s does not fit this --policy (leave that out)",
				    priority_list);
	return 0;
}

static int settle_inversion(void)
{
	if (team.threads && team.threads != INVERSION_THREADS)
		return stop_because("--inversion has three threads (leave out --threads)");
	if (app.policy == POLICY_OTHER)
		return stop_because("--inversion needs real-time priorities (leave out --policy)");
	if (team.terms < INVERSION_THREADS)
		return stop_because("--inversion needs a term for each thread (give more --terms)");
	if (app.policy == POLICY_BY_PRIORITY)
		app.policy = POLICY_FIFO;
	if (app.cpu == all_cpus)
		app.cpu = NULL;
	team.threads = INVERSION_THREADS;
	hog_ns = hog_ns ?: 5 * MS;
	return 0;
}

static int settle_options(void)
{
	if (hog_ns && !inversion)
		return stop_because("--hog is part of the staged inversion (add --inversion)");
	if ((inversion && settle_inversion()) || (priority_list && settle_priorities()))
		return -1;
	team.threads = team.threads ?: 4;
	runs_config.count = runs_config.count ?: 1000;
	sink_config.max_bytes = LINE_BYTES;
	sink_config.expected_writes = runs_config.count;
	return 0;
}

static int place_threads(void)
{
	int64_t *priority = team.priorities;

	if (app.policy == POLICY_DEADLINE && (inversion || priority_list))
		return stop_because("--policy deadline has no priorities (leave it out)");
	app.task.budget_ns /= team.threads + 1; /* they share it with the one that starts them */
	for (int i = 0; i < team.threads && !priority_list; i++)
		priority[i] = app.priority - (inversion ? HIGH - i : 0);
	if (!inversion)
		return 0;
	if (CPU_COUNT(&app.task.cpus) > 1)
		return stop_because("on several CPUs there is no inversion (give --cpu just one)");
	if (priority[LOW] < 0 || priority[LOW] >= priority[MIDDLE] ||
	    priority[MIDDLE] >= priority[HIGH])
		return stop_because(
			"--inversion needs three rising priorities (such as --priorities 10,20,30)");
	return 0;
}

int main(int argc, char **argv)
{
	app.policy = POLICY_BY_PRIORITY;
	app.cpu = all_cpus;
	app.settle = settle_options;
	sink_config.path = "pi.out";
	runs_config.between = team_make_room;
	options_add(runs_options);
	options_add(options);
	options_add(sink_options);
	app_parse(
		argc, argv, "pi",
		"Threads that sum pi, with or without a lock. They have normal priority unless given one.");
	must(!place_threads());
	must(!sink_check_file("^[0-9]+ -?[0-9]+\\.[0-9]{16}$"));
	app_prepare();

	must(!rt_become("pi", "task", &app.task));
	must(!inversion || !inversion_init(hog_ns));
	must(!runs_init(phases) && !team_start() && !sink_open());
	app_start(sink_config.path);

	runs_repeat(pi_task);

	team_finish();
	sink_close();
	return app_finish();
}
