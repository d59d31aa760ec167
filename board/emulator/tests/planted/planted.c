/*
 * A periodic task with faults of known cause and size, to test `wcrt explain` on.
 *
 * PLANT lists cases, with commas between. A case is some cycles, and KIND:SIZE words for the faults
 * that strike one of them. The list is no option, so that it stays out of the run folder, and every
 * case has the same threads under names that tell nothing. When each case began, and what each
 * fault cost by this program's own clock, goes to standard output.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "app.h"
#include "files.h"
#include "net.h"
#include "periodic.h"

#define CYCLES 26
#define STRUCK_CYCLE 12
#define WORK_NS (200 * US)
#define PAGE 4096
#define STARVE_NS (110 * MS)
#define FAIR_SERVER "/sys/kernel/debug/sched/fair_server/cpu0/"

enum kind {
	HOG,
	EARLY_HOG,
	DISK,
	JOURNAL,
	BUSY_SERVER,
	SLEEPY_SERVER,
	BUSY_HOLDER,
	SLEEPY_HOLDER,
	FAULTS,
	FAIR,
	KINDS
};

static const char *const kind_names[] = { "hog",	 "early-hog",	  "disk",
					  "journal",	 "busy-server",	  "sleepy-server",
					  "busy-holder", "sleepy-holder", "faults",
					  "fair" };

/* In microseconds; for faults, in pages. */
static int64_t sizes[KINDS], costs_ns[KINDS];

static struct periodic periodic = { .period_ns = 2 * MS, .deadline_ns = 2 * MS, .cycles = 4096 };
static int64_t struck_ns;
static sem_t started, ended;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int64_t asked_ns;
static int client, served, slow_disk, file;
static char *block, *pages;

static void spin_until(int64_t when_ns)
{
	while (now_ns() < when_ns)
		for (volatile int i = 0; i < 200; i++) /* reading the clock is slow to emulate */
			;
}

static void stay_until(enum kind kind, int64_t from_ns)
{
	int64_t until_ns = from_ns + sizes[kind] * US;

	if (kind == SLEEPY_SERVER || kind == SLEEPY_HOLDER)
		sleep_until(until_ns);
	else
		spin_until(until_ns);
	costs_ns[kind] = now_ns() - from_ns;
}

static void *hog(void *unused)
{
	enum kind kind = sizes[HOG] ? HOG : EARLY_HOG;

	rt_wait(&started);
	if (sizes[kind] && sleep_until(struck_ns + (kind == HOG ? WORK_NS / 2 : -30 * US)))
		stay_until(kind, max64(now_ns(), struck_ns));
	rt_wait(&ended); /* its exit would add to the fault */
	return unused;
}

static void *holder(void *unused)
{
	enum kind kind = sizes[BUSY_HOLDER] ? BUSY_HOLDER : SLEEPY_HOLDER;

	rt_wait(&started);
	if (!sizes[kind] || !sleep_until(struck_ns - 300 * US))
		return unused;
	pthread_mutex_lock(&lock);
	while (asked_ns < struck_ns)
		spin_until(now_ns() + US);
	stay_until(kind, asked_ns);
	pthread_mutex_unlock(&lock);
	return unused;
}

static void *server(void *unused)
{
	enum kind kind = sizes[BUSY_SERVER] ? BUSY_SERVER : SLEEPY_SERVER;
	char number;

	for (int64_t left = periodic.cycles; left; left--) {
		must(read(served, &number, 1) == 1);
		if (number == STRUCK_CYCLE && sizes[kind])
			stay_until(kind, now_ns());
		must(write(served, &number, 1) == 1);
	}
	return unused;
}

/* Two of these, both less urgent than the task: the real-time one starves the normal one. */
static void *spinner(void *unused)
{
	rt_wait(&started);
	if (sizes[FAIR] && sleep_until(struck_ns - (sched_getscheduler(0) == SCHED_OTHER) * MS))
		spin_until(struck_ns + STARVE_NS);
	return unused;
}

static void touch_pages(void)
{
	for (int64_t page = 0; page < sizes[FAULTS]; page++)
		((volatile char *)pages)[page * PAGE] = 1;
}

static void write_slow_disk(void)
{
	must(pwrite(slow_disk, block, PAGE, 0) == PAGE);
}

static void commit_journal(void)
{
	must(write(file, block, PAGE) == PAGE && !fsync(file));
}

static void strike(enum kind kind, void (*fault)(void))
{
	int64_t start_ns = now_ns();

	if (sizes[kind]) {
		fault();
		costs_ns[kind] = now_ns() - start_ns;
	}
}

