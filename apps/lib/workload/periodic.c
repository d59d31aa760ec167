#include "periodic.h"

#include "recorder.h"
#include "stop.h"

enum { STATUS = FIRST_COLUMN, WAKE_NS };

/* Lets the recorder's thread and the disk settle after run.json. */
#define FIRST_RELEASE_NS (20 * MS)

/* A stream of this size outlasts a recorder that the load starves for half a minute. */
static int64_t stream_rows(const struct periodic *periodic)
{
	return min64(periodic->cycles,
		     min64(max64(30 * SECOND / periodic->period_ns, 4096), 1 << 17));
}

int periodic_init(struct periodic *periodic, const struct column *phases)
{
	struct table_spec spec = {
		.name = "cycles",
		.measures = "response time",
		.period_ns = periodic->period_ns,
		.deadline_ns = periodic->deadline_ns,
		.expected_rows = periodic->cycles,
		.columns = { { "status", COLUMN_STATUS, NULL },
			     { "wake_ns", COLUMN_PHASE, "wake-up latency" } },
	};

	for (int i = 0; phases[i].name; i++)
		spec.columns[WAKE_NS + 1 + i - FIRST_COLUMN] = phases[i];
	periodic->stream = recorder_stream(recorder_table(&spec), stream_rows(periodic));
	return periodic->stream ? 0 : -1;
}

static void record(const struct periodic *periodic, int64_t *row, enum span_status status,
		   int64_t end_ns)
{
	row[STATUS] = status;
	row[DURATION_NS] = span_duration(end_ns - row[START_NS], status, periodic->period_ns,
					 periodic->deadline_ns);
	stream_put(periodic->stream, row);
}

/*
 * Records the releases that passed before end_ns as skipped. Each lasts until the next release
 * that runs, the earliest that its work can be taken up. Returns how many there were.
 */
static int64_t skip_overrun(const struct periodic *periodic, const struct cycle *late,
			    int64_t end_ns)
{
	int64_t passed = (end_ns - late->release_ns) / periodic->period_ns;
	int64_t resume_ns = late->release_ns + (passed + 1) * periodic->period_ns;
	int64_t skipped = min64(passed, periodic->cycles - 1 - late->number);

	for (int64_t i = 1; i <= skipped; i++) {
		int64_t row[FIRST_COLUMN + MAX_COLUMNS] = { late->release_ns +
							    i * periodic->period_ns };

		record(periodic, row, SPAN_SKIPPED, resume_ns);
	}
	return skipped;
}

/* What was so when the task was last seen to be over a second behind. */
struct lag {
	int64_t seen_ns, behind_ns, cpu_ns;
};

/*
 * A real-time task that needs more than its CPU starves the interrupt threads there, and with them
 * SSH. A stall or a slow disk is not that: then the task is catching up, or leaves the CPU idle.
 */
static void stop_a_runaway(struct lag *last, int64_t end_ns, int64_t behind_ns)
{
	struct lag now = { end_ns, behind_ns, 0 };

	if (behind_ns < SECOND || end_ns - last->seen_ns < SECOND)
		return;
	now.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (last->seen_ns && behind_ns > last->behind_ns && rt_granted(0).priority &&
	    now.cpu_ns - last->cpu_ns > (end_ns - last->seen_ns) / 10 * 9)
		stop_because(
			"the task takes its whole CPU and still falls behind (give it a longer --period)");
	*last = now;
}

void periodic_run(const struct periodic *periodic, bool (*task)(struct cycle *))
{
	int64_t first_ns = now_ns() + FIRST_RELEASE_NS;
	struct lag lag = { 0 };

	for (int64_t number = 0; number < periodic->cycles; number++) {
		int64_t release_ns = first_ns + number * periodic->period_ns;
		struct cycle cycle = {
			.number = number,
			.release_ns = release_ns,
			.phase_start_ns = release_ns,
			.next_phase = WAKE_NS,
			.row = { release_ns },
		};
		int64_t end_ns;
		bool done;

		if (!sleep_until(release_ns))
			return;
		cycle_mark(&cycle);
		done = task(&cycle);
		end_ns = now_ns();
		record(periodic, cycle.row, done ? SPAN_DONE : SPAN_FAILED, end_ns);
		stop_a_runaway(&lag, end_ns, end_ns - release_ns);
		if (periodic->overrun == OVERRUN_SKIP)
			number += skip_overrun(periodic, &cycle, end_ns);
	}
}
