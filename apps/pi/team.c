#include "team.h"

#include <unistd.h>

#include "app.h"
#include "runs.h"

/* A thread waits this long for the others to be on their CPUs, which may be busy. */
#define GATHER_NS (500 * US)
#define WAIT_ROWS (1 << 19) /* shared among the threads */
#define TERMS_BETWEEN_LOOKS 4096

struct team team = { .terms = 4000, .work = work_together };

static struct {
	_Alignas(CACHE_LINE) pthread_mutex_t lock;
	double total;
	_Atomic int64_t takings; /* written under the lock, read by those who wait for it */
} shared;

static struct worker workers[MOST_THREADS];
static pthread_barrier_t start;
static sem_t all_done;
static atomic_int arrived, working;
static int quorum;
static int64_t run_number;
static bool disbanded;

static int64_t takings(void)
{
	return atomic_load_explicit(&shared.takings, memory_order_relaxed);
}

static void wait_for_lock(struct worker *worker)
{
	int64_t start_ns = now_ns(), before = takings();

	pthread_mutex_lock(&shared.lock);
	stream_put(worker->waits, (int64_t[]){ start_ns, now_ns() - start_ns, worker->tid,
					       run_number, takings() - before });
}

/* Trying first keeps the clock out of the uncontended path, where it would cost more than the lock.
 */
PROBE_POINT void pi_lock(struct worker *worker)
{
	if (pthread_mutex_trylock(&shared.lock))
		wait_for_lock(worker);
	atomic_store_explicit(&shared.takings, takings() + 1, memory_order_relaxed);
}

void pi_unlock(void)
{
	pthread_mutex_unlock(&shared.lock);
}

static double term(int64_t k)
{
	double x = (k + 0.5) / team.terms;

	return 4 / (1 + x * x);
}

static bool goes_on(const struct worker *worker, int64_t k)
{
	return k < worker->end_term && (k % TERMS_BETWEEN_LOOKS || !stopping());
}

void add_terms_to_slot(struct worker *worker)
{
	for (int64_t k = worker->first_term; goes_on(worker, k); k++)
		worker->slot += term(k);
}

static void add_terms_under_lock(struct worker *worker)
{
	for (int64_t k = worker->first_term; goes_on(worker, k); k++) {
		pi_lock(worker);
		shared.total += term(k);
		pi_unlock();
	}
}

void add_terms(struct worker *worker)
{
	if (team.sharing == SHARING_SLOTS)
		add_terms_to_slot(worker);
	else
		add_terms_under_lock(worker);
}

/* Waking a thread can take longer than all its terms: without this they would rarely meet. */
void work_together(struct worker *worker)
{
	int64_t give_up_ns = now_ns() + GATHER_NS;

	for (arrived++; arrived < quorum && now_ns() < give_up_ns;)
		;
	worker->began_ns = now_ns();
	add_terms(worker);
}

/*
 * Unless a CPU is idle, the scheduler tends to wake every thread on the waker's CPU, one after
 * another. So each sleeps on a CPU of its own, as far as they go round, and has them all back once
 * awake.
 */
static void sleep_until_start(const struct worker *worker)
{
	if (quorum > 1)
		sched_setaffinity(0, sizeof(worker->home), &worker->home);
	pthread_barrier_wait(&start);
	if (quorum > 1)
		sched_setaffinity(0, sizeof(app.task.cpus), &app.task.cpus);
}

static void *serve(void *argument)
{
	struct worker *worker = argument;

	worker->tid = gettid();
	for (;;) {
		sleep_until_start(worker);
		if (disbanded)
			return NULL;
		worker->slot = 0;
		team.work(worker);
		worker->ended_ns = now_ns();
		if (!stopping())
			stream_put(worker->times,
				   (int64_t[]){ worker->began_ns,
						worker->ended_ns - worker->began_ns, worker->tid,
						run_number,
						worker->end_term - worker->first_term });
		if (!--working)
			sem_post(&all_done);
	}
}

