/* The faults. The task's priority is 80. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "planted.h"
#include "process.h"

#define PAGE 4096
#define STARVE_NS (110 * MS)
#define FAIR_SERVER "/sys/kernel/debug/sched/fair_server/cpu0/"
#define CGROUPS "/sys/fs/cgroup/"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, inheriting,
		       guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static bool is_produced;
static int slow_disk, file, file_again, shared, to_task[2], to_waker[2];
static char *block, *pages;
static pid_t child;

/* When the task comes to strike. */
static int64_t asked_ns(void)
{
	return struck_ns + WORK_NS;
}

static int64_t due_ns(void)
{
	return asked_ns() + size * US;
}

static void sleep_till(int64_t when_ns)
{
	sleep_until(when_ns);
}

static void set_number(const char *path, int64_t value)
{
	int fd = open(path, O_WRONLY);

	must(dprintf(fd, "%" PRId64, value) > 0 || !cannot_write(path));
	close(fd);
}

static void compute(void)
{
	spin_until(now_ns() + size * US);
}

static void nap(void)
{
	sleep_till(now_ns() + size * US);
}

static void hog_from(int64_t from_ns)
{
	sleep_till(from_ns);
	from_ns = max64(now_ns(), struck_ns);
	spin_until(from_ns + size * US);
	report_cost(now_ns() - from_ns);
}

static void hog(void)
{
	hog_from(struck_ns + WORK_NS / 2);
}

static void early_hog(void)
{
	hog_from(struck_ns - 30 * US);
}

/* Two of these, both less urgent than the task: the real-time one starves the normal one. */
static void starve(void)
{
	sleep_till(struck_ns - (sched_getscheduler(0) == SCHED_OTHER) * MS);
	spin_until(struck_ns + STARVE_NS);
}

/* Its own 50 ms in each second would take a second of spinning to bring on. */
static void hasten_fair_server(void)
{
	set_number(FAIR_SERVER "runtime", size * US);
	set_number(FAIR_SERVER "period", STARVE_NS * 2 / 3);
}

static void restore_fair_server(void)
{
	set_number(FAIR_SERVER "runtime", 50 * MS);
	set_number(FAIR_SERVER "period", SECOND);
}

/* periodic.sh made the cgroup. Only a normal thread is held to its limit. */
static void enter_cgroup(void)
{
	must(!rt_set_priority(0, &(struct placement){ .policy = SCHED_OTHER }));
	set_number(CGROUPS "limited/cgroup.threads", gettid());
}

static void leave_cgroup(void)
{
	set_number(CGROUPS "cgroup.threads", gettid());
	must(!rt_set_priority(0, &(struct placement){ .policy = SCHED_FIFO, .priority = 80 }));
}

static void use_up_quota(void)
{
	int64_t last_ns, gap_ns, lost_ns = 0;

	set_number(CGROUPS "limited/cpu.max", 1000);
	do {
		spin_until((last_ns = now_ns()) + 5 * US);
		gap_ns = now_ns() - last_ns;
		lost_ns += gap_ns > 500 * US ? gap_ns : 0;
	} while (gap_ns < 10 * MS);
	set_number(CGROUPS "limited/cpu.max", 9000);
	report_cost(lost_ns);
}

static void keep_cpu_busy(void)
{
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	sleep_till(asked_ns());
	spin_until(due_ns());
}

static void ask_busy_server(void)
{
	before_answering = spin_until;
	answering_ns = size * US;
	ask_server(true);
}

static void ask_sleepy_server(void)
{
	before_answering = sleep_till;
	answering_ns = size * US;
	ask_server(true);
}

static void open_slow_disk(void)
{
	char disk[32];

	snprintf(disk, sizeof(disk), "/dev/slow%" PRId64, size); /* periodic.sh made it */
	must((slow_disk = open(disk, O_WRONLY | O_DIRECT)) >= 0);
}

static void close_slow_disk(void)
{
	close(slow_disk);
}

static void write_slow_disk(void)
{
	must(pwrite(slow_disk, block, PAGE, 0) == PAGE);
}

static void commit_journal(void)
{
	must(write(file, block, PAGE) == PAGE && !fsync(file));
}

static void hold(pthread_mutex_t *mutex, void (*stay)(int64_t))
{
	sleep_till(struck_ns - 300 * US);
	pthread_mutex_lock(mutex);
	stay(due_ns());
	pthread_mutex_unlock(mutex);
}

static void log_to_disk(int64_t unused)
{
	(void)unused;
	write_slow_disk();
}

static void stay_briefly(int64_t unused)
{
	(void)unused;
	spin_until(asked_ns() + 200 * US);
}

static void hold_busily(void)
{
	hold(&lock, spin_until);
}

static void hold_asleep(void)
{
	hold(&lock, sleep_till);
}

static void hold_while_logging(void)
{
	hold(&lock, log_to_disk);
}

static void hold_briefly(void)
{
	hold(&lock, stay_briefly);
}

static void hold_inheriting(void)
{
	hold(&inheriting, spin_until);
}

static void preempt_holder(void)
{
	sleep_till(asked_ns() + 100 * US);
	spin_until(due_ns());
}

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

static void take_inheriting(void)
{
	pthread_mutex_lock(&inheriting);
	pthread_mutex_unlock(&inheriting);
}

static void announce(void)
{
	pthread_mutex_lock(&guard);
	is_produced = true;
	pthread_mutex_unlock(&guard);
	pthread_cond_signal(&condition);
}

static void produce(void)
{
	sleep_till(struck_ns);
	spin_until(due_ns());
	announce();
}

