#include "runs.h"

#include <assert.h>

#include "app.h"

/* The kernel stops a real-time task that leaves others under a twentieth of the CPU. */
#define WORK_PER_REST 8

enum { STATUS = FIRST_COLUMN, NUMBER, FIRST_OF_WORKLOAD };

struct runs_config runs_config = { .pause_ns = -1 };

const struct option_spec runs_options[] = {
	COUNT("runs", &runs_config.count, 1, MOST_RUNS, "how many; unset, 1000"),
	DURATION("pause", &runs_config.pause_ns, 0, DAY,
		 "between runs; unset, none, or an eighth of a run under a real-time policy"),
	{ 0 },
};

static struct stream *stream;

int runs_init(const struct column *columns)
{
	struct table_spec spec = {
		.name = "runs",
		.measures = "response time",
		.expected_rows = runs_config.count,
		.columns = { { "status", COLUMN_STATUS, NULL }, { "run", COLUMN_COUNTER, NULL } },
	};

	for (int i = FIRST_OF_WORKLOAD - FIRST_COLUMN; columns->name; i++) {
		assert(i < MAX_COLUMNS);
		spec.columns[i] = *columns++;
	}
	stream = recorder_stream(recorder_table(&spec), min64(2 * runs_config.count, 1 << 14));
	return stream ? 0 : -1;
}

void wait_for_room(const struct stream *ring)
{
	while (ring->head - ring->tail > (ring->mask + 1) / 2 && sleep_until(now_ns() + MS))
		;
}

static void rest_after(int64_t duration_ns)
{
	int64_t pause_ns = runs_config.pause_ns;

	if (pause_ns < 0)
		pause_ns = app.policy == POLICY_OTHER ? 0 : duration_ns / WORK_PER_REST;
	sleep_until(now_ns() + pause_ns);
	wait_for_room(stream);
}

void runs_repeat(enum outcome (*work)(struct turn *))
{
	for (int64_t number = 0; number < runs_config.count && !stopping(); number++) {
		struct turn turn = { .number = number, .next_column = FIRST_OF_WORKLOAD };
		enum outcome outcome;

		if (runs_config.between)
			runs_config.between();
		turn.start_ns = turn.phase_start_ns = now_ns();
		outcome = work(&turn);
		if (outcome == RUN_ABANDONED)
			return;
		turn.row[START_NS] = turn.start_ns;
		turn.row[DURATION_NS] =
			(outcome == RUN_DONE ? turn.phase_start_ns : now_ns()) - turn.start_ns;
		turn.row[STATUS] = outcome;
		turn.row[NUMBER] = number;
		stream_put(stream, turn.row);
		if (number + 1 < runs_config.count)
			rest_after(turn.row[DURATION_NS]);
	}
}
