/*
 * A thread for each kind of wait that is named, with its own timestamps.
 * usage: paced JOBS LONG_US KIND...   Every 50th job takes LONG_US, and the others 100 us.
 * It prints "job KIND RELEASE END" for each.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/can.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <termios.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)
#define MOST_JOBS 100000

struct run {
	const char *kind;
	pthread_t thread, feeder;
	int fds[2], epoll, queued;
	pthread_mutex_t mutex;
	pthread_cond_t condition;
	sem_t semaphore;
	int64_t first, due, *releases, *ends;
};

static int jobs;
static int64_t long_ns, period = 2000000, work_ns = 100000;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static int is(const struct run *run, const char *kind)
{
	return !strcmp(run->kind, kind);
}

static int64_t clock_now(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec * SECOND + t.tv_nsec;
}

#define now() clock_now(CLOCK_MONOTONIC)

static struct timespec spec(int64_t ns)
{
	return (struct timespec){ ns / SECOND, ns % SECOND };
}

static void sleep_on(clockid_t clock, int flags, int64_t ns)
{
	struct timespec t = spec(ns);

	clock_nanosleep(clock, flags, &t, NULL);
}

static void become(const char *name, int priority, int cpu)
{
	struct sched_param param = { priority };
	cpu_set_t cpus;

	prctl(PR_SET_NAME, name);
	CPU_ZERO(&cpus);
	CPU_SET(cpu % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	check(!sched_setaffinity(0, sizeof(cpus), &cpus) &&
		      !sched_setscheduler(0, SCHED_FIFO, &param),
	      "placing");
}

/* The reader's ioctl returns whenever this thread calls getppid. */
static int make_listener(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { 4, code };

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
		       &filter);
}

static void *feed(void *argument)
{
	struct run *run = argument;
	struct can_frame frame = { 0 };

	become("feeder", 85, 1);
	if (is(run, "ioctl")) {
		check((run->fds[0] = make_listener()) >= 0, "seccomp");
		sem_post(&run->semaphore);
	}
	for (int job = 0; job < jobs; job++) {
		sleep_on(CLOCK_MONOTONIC, TIMER_ABSTIME, run->first + job * period);
		run->releases[job] = now();
		if (is(run, "condition")) {
			pthread_mutex_lock(&run->mutex);
			run->queued++;
			pthread_mutex_unlock(&run->mutex);
			pthread_cond_signal(&run->condition);
		} else if (is(run, "semaphore")) {
			sem_post(&run->semaphore);
		} else if (is(run, "ioctl")) {
			getppid();
		} else {
			check(write(run->fds[1], &frame, sizeof(frame)) == sizeof(frame), "write");
		}
	}
	return NULL;
}

static void open_udp(struct run *run)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	for (int i = 0; i < 2; i++)
		run->fds[i] = socket(AF_INET, SOCK_DGRAM, 0);
	check(!bind(run->fds[0], (void *)&address, size) &&
		      !getsockname(run->fds[0], (void *)&address, &size) &&
		      !connect(run->fds[1], (void *)&address, size),
	      "udp");
}

static void open_can(struct run *run)
{
	struct sockaddr_can address = { AF_CAN, .can_ifindex = if_nametoindex("vcan0") };

	for (int i = 0; i < 2; i++)
		check(!bind(run->fds[i] = socket(AF_CAN, SOCK_RAW, CAN_RAW), (void *)&address,
			    sizeof(address)),
		      "vcan0");
}

static void open_serial(struct run *run)
{
	struct termios raw;

	check((run->fds[1] = posix_openpt(O_RDWR | O_NOCTTY)) >= 0 && !unlockpt(run->fds[1]),
	      "pty");
	run->fds[0] = open(ptsname(run->fds[1]), O_RDWR | O_NOCTTY);
	tcgetattr(run->fds[0], &raw);
	cfmakeraw(&raw);
	tcsetattr(run->fds[0], TCSANOW, &raw);
}

static int is_fed(struct run *run)
{
	if (is(run, "pipe") || is(run, "poll"))
		check(!pipe(run->fds), "pipe");
	else if (is(run, "socket"))
		check(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, run->fds), "socketpair");
	else if (is(run, "packet"))
		open_udp(run);
	else if (is(run, "can"))
		open_can(run);
	else if (is(run, "serial"))
		open_serial(run);
	else
		return is(run, "condition") || is(run, "semaphore") || is(run, "ioctl");
	return 1;
}

static void start_timer(struct run *run)
{
	struct itimerspec times = { spec(period), spec(run->first) };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };
	struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attributes = { sizeof(attributes), 6, .runtime = period / 2, .deadline = period };
	timer_t timer;

	event._sigev_un._tid = gettid();
	if (is(run, "signal")) {
		check(!timer_create(CLOCK_MONOTONIC, &event, &timer) &&
			      !timer_settime(timer, TIMER_ABSTIME, &times, NULL),
		      "timer");
	} else if (is(run, "timerfd") || is(run, "epoll")) {
		run->fds[0] = timerfd_create(CLOCK_MONOTONIC, 0);
		timerfd_settime(run->fds[0], TFD_TIMER_ABSTIME, &times, NULL);
		epoll_ctl(run->epoll = epoll_create1(0), EPOLL_CTL_ADD, run->fds[0],
			  &(struct epoll_event){ .events = EPOLLIN });
	} else if (is(run, "deadline")) {
		check(!syscall(SYS_sched_setattr, 0, &attributes, 0), "SCHED_DEADLINE");
	}
}

