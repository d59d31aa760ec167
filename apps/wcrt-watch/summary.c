#include "summary.h"

#include <inttypes.h>
#include <stdarg.h>

#include "chains.h"
#include "doubts.h"
#include "members.h"
#include "stop.h"
#include "timers.h"
#include "units.h"
#include "wishes.h"

struct text {
	char all[1024];
};

struct account {
	const char *name;
	struct text found;
	struct text gaps; /* what keeps it from showing that a deadline is met */
	int64_t jobs, bounds, worst_ns, worst_floor_ns, unended_ns, before_ns;
};

static struct account accounts[MAX_TASKS + MOST_CHAINS];
static struct text suggestions[MAX_TASKS], polling, unwatched;
static int account_count, suggestion_count;
static int64_t lost;

static PRINTF_LIKE(2) void say(struct text *text, const char *format, ...)
{
	size_t length = strlen(text->all);
	va_list args;

	if (!length && *format == ' ')
		format++;
	va_start(args, format);
	vsnprintf(text->all + length, sizeof(text->all) - length, format, args);
	va_end(args);
}

/* The task whose thread woke this one for most of its jobs. */
static const struct task *upstream(const struct task *task)
{
	const struct task *waker =
		task->waker.lead * 2 > task->jobs ? task_of(task->waker.value) : NULL;

	return waker == task ? NULL : waker;
}

static void say_source(struct text *text, const struct task *task)
{
	enum source most = BY_THREAD;

	for (int source = 0; source < SOURCES; source++)
		if (task->by_source[source] > task->by_source[most])
			most = source;
	if (task->by_timer >= task->by_source[most])
		say(text, "timers with no steady period");
	else if (most == BY_THREAD)
		say(text, "%s", upstream(task) ? upstream(task)->name : "the program's threads");
	else if (most == BY_INTERRUPT)
		say(text, "the interrupt %s", irq_name(task->irq.value));
	else
		say(text, most == BY_STRANGER ? "another program" : "the kernel");
}

/* Where jobs may have been cut at the wrong place. Choosing the wait settles the first two. */
static void say_misfits(struct text *gaps, const struct task *task)
{
	const struct misfits *misfits = &task->misfits;
	bool is_chosen = wish_for(WISH_WAIT, task->thread, 0);

	if (task->pace.rival.syscall)
		say(gaps, " It waits about as often in %s. Say which ends its jobs, with --wait.",
		    wait_words(&task->pace.rival).text);
	if (!is_chosen && task->pace.wait.object == ANY_OBJECT)
		say(gaps,
		    " It waits on a new object each time, so such a wait inside a job would pass for its end. If there is none, pass --wait %s=%s.",
		    task->thread, wait_token(&task->pace.wait).text);
	if (misfits->polls_others)
		say(gaps,
		    " It polls different descriptors from one place, so a job may be cut into several: time it with wcrt.h.");
	if (misfits->off_period)
		say(gaps,
		    " %" PRId64
		    " of its releases did not keep the period: its rate changed, or it also sleeps inside its jobs.",
		    misfits->off_period);
	if (misfits->longest_rest_ns)
		say(gaps, " A stall of up to %s may hide there.",
		    format_duration(misfits->longest_rest_ns).text);
}

static void account_for_task(struct account *account, const struct task *task)
{
	*account = (struct account){ task->name,     .jobs = task->jobs,   task->bounds,
				     task->worst_ns, task->worst_floor_ns, task->unended_ns };
	if (task->pace.period_ns) {
		say(&account->found, "Periodic, every %s",
		    format_duration(task->pace.period_ns).text);
	} else {
		say(&account->found, "Event-driven, by ");
		say_source(&account->found, task);
	}
	say(&account->found, ". It waits in %s.", wait_words(&task->pace.wait).text);
	account->before_ns = task->before_ns;
	if (task->unmeasured)
		say(&account->gaps,
		    " %" PRId64
		    " of its jobs were queued before it first waited. They have no bound, and are unmeasured: attach with --pid once it runs.",
		    task->unmeasured);
	if (task->by_source[BY_KERNEL] > task->jobs / 8)
		say(&account->gaps,
		    " The interrupts behind its jobs were not seen, so their times start late, at the wake-up.");
	say_misfits(&account->gaps, task);
	if (task->has_dropout)
		say(&account->gaps,
		    " Another thread of this name stopped after its first waits, and may have hung.");
	if (task->has_moved)
		say(&account->gaps,
		    " A thread left this wait for another, and its last job has no end: choose one with --wait.");
	if (task->has_hung)
		say(&account->gaps,
		    " Its last job hung, or its loop had ended: it counts as failed.");
}

