/*
 * Low takes the lock and wakes High. High wakes Middle and asks for the lock. Middle, which never
 * wants the lock, now keeps Low from releasing it, unless Low has inherited High's priority.
 */
#include "inversion.h"

#include "runs.h"
#include "stop.h"
#include "team.h"

static sem_t cues[INVERSION_THREADS];
static int64_t hog_ns, released_ns;
static struct stream *urgent;

static void play_low(struct worker *worker)
{
	bool locks = team.sharing != SHARING_SLOTS;

	worker->began_ns = now_ns();
	if (locks)
		pi_lock(worker);
	released_ns = now_ns();
	sem_post(&cues[HIGH]);
	add_terms_to_slot(worker);
	if (locks)
		pi_unlock();
}

static void play_middle(struct worker *worker)
{
	rt_wait(&cues[MIDDLE]);
	worker->began_ns = now_ns();
	add_terms_to_slot(worker);
	while (now_ns() - worker->began_ns < hog_ns && !stopping())
		;
}

static void play_high(struct worker *worker)
{
	rt_wait(&cues[HIGH]);
	worker->began_ns = now_ns();
	sem_post(&cues[MIDDLE]);
	add_terms(worker);
	if (!stopping())
		stream_put(urgent, (int64_t[]){ released_ns, now_ns() - released_ns, worker->tid });
}

static void play(struct worker *worker)
{
	static void (*const parts[])(struct worker *) = { play_low, play_middle, play_high };

	parts[worker->index](worker);
}

static void make_room(void)
{
	wait_for_room(urgent);
	team_make_room();
}

int inversion_init(int64_t middle_runs_ns)
{
	struct table_spec spec = {
		.name = "urgent",
		.measures = "response time of the high-priority thread",
		.expected_rows = runs_config.count,
		.columns = { { "thread", COLUMN_THREAD, NULL } },
	};

	hog_ns = middle_runs_ns;
	team.work = play;
	runs_config.between = make_room;
	for (int i = 0; i < INVERSION_THREADS; i++)
		sem_init(&cues[i], 0, 0);
	urgent = recorder_stream(recorder_table(&spec), min64(2 * runs_config.count, 1 << 13));
	return urgent ? 0 : -1;
}