struct sum team_run(int64_t number)
{
	struct sum sum = { .began_ns = INT64_MAX };

	run_number = number;
	shared.total = 0;
	arrived = 0;
	working = team.threads;
	pthread_barrier_wait(&start);
	rt_wait(&all_done);
	for (int i = 0; i < team.threads; i++) {
		shared.total += workers[i].slot;
		sum.began_ns = min64(sum.began_ns, workers[i].began_ns);
	}
	sum.pi = shared.total / team.terms;
	return sum;
}

void team_make_room(void)
{
	for (int i = 0; i < team.threads; i++) {
		wait_for_room(workers[i].times);
		if (workers[i].waits)
			wait_for_room(workers[i].waits);
	}
}

static int make_streams(void)
{
	struct table_spec times_spec = {
		.name = "threads",
		.measures = "time of a thread",
		.expected_rows = runs_config.count * team.threads,
		.columns = { { "thread", COLUMN_THREAD, NULL },
			     { "run", COLUMN_COUNTER, NULL },
			     { "terms", COLUMN_COUNTER, NULL } },
	};
	struct table_spec waits_spec = {
		.name = "waits",
		.measures = "wait for the lock",
		.columns = { { "thread", COLUMN_THREAD, NULL },
			     { "run", COLUMN_COUNTER, NULL },
			     { "overtaken", COLUMN_COUNTER,
			       "times that others took the lock meanwhile" } },
	};
	struct table *times = recorder_table(&times_spec);
	struct table *waits = team.sharing == SHARING_SLOTS ? NULL : recorder_table(&waits_spec);
	int64_t most_waits = runs_config.count * (team.terms / team.threads + 1);

	for (struct worker *worker = workers; worker < workers + team.threads; worker++) {
		worker->times = recorder_stream(times, min64(2 * runs_config.count, 1 << 13));
		if (waits)
			worker->waits = recorder_stream(
				waits, 2 * min64(most_waits, WAIT_ROWS / team.threads / 2));
	}
	return stopping() ? -1 : 0;
}

static int make_lock(void)
{
	pthread_mutexattr_t attributes;
	int error;

	pthread_mutexattr_init(&attributes);
	if (team.sharing == SHARING_INHERIT)
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	error = pthread_mutex_init(&shared.lock, &attributes);
	if (error)
		return stop_because(
			"cannot make the mutex: %s (--sharing inherit needs CONFIG_FUTEX_PI)",
			strerror(error));
	return 0;
}

static int nth_cpu(const cpu_set_t *cpus, int n)
{
	int cpu = 0;

	while (!CPU_ISSET(cpu, cpus) || n--)
		cpu++;
	return cpu;
}

static int start_worker(int index)
{
	struct placement placement = app_helper(team.priorities[index], NULL, app.task.cpus);
	struct worker *worker = &workers[index];

	if (app.policy == POLICY_DEADLINE)
		placement = app.task;
	worker->index = index;
	CPU_SET(nth_cpu(&placement.cpus, index % CPU_COUNT(&placement.cpus)), &worker->home);
	worker->first_term = team.terms * index / team.threads;
	worker->end_term = team.terms * (index + 1) / team.threads;
	snprintf(worker->name, sizeof(worker->name), "t%d", index);
	return rt_spawn(&worker->thread, worker->name, "task", &placement, serve, worker);
}

int team_start(void)
{
	quorum = min64(team.threads, CPU_COUNT(&app.task.cpus));
	pthread_barrier_init(&start, NULL, team.threads + 1);
	sem_init(&all_done, 0, 0);
	if (make_lock() || make_streams())
		return -1;
	for (int i = 0; i < team.threads; i++)
		if (start_worker(i))
			return -1;
	return 0;
}

void team_finish(void)
{
	disbanded = true;
	pthread_barrier_wait(&start);
	for (int i = 0; i < team.threads; i++)
		pthread_join(workers[i].thread, NULL);
}