static bool task(struct cycle *cycle)
{
	char number = cycle->number;

	if (!cycle->number) {
		struck_ns = cycle->release_ns + STRUCK_CYCLE * periodic.period_ns;
		for (int waiting = 4; waiting; waiting--)
			sem_post(&started);
	}
	for (int i = 0; i < 10;
	     i++) /* in steps, so that being preempted does not shorten it much */
		spin_until(now_ns() + WORK_NS / 10);
	asked_ns = now_ns();
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	must(write(client, &number, 1) == 1 && read(client, &number, 1) == 1);
	if (cycle->number == STRUCK_CYCLE) {
		strike(FAULTS, touch_pages);
		strike(DISK, write_slow_disk);
		strike(JOURNAL, commit_journal);
	}
	cycle_mark(cycle);
	return true;
}

static void read_case(char *words)
{
	int64_t stall_ns = 0;

	memset(sizes, 0, sizeof(sizes));
	memset(costs_ns, 0, sizeof(costs_ns));
	for (char *word; (word = strtok(words, ": ")); words = NULL) {
		int kind = 0;

		while (kind < KINDS && strcmp(word, kind_names[kind]))
			kind++;
		must(kind < KINDS || !stop_because("PLANT has no fault '%s'", word));
		sizes[kind] = atoll(strtok(NULL, " ") ?: "0");
		stall_ns += kind == FAIR ? STARVE_NS : sizes[kind] * US;
	}
	periodic.cycles = CYCLES + stall_ns / periodic.period_ns;
}

/* Not through rt_spawn, which would enter the thread and its role in run.json. */
static pthread_t start_stranger(const char *name, int priority, void *(*run)(void *))
{
	struct sched_param param = { .sched_priority = priority };
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, priority ? SCHED_FIFO : SCHED_OTHER);
	pthread_attr_setschedparam(&attributes, &param);
	must(!pthread_create(&thread, &attributes, run, NULL));
	pthread_setname_np(thread, name);
	return thread;
}

static void set_number(const char *path, int64_t value)
{
	int fd = open(path, O_WRONLY);

	must(dprintf(fd, "%" PRId64, value) > 0 || !cannot_write(path));
	close(fd);
}

static void set_fair_server(int64_t runtime_ns, int64_t period_ns)
{
	set_number(FAIR_SERVER "runtime", runtime_ns);
	set_number(FAIR_SERVER "period", period_ns);
}

static void run_with_strangers(void)
{
	pthread_t strangers[] = {
		start_stranger("a", 90, hog),	 start_stranger("b", 40, holder),
		start_stranger("c", 70, server), start_stranger("d", 10, spinner),
		start_stranger("e", 0, spinner),
	};

	periodic_run(&periodic, task);
	sem_post(&ended);
	for (size_t i = 0; i < ARRAY_SIZE(strangers); i++)
		pthread_join(strangers[i], NULL);
}

static void run_case(char *words)
{
	char disk[32];

	printf("case %" PRId64 "\n", now_ns());
	read_case(words);
	snprintf(disk, sizeof(disk), "/dev/slow%" PRId64, sizes[DISK]); /* periodic.sh made it */
	slow_disk = open(disk, O_WRONLY | O_DIRECT);
	pages = mmap(NULL, (sizes[FAULTS] + 1) * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	/* Its own 50 ms in each second would take a second of spinning to bring on. */
	if (sizes[FAIR])
		set_fair_server(sizes[FAIR] * US, STARVE_NS * 2 / 3);

	run_with_strangers();

	if (sizes[FAIR])
		set_fair_server(50 * MS, SECOND);
	close(slow_disk);
	for (int kind = 0; kind < KINDS; kind++)
		if (costs_ns[kind])
			printf("planted %s %" PRId64 "\n", kind_names[kind], costs_ns[kind]);
}

static void open_everything(const char *path)
{
	struct address address;
	int listener = -1;

	must((block = allocate(PAGE)) && !prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	file = open(path, O_WRONLY | O_CREAT, 0600);
	must(!address_parse("127.0.0.1:0", &address) && (listener = tcp_listen(&address)) >= 0);
	must((client = tcp_connect(&address, SECOND)) >= 0);
	must((served = accept(listener, NULL, NULL)) >= 0);
	sem_init(&started, 0, 0);
	sem_init(&ended, 0, 0);
}

int main(int argc, char **argv)
{
	static const struct column phases[] = { { "work_ns", COLUMN_PHASE, "work" }, { 0 } };
	static const char *path;
	static const struct option_spec options[] = { TEXT("file", &path, "PATH", "to write"),
						      { 0 } };
	char *plan = getenv("PLANT");

	options_add(options);
	app.memory = MEMORY_UNLOCKED;
	app_parse(argc, argv, "periodic", "A periodic task with planted faults.");
	app_prepare();
	open_everything(path);
	must(!periodic_init(&periodic, phases) && !rt_become("periodic", "task", &app.task));
	app_start(NULL);
	while (plan)
		run_case(strsep(&plan, ","));
	return app_finish();
}
