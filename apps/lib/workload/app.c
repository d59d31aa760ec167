#include "app.h"

#include <stdlib.h>

#include "folder.h"

struct app app = { .policy = POLICY_FIFO,
		   .priority = DEFAULT_PRIORITY,
		   .memory = MEMORY_BY_POLICY };

static bool dry_run;
static int64_t budget_ns, budget_period_ns;

static const char *const policies[] = { "fifo", "rr", "other", "deadline", NULL };
static const char *const memories[] = { "locked", "unlocked", NULL };

static const struct option_spec placement_options[] = {
	CHOICE("policy", &app.policy, policies, "scheduling policy"),
	COUNT("priority", &app.priority, 1, 99, "real-time priority"),
	DURATION("budget", &budget_ns, 2 * US, DAY,
		 "CPU time in each period, under deadline; unset, half"),
	DURATION("budget-period", &budget_period_ns, 100 * US, DAY,
		 "that period; unset, the task's, or 10ms"),
	TEXT("cpu", &app.cpu, "LIST", "where the task runs: 3, 0-2 or all; unset, on the last CPU"),
	CHOICE("memory", &app.memory, memories, "unset, locked under a real-time policy"),
	REMEDY("locked-memory", "locked memory", "memory=locked", ""),
	REMEDY("higher-priority", "priority 95", "policy=fifo priority=95", ""),
	REMEDY("isolated-cpu", "an isolated CPU", "cpu={isolated}", ""),
	REMEDY("other-kernel", "the kernel {kernel}", "", ""),
	{ 0 },
};

static const struct option_spec run_options[] = {
	TEXT("out", &app.recorder.out, "DIR", "the run folder; unset, the next in runs/"),
	TEXT("spool", &app.recorder.spool, "memory|summary|DIR",
	     "where samples wait; unset, in the run folder, or on wcrt's image in memory if the task uses that medium"),
	DURATION("save-every", &app.recorder.save_every_ns, 100 * MS, DAY,
		 "how often the samples, or their counts, are saved against a restart; unset, 1m"),
	FLAG("progress", &app.recorder.progress, "show progress even when not on a terminal"),
	TEXT("stalls", &app.recorder.stalls, "PATH",
	     "keep a list of the worst stalls there, for a tracer"),
	FLAG("dry-run", &dry_run, "check the options and exit"),
	{ 0 },
};

static cpu_set_t last_cpu(void)
{
	cpu_set_t allowed = cpus_allowed(), last;
	int cpu = CPU_SETSIZE - 1;

	while (cpu > 0 && !CPU_ISSET(cpu, &allowed))
		cpu--;
	CPU_ZERO(&last);
	CPU_SET(cpu, &last);
	return last;
}

struct placement app_helper(int64_t priority, const char *cpus, cpu_set_t default_cpus)
{
	struct placement placement = { .policy = SCHED_OTHER, .cpus = default_cpus };

	if (cpus)
		must(!cpus_parse(cpus, &placement.cpus));
	if (priority && app.policy != POLICY_OTHER) {
		placement.policy = app.policy == POLICY_RR ? SCHED_RR : SCHED_FIFO;
		placement.priority = priority;
	}
	return placement;
}

void app_parse_unplaced(int argc, char **argv, const char *workload, const char *purpose)
{
	options_add(run_options);
	options_parse(argc, argv, purpose);
	app.recorder.workload = workload;
	if (app.recorder.out)
		must(!folder_check_unused(app.recorder.out));
	if (app.recorder.stalls &&
	    !is_new_or_like(app.recorder.stalls, "^[0-9]+( [0-9]+ [0-9]+)?$"))
		must(!stop_because("%s is no list of stalls (give --stalls a new path)",
				   app.recorder.stalls));
}

/* The kernel admits such a thread only if it may run on every CPU. Its helpers keep SCHED_FIFO. */
static struct placement reservation(void)
{
	struct placement placement = app_helper(0, app.cpu, cpus_allowed());

	placement.policy = SCHED_DEADLINE;
	placement.period_ns = budget_period_ns ?: app.period_ns ? *app.period_ns : 10 * MS;
	placement.budget_ns = budget_ns ?: placement.period_ns / 2;
	return placement;
}

void app_parse(int argc, char **argv, const char *workload, const char *purpose)
{
	if (app.policy == POLICY_BY_PRIORITY)
		app.priority = 0;
	options_add(placement_options);
	app_parse_unplaced(argc, argv, workload, purpose);
	must(!app.settle || !app.settle());
	if (app.policy == POLICY_BY_PRIORITY)
		app.policy = app.priority ? POLICY_FIFO : POLICY_OTHER;
	app.priority = app.priority ?: DEFAULT_PRIORITY;
	must(app.policy == POLICY_DEADLINE || !(budget_ns || budget_period_ns) ||
	     !stop_because("a budget needs --policy deadline"));
	app.task = app.policy == POLICY_DEADLINE ? reservation()
						 : app_helper(app.priority, app.cpu, last_cpu());
	if (app.memory == MEMORY_BY_POLICY)
		app.memory = app.policy == POLICY_OTHER ? MEMORY_UNLOCKED : MEMORY_LOCKED;
	app.recorder.cpus = cpus_except(&app.task.cpus);
}

void app_exit_if_dry_run(void)
{
	if (dry_run)
		exit(0);
}

void app_prepare(void)
{
	/* First, because --policy other is also the shortest cure for memory that cannot be locked.
	 */
	must(!rt_try(&app.task));
	app_exit_if_dry_run();
	stop_on_signals();
	if (app.memory == MEMORY_LOCKED)
		must(!rt_lock_memory());
}

void app_start(const char *under_test)
{
	app.recorder.under_test = under_test;
	must(!recorder_start(&app.recorder));
}

int app_finish(void)
{
	recorder_finish();
	recorder_print();
	return stop_report();
}
