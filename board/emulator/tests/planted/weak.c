/*
 * A 2 ms loop with the weaknesses that its arguments name, for hunts and tunings to find.
 * With `timed` it records itself, and ends after 150 cycles. With `hog` or `backup` it is a load:
 * a thread of priority 99 on each CPU that it may use, or one that keeps locking a file.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "wcrt.h"

#define US 1000LL
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define STALL_NS (4 * MS)
#define CYCLES_BETWEEN_STALLS 25
#define CYCLES_BETWEEN_SAVES 200

static char **words;
static long long first_ns;
static int recording;

static bool has(const char *weakness)
{
	for (char **word = words; *word; word++)
		if (!strcmp(*word, weakness))
			return true;
	return false;
}

static long long now_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * SECOND + t.tv_nsec;
}

static void compute(long long ns)
{
	for (long long until_ns = now_ns() + ns; now_ns() < until_ns;)
		;
}

static void await_cycle(long long cycle)
{
	long long due_ns = first_ns + cycle * 2 * MS;
	struct timespec due = { due_ns / SECOND, due_ns % SECOND };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL))
		;
}

static void become(const char *name, int priority)
{
	pthread_setname_np(pthread_self(), name);
	pthread_setschedparam(pthread_self(), priority ? SCHED_FIFO : SCHED_OTHER,
			      &(struct sched_param){ priority });
}

static void stall_regularly(void)
{
	for (long long cycle = 5;; cycle += CYCLES_BETWEEN_STALLS) {
		await_cycle(cycle);
		compute(STALL_NS);
	}
}

static void *filter(void *unused)
{
	become("filter", 60);
	stall_regularly();
	return unused;
}

static void *hog(void *cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET((long)cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	become("hog", 99);
	stall_regularly();
	return NULL;
}

static void fill_recording(void)
{
	static char block[1 << 20];

	for (off_t at = 0; at < 6 << 20; at += sizeof(block))
		if (pwrite(recording, block, sizeof(block), at) < 0)
			_exit(1);
}

static void *record(void *unused)
{
	become("recorder", 0);
	for (long long cycle = 0;; cycle += CYCLES_BETWEEN_SAVES) {
		await_cycle(cycle);
		fill_recording();
	}
	return unused;
}

/* An idle guest would jump to its next timer before QEMU has answered. */
static void *keep_awake(void *unused)
{
	pthread_setname_np(pthread_self(), "awake");
	pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){ 0 });
	for (;;)
		compute(SECOND);
	return unused;
}

/* QEMU itself answers, through the network card's interrupt. */
static void ask_the_gateway(int fd)
{
	unsigned char echo[64] = { 8, 0, 0xf7, 0xff };
	struct sockaddr_in gateway = { AF_INET, .sin_addr.s_addr = inet_addr("10.0.2.2") };

	if (sendto(fd, echo, 8, 0, (void *)&gateway, sizeof(gateway)) < 0 ||
	    recv(fd, echo, sizeof(echo), 0) < 0)
		_exit(1);
}

static void dump_state(int signal)
{
	(void)signal;
	compute(STALL_NS);
}

static void control(void)
{
	int log = has("appends") ? open("/data/weak.log", O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
	int shared = has("locks") ? open("/tmp/shared", O_RDONLY | O_CREAT, 0600) : -1;
	int network = has("asks") ? socket(AF_INET, SOCK_RAW, IPPROTO_ICMP) : -1;

	signal(SIGUSR1, has("dumps") ? dump_state : SIG_IGN);
	become("control", has("meek") ? 50 : 80);
	struct wcrt_task *task = has("timed") ? wcrt_add_named_task("control", 2 * MS, 0) : NULL;

	first_ns = task ? now_ns() + 2 * MS : first_ns;
	for (long long cycle = 0; !task || cycle < 150; cycle++) {
		await_cycle(cycle);
		if (task)
			wcrt_begin(task, first_ns + cycle * 2 * MS);
		compute(has("spikes") && cycle % CYCLES_BETWEEN_STALLS == 17 ? STALL_NS : 30 * US);
		if (log >= 0 && write(log, &cycle, sizeof(cycle)) < 0)
			return;
		if (shared >= 0 && (flock(shared, LOCK_EX) || flock(shared, LOCK_UN)))
			return;
		if (network >= 0)
			ask_the_gateway(network);
		if (has("saves") && cycle % CYCLES_BETWEEN_SAVES == 150)
			fdatasync(recording);
		if (task)
			wcrt_end(task);
	}
	signal(SIGUSR1, SIG_IGN);
	_exit(wcrt_finish());
}

static void back_up(void)
{
	for (int shared = open("/tmp/shared", O_RDONLY | O_CREAT, 0600); !flock(shared, LOCK_EX);) {
		usleep(STALL_NS / US);
		flock(shared, LOCK_UN);
		usleep(10 * STALL_NS / US);
	}
}

static void start(void *(*loop)(void *), long argument)
{
	pthread_t thread;

	pthread_create(&thread, NULL, loop, (void *)argument);
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;

	words = argv + (argc > 0);
	if (has("saves")) {
		recording = open("/data/weak.recording", O_WRONLY | O_CREAT, 0600);
		fill_recording();
		fsync(recording);
	}
	if (has("timed") && wcrt_start(&(struct wcrt_config){ .name = "weak" }))
		return 1;
	mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
	first_ns = now_ns() + 20 * MS;
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; has("hog") && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			start(hog, cpu);
	if (has("filter"))
		start(filter, 0);
	if (has("saves"))
		start(record, 0);
	if (has("asks"))
		start(keep_awake, 0);
	if (has("hog"))
		pause();
	else if (has("backup"))
		back_up();
	else
		control();
	return 1;
}
