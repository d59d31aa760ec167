#include "chains.h"

#include <stdlib.h>

#include "stop.h"
#include "wishes.h"

#define KEPT_JOBS 32768 /* of each stage: they must outlast a stall of a later one */

enum pairing { PAIRED, NOT_YET, UNPAIRED };

struct chain chains[MOST_CHAINS];
int chain_count;

static struct words typed;

const struct option_spec chain_options[] = {
	LIST("chain", &typed, "THREAD,THREAD...[=TIME]",
	     "time from the first one's release to the last one's end; may be repeated"),
	{ 0 },
};

static int parse(struct chain *chain, const char *text)
{
	const char *equals = strrchr(text, '=');
	char *rest, *name;

	if (equals && parse_time(&chain->deadline_ns, "chain", equals + 1))
		return -1;
	chain->name = strndup(text, equals ? (size_t)(equals - text) : strlen(text));
	for (rest = strdup(chain->name); (name = strsep(&rest, ",")); chain->stage_count++) {
		struct stage *stage = &chain->stages[chain->stage_count];

		name += strspn(name, " ");
		if (!*name || chain->stage_count == MOST_STAGES)
			break;
		stage->name = name;
		if (!(stage->jobs = allocate(KEPT_JOBS * sizeof(*stage->jobs))))
			return -1;
	}
	if (!name && chain->stage_count > 1)
		return 0;
	return stop_because(
		"--chain cannot be '%s': name 2 to %d threads, as in sensor,control,output", text,
		MOST_STAGES);
}

int chains_settle(void)
{
	if (typed.count > MOST_CHAINS)
		return stop_because("more than %d chains (ask for fewer)", MOST_CHAINS);
	for (; chain_count < typed.count; chain_count++) {
		if (parse(&chains[chain_count], typed.items[chain_count]))
			return -1;
		for (int i = 0; i < chain_count; i++)
			if (!strcmp(chains[i].name, chains[chain_count].name))
				return stop_because("--chain %s comes twice (give it once)",
						    chains[i].name);
	}
	return 0;
}

static void take(const struct task *task, const struct job *job, bool has_ended)
{
	for (struct chain *chain = chains; chain < chains + chain_count; chain++) {
		for (int i = 0; i < chain->stage_count; i++) {
			struct stage *stage = &chain->stages[i];

			if (!is_named(stage->name, task->thread, task->number))
				continue;
			if (!has_ended)
				chain->unended_ns =
					max64(chain->unended_ns, job->end_ns - job->start_ns);
			if (has_ended || i < chain->stage_count - 1)
				stage->jobs[stage->count++ % KEPT_JOBS] = *job;
		}
	}
}

void chains_take(const struct task *task, const struct job *job)
{
	take(task, job, true);
}

void chains_take_unended(const struct task *task, const struct job *job)
{
	take(task, job, false);
}

static struct job *job_at(const struct stage *stage, uint64_t index)
{
	return &stage->jobs[index % KEPT_JOBS];
}

static uint64_t oldest(const struct stage *stage)
{
	return stage->count > KEPT_JOBS ? stage->count - KEPT_JOBS : 0;
}

/* The job that the waker was in. One thread's are in order, so the search starts at the last found.
 */
static bool find_waker(const struct stage *stage, const struct cause *cause, uint64_t *index)
{
	uint64_t first = oldest(stage), count = stage->count - first;
	uint64_t from = stage->last_followed > first ? stage->last_followed - 1 - first : 0;

	for (uint64_t i = 0; i < count; i++) {
		const struct job *job = job_at(stage, *index = first + (from + i) % count);

		if (job->kernel_tid == cause->tid && job->woke_ns <= cause->time_ns &&
		    cause->time_ns <= job->end_ns)
			return true;
	}
	return false;
}

static enum pairing trace_back(const struct chain *chain, uint64_t path[MOST_STAGES],
			       bool (*may_yet_report)(pid_t, int64_t))
{
	for (int at = chain->stage_count - 1; at > 0; at--) {
		const struct job *job = job_at(&chain->stages[at], path[at]);

		if (job->by_timer || job->cause.source != BY_THREAD || !job->cause.time_ns)
			return UNPAIRED;
		if (!find_waker(&chain->stages[at - 1], &job->cause, &path[at - 1]))
			return may_yet_report(job->cause.tid, job->cause.time_ns) ? NOT_YET
										  : UNPAIRED;
	}
	return PAIRED;
}

