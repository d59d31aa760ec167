/*
 * A periodic task with faults of known cause and size, to test `wcrt explain` on.
 *
 * PLANT lists cases, with commas between. A case is some cycles, and KIND:SIZE words for the faults
 * that strike one of them. After the word `remote:1` the other threads are on another CPU. The list
 * is no option, so that it stays out of the run folder, and the threads' names tell nothing. When
 * each case began, and what each fault cost by this program's own clock, goes to standard output.
 */
#include "planted.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "app.h"
#include "net.h"
#include "periodic.h"

#define CYCLES 26
#define STRUCK_CYCLE 12
#define REMOTE_CPU 1

struct planting {
	const struct fault *fault;
	int64_t size, cost_ns;
};

struct job {
	struct planting *planting;
	struct stranger stranger;
	pthread_t thread;
};

_Thread_local int64_t size;
int64_t struck_ns, answering_ns;
const char *file_path;
void (*before_answering)(int64_t);

static _Thread_local struct planting *current;
static struct periodic periodic = { .period_ns = 2 * MS, .deadline_ns = 2 * MS, .cycles = 4096 };
static struct planting plantings[4], *plantings_end;
static struct job jobs[16], *jobs_end;
static sem_t started, ended;
static bool is_remote;
static int client, served;

void spin_until(int64_t when_ns)
{
	while (now_ns() < when_ns)
		for (volatile int i = 0; i < 200; i++) /* reading the clock is slow to emulate */
			;
}

void report_cost(int64_t ns)
{
	current->cost_ns = ns;
}

static void call(struct planting *planting, void (*hook)(void))
{
	current = planting;
	size = planting ? planting->size : 0;
	if (hook)
		hook();
}

static void serve(void)
{
	char is_struck;

	while (read(served, &is_struck, 1) == 1 && is_struck != 2) {
		if (is_struck)
			before_answering(now_ns() + answering_ns);
		must(write(served, &is_struck, 1) == 1);
	}
}

void ask_server(bool is_struck)
{
	must(write(client, &is_struck, 1) == 1 && read(client, &is_struck, 1) == 1);
}

static bool task(struct cycle *cycle)
{
	if (!cycle->number) {
		struck_ns = cycle->release_ns + STRUCK_CYCLE * periodic.period_ns;
		for (struct job *job = jobs; job < jobs_end; job++)
			sem_post(&started);
	}
	/* In steps, so that being preempted does not shorten it much. */
	for (int i = 0; i < 10; i++)
		spin_until(now_ns() + WORK_NS / 10);
	for (struct planting *one = plantings; cycle->number == STRUCK_CYCLE && one < plantings_end;
	     one++) {
		int64_t start_ns = now_ns();

		call(one, one->fault->strike);
		if (one->fault->strike && !one->cost_ns)
			one->cost_ns = now_ns() - start_ns;
	}
	ask_server(false);
	cycle_mark(cycle);
	return true;
}

static void join_deadline_class(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes = { sizeof(attributes), SCHED_DEADLINE, 0, 0, 0, 30 * MS, 100 * MS, 100 * MS };

	must(!syscall(SYS_sched_setattr, 0, &attributes, 0) ||
	     !stop_because("no deadline class: %m"));
}

static void *run_job(void *argument)
{
	struct job *job = argument;

	if (job->stranger.priority == DEADLINE_CLASS)
		join_deadline_class();
	rt_wait(&started);
	call(job->planting, job->stranger.run);
	rt_wait(&ended); /* its exit would add to the fault */
	return NULL;
}

/* Not through rt_spawn, which would enter the thread and its role in run.json. */
static void start_job(struct planting *planting, struct stranger stranger)
{
	struct sched_param param = { .sched_priority = max64(stranger.priority, 0) };
	struct job *job = jobs_end++;
	pthread_attr_t attributes;
	cpu_set_t remote = { 0 };

	*job = (struct job){ .planting = planting, .stranger = stranger };
	CPU_SET(REMOTE_CPU, &remote);
	pthread_attr_init(&attributes);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, param.sched_priority ? SCHED_FIFO : SCHED_OTHER);
	pthread_attr_setschedparam(&attributes, &param);
	if (is_remote)
		pthread_attr_setaffinity_np(&attributes, sizeof(remote), &remote);
	must(!pthread_create(&job->thread, &attributes, run_job, job));
	pthread_setname_np(job->thread, (char[]){ 't', '0' + (job - jobs), '\0' });
}

static void read_case(char *words)
{
	plantings_end = plantings;
	is_remote = false;
	periodic.cycles = CYCLES;
	for (char *word; (word = strtok(words, ": ")); words = NULL) {
		const struct fault *fault = faults;
		int64_t given = atoll(strtok(NULL, " ") ?: "0");

		while (fault->name && strcmp(word, fault->name))
			fault++;
		if (fault->name)
			*plantings_end++ = (struct planting){ fault, given, 0 };
		else
			must((is_remote = !strcmp(word, "remote")) ||
			     !stop_because("PLANT has no fault '%s'", word));
		periodic.cycles +=
			(strcmp(word, "fair") ? given * US : 110 * MS) / periodic.period_ns;
	}
}

static void run_case(char *words)
{
	printf("case %" PRId64 "\n", now_ns());
	read_case(words);
	jobs_end = jobs;
	start_job(NULL, (struct stranger){ 70, serve });
	for (struct planting *one = plantings; one < plantings_end; one++)
		for (size_t i = 0; i < ARRAY_SIZE(one->fault->strangers); i++)
			if (one->fault->strangers[i].run)
				start_job(one, one->fault->strangers[i]);
	for (struct planting *one = plantings; one < plantings_end; one++)
		call(one, one->fault->prepare);
	usleep(2 * MS / US); /* for the new threads to settle */

	periodic_run(&periodic, task);

	must(write(client, "\2", 1) == 1);
	for (struct job *job = jobs; job < jobs_end; job++)
		sem_post(&ended);
	for (struct job *job = jobs; job < jobs_end; job++)
		pthread_join(job->thread, NULL);
	for (struct planting *one = plantings; one < plantings_end; one++) {
		call(one, one->fault->clear);
		printf("planted %s %" PRId64 "\n", one->fault->name, one->cost_ns);
	}
}

static void connect_to_server(void)
{
	struct address address;
	int listener = -1;

	must(!address_parse("127.0.0.1:0", &address) && (listener = tcp_listen(&address)) >= 0);
	must((client = tcp_connect(&address, SECOND)) >= 0);
	must((served = accept(listener, NULL, NULL)) >= 0);
}

int main(int argc, char **argv)
{
	static const struct column phases[] = { { "work_ns", COLUMN_PHASE, "work" }, { 0 } };
	static const struct option_spec options[] = { TEXT("file", &file_path, "PATH", "to write"),
						      { 0 } };
	char *plan = getenv("PLANT");

	options_add(options);
	app.memory = MEMORY_UNLOCKED;
	app_parse(argc, argv, "periodic", "A periodic task with planted faults.");
	app_prepare();
	must(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	faults_init();
	connect_to_server();
	sem_init(&started, 0, 0);
	sem_init(&ended, 0, 0);
	must(!periodic_init(&periodic, phases) && !rt_become("periodic", "task", &app.task));
	app_start(NULL);
	while (plan)
		run_case(strsep(&plan, ","));
	return app_finish();
}