static void account_for_chain(const struct chain *chain)
{
	struct account *account = &accounts[account_count];

	if (!chain->stream) {
		for (const struct stage *one = chain->stages;
		     one < chain->stages + chain->stage_count; one++)
			if (!one->count) {
				doubt("The chain %s is not measured: no thread named %s had jobs.",
				      chain->name, one->name);
				return;
			}
		doubt("The chain %s is not measured: its threads did not wake one another in that order. Time it with wcrt.h.",
		      chain->name);
		return;
	}
	account_count++;
	*account = (struct account){ chain->name,     .jobs = chain->jobs,   chain->bounds,
				     chain->worst_ns, chain->worst_floor_ns, chain->unended_ns };
	say(&account->found, "A chain, from the release of %s to the end of %s.",
	    chain->stages->name, chain->stages[chain->stage_count - 1].name);
	if (chain->unpaired)
		say(&account->gaps,
		    "%" PRId64
		    " jobs of its last thread could not be followed back to its first, and are unmeasured.",
		    chain->unpaired);
}

static bool say_chain_to(struct text *text, const struct task *task, int room)
{
	if (!room || (upstream(task) && !say_chain_to(text, upstream(task), room - 1)))
		return false;
	say(text, upstream(task) ? ",%s" : "%s", task->name);
	return true;
}

/* Those that no other task continues, and that were not asked for. */
static void suggest_chain_to(const struct task *task)
{
	struct text *text = &suggestions[suggestion_count];
	bool is_new = upstream(task) && say_chain_to(text, task, MOST_STAGES);

	for (int i = 0; i < task_count; i++)
		is_new &= upstream(&tasks[i]) != task;
	for (int i = 0; i < chain_count; i++)
		is_new &= strcmp(chains[i].name, text->all) != 0;
	if (is_new)
		suggestion_count++;
	else
		*text->all = '\0';
}

static void account_for_idlers(void)
{
	bool is_listing = false;

	for (const struct idler *one = idlers; one < idlers + idler_count; one++)
		if (one->is_busy)
			say(&polling,
			    " %s ran without waiting, as a polling loop does, so its jobs cannot be told: time it with wcrt.h.",
			    one->name);
	for (const struct idler *one = idlers; one < idlers + idler_count; one++) {
		if (one->is_busy)
			continue;
		say(&unwatched, is_listing ? ", %s" : " These waited too seldom to show jobs: %s",
		    one->name);
		if (one->threads > 1)
			say(&unwatched, " (%d threads)", one->threads);
		is_listing = true;
	}
	if (is_listing)
		say(&unwatched, ".");
}

void summary_make(int64_t lost_events)
{
	for (const struct task *task = tasks; task < tasks + task_count; task++) {
		account_for_task(&accounts[account_count++], task);
		suggest_chain_to(task);
	}
	if ((lost = lost_events))
		doubt("%" PRId64
		      " events were lost, and jobs with them: raise --buffer, or leave a CPU some idle time.",
		      lost);
	if (timers_were_misled())
		doubt("The wall clock was set while timers counted in it, so some times are wrong: measure again.");
	for (int i = 0; i < chain_count; i++)
		account_for_chain(&chains[i]);
	account_for_idlers();
	wishes_check();
	if (!task_count)
		stop_because(
			"no thread came back to one wait three times, so there are no jobs (watch for longer, or time the program with wcrt.h)");
}

void summary_describe(struct json *json)
{
	json_open(json, "watch", '{');
	json_open(json, "tasks", '{');
	for (const struct account *one = accounts; one < accounts + account_count; one++) {
		json_open(json, one->name, '{');
		json_string(json, "found", one->found.all);
		json_string(json, "gaps", one->gaps.all);
		json_int(json, "bounds", one->bounds);
		json_int(json, "before_ns", one->before_ns);
		json_int(json, "unended_ns", one->unended_ns);
		json_close(json, '}');
	}
	json_close(json, '}');
	json_open(json, "chains", '[');
	for (int i = 0; i < suggestion_count; i++)
		json_string(json, NULL, suggestions[i].all);
	json_close(json, ']');
	json_string(json, "polling", polling.all);
	json_string(json, "unwatched", unwatched.all);
	json_int(json, "lost_events", lost);
	json_close(json, '}');
}

static void print_account(const struct account *account)
{
	printf("%s: %s\n", account->name, account->found.all);
	if (account->before_ns)
		printf("  What it did in the %s before its first release is unmeasured.\n",
		       format_duration(account->before_ns).text);
	if (account->bounds)
		printf("  %" PRId64 " of its %" PRId64
		       " times are upper bounds, as jobs may have been queued. The worst is from %s to %s.\n",
		       account->bounds, account->jobs,
		       format_duration(account->worst_floor_ns).text,
		       format_duration(account->worst_ns).text);
	if (account->unended_ns > account->worst_ns)
		printf("  A last job, with any shutdown, went on for %s and never came back to its wait.\n",
		       format_duration(account->unended_ns).text);
	if (*account->gaps.all)
		printf("  Warning: %s\n", account->gaps.all);
}

void summary_print(void)
{
	for (int i = 0; i < account_count; i++)
		print_account(&accounts[i]);
	if (*polling.all)
		printf("Warning: %s\n", polling.all);
	if (*unwatched.all)
		puts(unwatched.all);
	for (int i = 0; i < suggestion_count; i++)
		printf("To time a chain that the run saw, pass --chain %s\n", suggestions[i].all);
}