static struct stream *open_table(const struct chain *chain)
{
	static char names[MOST_STAGES][2][16];
	struct table_spec spec = { .name = "jobs",
				   .task = chain->name,
				   .measures = "end-to-end time",
				   .deadline_ns = chain->deadline_ns };
	struct column *column = spec.columns;

	for (int i = 0; i < chain->stage_count && i < MOST_STAGES; i++) {
		if (!*names[i][0]) {
			sprintf(names[i][0], "stage%d_tid", i + 1);
			sprintf(names[i][1], "stage%d_ns", i + 1);
		}
		*column++ = (struct column){ names[i][0], COLUMN_THREAD, NULL };
		*column++ = (struct column){ names[i][1], COLUMN_PHASE, chain->stages[i].name };
	}
	*column = (struct column){ "floor_ns", COLUMN_FLOOR, NULL };
	return tasks_open_table(&spec);
}

/*
 * Of several jobs in one busy stretch, only the first hand-over is known to be the first job's,
 * and that only if the stage hands nearly every job on.
 */
static bool is_own_hand_over(struct stage *stage, uint64_t index)
{
	const struct job *job = job_at(stage, index);
	bool is_first = index + 1 != stage->last_followed;

	stage->followed += is_first;
	stage->last_followed = index + 1;
	return !job->is_queued &&
	       (!job->may_hold_several || (is_first && 4 * stage->followed > 3 * index));
}

static void put(struct chain *chain, const uint64_t path[MOST_STAGES])
{
	const int last = chain->stage_count - 1;
	const struct job *final = job_at(&chain->stages[last], path[last]);
	int64_t row[FIRST_COLUMN + MAX_COLUMNS], *cell = row + FIRST_COLUMN;
	int64_t at_ns = row[START_NS] = job_at(chain->stages, *path)->start_ns;
	int64_t known_ns = 0; /* of the time before the last stage */

	for (int i = 0; i <= last; i++) {
		int64_t until_ns =
			i < last ? job_at(&chain->stages[i + 1], path[i + 1])->cause.time_ns
				 : final->end_ns;

		if (i < last)
			known_ns = is_own_hand_over(&chain->stages[i], path[i])
					   ? known_ns + until_ns - at_ns
					   : 0;
		*cell++ = job_at(&chain->stages[i], path[i])->tid;
		*cell++ = until_ns - at_ns;
		at_ns = until_ns;
	}
	row[DURATION_NS] = final->end_ns - row[START_NS];
	*cell = job_floor_ns(final) + (final->is_queued ? 0 : known_ns);
	chain->jobs++;
	chain->bounds += *cell < row[DURATION_NS];
	chain->worst_ns = max64(chain->worst_ns, row[DURATION_NS]);
	chain->worst_floor_ns = max64(chain->worst_floor_ns, *cell);
	if (chain->stream || (chain->stream = open_table(chain)))
		tasks_put(chain->stream, row);
}

static void follow(struct chain *chain, bool (*may_yet_report)(pid_t, int64_t))
{
	const int last = chain->stage_count - 1;
	const struct stage *stage = &chain->stages[last];
	uint64_t path[MOST_STAGES];

	if (chain->settled < oldest(stage)) {
		chain->unpaired += oldest(stage) - chain->settled;
		chain->settled = oldest(stage);
	}
	for (; chain->settled < stage->count; chain->settled++) {
		enum pairing pairing;

		path[last] = chain->settled;
		pairing = trace_back(chain, path, may_yet_report);
		if (pairing == NOT_YET && stage->count - chain->settled < KEPT_JOBS / 2)
			return;
		if (pairing == PAIRED)
			put(chain, path);
		else
			chain->unpaired++;
	}
}

void chains_follow(bool (*may_yet_report)(pid_t, int64_t))
{
	for (int i = 0; i < chain_count; i++)
		follow(&chains[i], may_yet_report);
}