/* Returns the job's release. */
static int64_t await_timer(struct run *run)
{
	int64_t release = run->due, expiries = 1;
	siginfo_t signal;
	sigset_t set;

	if (is(run, "absolute") || (is(run, "skipping") && now() < release)) {
		sleep_on(CLOCK_MONOTONIC, TIMER_ABSTIME, release);
	} else if (is(run, "wall")) {
		static int64_t offset;

		offset = offset ?: clock_now(CLOCK_REALTIME) - now();
		sleep_on(CLOCK_REALTIME, TIMER_ABSTIME, release + offset);
	} else if (is(run, "relative")) {
		release = now() + period;
		sleep_on(CLOCK_MONOTONIC, 0, period);
	} else if (is(run, "signal")) {
		sigemptyset(&set);
		sigaddset(&set, SIGRTMIN);
		sigwaitinfo(&set, &signal);
		expiries += signal.si_overrun;
	} else if (is(run, "deadline")) {
		sched_yield();
		release = now(); /* only the kernel knows its period's start */
	} else if (is(run, "timerfd") || is(run, "epoll")) {
		if (is(run, "epoll"))
			epoll_wait(run->epoll, &(struct epoll_event){ 0 }, 1, -1);
		check(read(run->fds[0], &expiries, sizeof(expiries)) > 0, "timerfd");
	}
	run->due += expiries * period;
	return release;
}

static void await_feeder(struct run *run, struct seccomp_notif *notice)
{
	struct can_frame frame;

	if (is(run, "condition")) {
		pthread_mutex_lock(&run->mutex);
		while (!run->queued)
			pthread_cond_wait(&run->condition, &run->mutex);
		run->queued--;
		pthread_mutex_unlock(&run->mutex);
	} else if (is(run, "semaphore")) {
		sem_wait(&run->semaphore);
	} else if (is(run, "ioctl")) {
		check(!ioctl(run->fds[0], SECCOMP_IOCTL_NOTIF_RECV, notice), "ioctl");
	} else {
		if (is(run, "poll"))
			poll(&(struct pollfd){ run->fds[0], POLLIN, 0 }, 1, 1000);
		check(read(run->fds[0], &frame, sizeof(frame)) == sizeof(frame), "read");
	}
}

/* Named, so that attach.sh can be priced on it. */
__attribute__((noipa)) void work(int job)
{
	for (int64_t until = now() + (job % 50 == 25 ? long_ns : work_ns); now() < until;)
		;
}

static void *serve(void *argument)
{
	struct run *run = argument;
	int has_feeder = is_fed(run);

	if (is(run, "deadline"))
		prctl(PR_SET_NAME, run->kind);
	else
		become(run->kind, 80, 3);
	if (has_feeder)
		pthread_create(&run->feeder, NULL, feed, run);
	else
		start_timer(run);
	if (is(run, "ioctl"))
		sem_wait(&run->semaphore);
	for (int job = 0; job < jobs; job++) {
		struct seccomp_notif notice = { 0 };

		if (has_feeder)
			await_feeder(run, &notice);
		else
			run->releases[job] = await_timer(run);
		work(job);
		if (is(run, "ioctl"))
			ioctl(run->fds[0], SECCOMP_IOCTL_NOTIF_SEND,
			      &(struct seccomp_notif_resp){ .id = notice.id });
		run->ends[job] = now();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct run runs[32];
	pthread_attr_t small;
	sigset_t set;

	check(argc > 3 && argc < 35 && (jobs = atoi(argv[1])) <= MOST_JOBS, "usage");
	long_ns = atoi(argv[2]) * INT64_C(1000);
	period = getenv("PERIOD_US") ? atoi(getenv("PERIOD_US")) * INT64_C(1000) : period;
	work_ns = long_ns < work_ns ? long_ns : work_ns;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &set, NULL);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_setattr_default_np(&small);
	mlockall(MCL_CURRENT | MCL_FUTURE);
	/* One after another; or with TOGETHER set, all at once. */
	for (struct run *run = runs; run < runs + argc - 3; run++) {
		run->kind = argv[3 + (run - runs)];
		run->releases = calloc(jobs, sizeof(int64_t));
		run->ends = calloc(jobs, sizeof(int64_t));
		run->first = run->due = now() + SECOND / 50;
		sem_init(&run->semaphore, 0, 0);
		pthread_create(&run->thread, &small, serve, run);
		if (!getenv("TOGETHER"))
			pthread_join(run->thread, NULL);
	}
	for (struct run *run = runs; run < runs + argc - 3; run++) {
		if (getenv("TOGETHER"))
			pthread_join(run->thread, NULL);
		for (int job = 0; job < jobs && !getenv("TOGETHER"); job++)
			printf("job %s %lld %lld\n", run->kind, (long long)run->releases[job],
			       (long long)run->ends[job]);
	}
	return 0;
}