static void produce_under_lock(void)
{
	sleep_till(struck_ns);
	take_lock();
	announce();
}

static void consume(void)
{
	pthread_mutex_lock(&guard);
	while (!is_produced)
		pthread_cond_wait(&condition, &guard);
	is_produced = false;
	pthread_mutex_unlock(&guard);
}

static void fill_pipe(void)
{
	sleep_till(struck_ns);
	spin_until(due_ns());
	must(write(to_task[1], "", 1) == 1);
}

static void read_pipe(void)
{
	must(read(to_task[0], block, 1) == 1);
}

static void hold_file(void)
{
	sleep_till(struck_ns - 300 * US);
	flock(file_again, LOCK_EX);
	spin_until(due_ns());
	flock(file_again, LOCK_UN);
}

static void lock_file(void)
{
	flock(file, LOCK_EX);
	flock(file, LOCK_UN);
}

static void map_pages(void)
{
	pages = mmap(NULL, size * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void touch_pages(void)
{
	for (int64_t page = 0; page < size; page++)
		((volatile char *)pages)[page * PAGE] = 1;
}

static void fill_pages(void)
{
	map_pages();
	touch_pages();
}

static void unmap_pages(void)
{
	munmap(pages, size * PAGE);
}

static void share_pages(void)
{
	fill_pages();
	if (!(child = process_fork()))
		_exit(pause());
}

static void end_sharing(void)
{
	kill(child, SIGKILL);
	process_wait(child);
	unmap_pages();
}

static void protect_pages(void)
{
	sleep_till(asked_ns() - 150 * US);
	mprotect(pages, size * PAGE, PROT_READ);
}

static void change_own_map(void)
{
	mprotect(block, PAGE, PROT_READ | PROT_WRITE);
}

static void write_much(void)
{
	sleep_till(asked_ns() - 150 * US);
	must(pwrite(shared, pages, size * PAGE, 0) > 0);
}

static void write_a_byte(void)
{
	must(pwrite(shared, "", 1, 0) == 1);
}

static void be_stopped(void)
{
	must(write(to_waker[1], &size, sizeof(size)) > 0);
	raise(SIGSTOP);
}

static void continue_parent_when_asked(void)
{
	while (read(to_waker[0], &size, sizeof(size)) > 0) {
		nap();
		kill(getppid(), SIGCONT);
	}
	_exit(0);
}

static void handle(int number)
{
	(void)number;
	compute();
}

static void be_signalled(void)
{
	raise(SIGUSR1);
}

void faults_init(void)
{
	pthread_mutexattr_t attributes;

	must(!pipe(to_task) && !pipe(to_waker) && (block = allocate(PAGE)));
	if (!process_fork())
		continue_parent_when_asked();
	file = open(file_path, O_WRONLY | O_CREAT, 0600);
	file_again = open(file_path, O_WRONLY);
	shared = memfd_create("shared", 0);
	signal(SIGUSR1, handle);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting, &attributes);
}

#define SLOW_DISK .prepare = open_slow_disk, .clear = close_slow_disk
#define FULL_PAGES .prepare = fill_pages, .clear = unmap_pages
#define IN_CGROUP .prepare = enter_cgroup, .clear = leave_cgroup, .strike = use_up_quota

/* clang-format off */
const struct fault faults[] = {
	{ "compute", .strike = compute },
	{ "nap", .strike = nap },
	{ "hog", .strangers = { { 90, hog } } },
	{ "early-hog", .strangers = { { 90, early_hog } } },
	{ "deadline-hog", .strangers = { { DEADLINE_CLASS, hog } } },
	{ "fair", hasten_fair_server, restore_fair_server, .strangers = { { 10, starve }, { 0, starve } } },
	{ "cgroup", IN_CGROUP },
	{ "busy-cgroup", IN_CGROUP, .strangers = { { 0, keep_cpu_busy } } },
	{ "busy-server", .strike = ask_busy_server },
	{ "sleepy-server", .strike = ask_sleepy_server },
	{ "disk", SLOW_DISK, .strike = write_slow_disk },
	{ "journal", .strike = commit_journal },
	{ "busy-holder", .strike = take_lock, .strangers = { { 40, hold_busily } } },
	{ "sleepy-holder", .strike = take_lock, .strangers = { { 40, hold_asleep } } },
	{ "inheriting", .strike = take_inheriting, .strangers = { { 40, hold_inheriting } } },
	{ "inversion", .strike = take_lock, .strangers = { { 40, hold_briefly }, { 60, preempt_holder } } },
	{ "holders-hog", .strike = take_lock, .strangers = { { 40, hold_briefly }, { 90, preempt_holder } } },
	{ "logger", SLOW_DISK, .strike = take_lock, .strangers = { { 0, hold_while_logging } } },
	{ "chain", SLOW_DISK, .strike = consume, .strangers = { { 0, hold_while_logging }, { 50, produce_under_lock } } },
	{ "condition", .strike = consume, .strangers = { { 50, produce } } },
	{ "pipe", .strike = read_pipe, .strangers = { { 50, fill_pipe } } },
	{ "flock", .strike = lock_file, .strangers = { { 40, hold_file } } },
	{ "faults", map_pages, unmap_pages, .strike = touch_pages },
	{ "cow", share_pages, end_sharing, .strike = touch_pages },
	{ "map-lock", FULL_PAGES, .strike = change_own_map, .strangers = { { 40, protect_pages } } },
	{ "inode-lock", FULL_PAGES, .strike = write_a_byte, .strangers = { { 40, write_much } } },
	{ "stop", .strike = be_stopped },
	{ "handler", .strike = be_signalled },
	{ 0 },
};
/* clang-format on */
