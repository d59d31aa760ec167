/*
 * Records empty cycles, and prints what they did besides: allocations, locks, page faults and
 * system calls. usage: watched_cycles OUT SPOOL periodic|library|careless
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../libwcrt/wcrt.h"
#include "periodic.h"
#include "recorder.h"
#include "stop.h"

#define CYCLES 50000 /* enough to write to every page of the ring */

static _Thread_local bool watched;
static volatile long allocations, locks, faults, system_calls;
static atomic_bool done;
static bool careless;

/* Stands in for a function of the C library, and counts the watched thread's calls. */
#define COUNTED(counter, type, name, parameters, ...)                                              \
	type name parameters                                                                       \
	{                                                                                          \
		static type(*real) parameters;                                                     \
                                                                                                   \
		if (watched)                                                                       \
			counter++;                                                                 \
		real = real ?: dlsym(RTLD_NEXT, #name);                                            \
		return real(__VA_ARGS__);                                                          \
	}

/* clang-format off */
COUNTED(allocations, void *, malloc, (size_t size), size)
COUNTED(allocations, void *, calloc, (size_t count, size_t size), count, size)
COUNTED(allocations, void *, realloc, (void *old, size_t size), old, size)
COUNTED(allocations, void *, aligned_alloc, (size_t to, size_t size), to, size)
COUNTED(allocations, int, posix_memalign, (void **out, size_t to, size_t size), out, to, size)
COUNTED(locks, int, pthread_mutex_lock, (pthread_mutex_t *lock), lock)
COUNTED(locks, int, pthread_mutex_trylock, (pthread_mutex_t *lock), lock)
COUNTED(locks, int, pthread_spin_lock, (pthread_spinlock_t *lock), lock)
COUNTED(locks, int, pthread_rwlock_rdlock, (pthread_rwlock_t *lock), lock)
COUNTED(locks, int, pthread_rwlock_wrlock, (pthread_rwlock_t *lock), lock)
COUNTED(locks, int, sem_wait, (sem_t *semaphore), semaphore)
COUNTED(locks, int, sem_post, (sem_t *semaphore), semaphore)
/* clang-format on */

#define ALLOW(name)                                                                                \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static void count_system_call(int signal)
{
	(void)signal;
	system_calls++;
}

/* For this thread alone. It may sleep, read the clock where the vDSO cannot, and count its faults.
 */
static void trap_system_calls(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(clock_nanosleep),
		ALLOW(clock_gettime),
		ALLOW(getrusage),
		ALLOW(rt_sigreturn),
		BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),
	};
	struct sock_fprog filter = { ARRAY_SIZE(rules), rules };

	signal(SIGSYS, count_system_call);
	must(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	     !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static long faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

/* One of each, to show that the watch can see them. */
static void be_careless(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static volatile char untouched[1 << 20];
	void *volatile block = malloc(1);

	free(block);
	pthread_mutex_lock(&lock);
	untouched[sizeof(untouched) / 2] = 1;
	getppid();
}

/* The first cycles fault in the code, which a real run has locked. */
static void watch(int64_t number)
{
	if (number == 0) {
		void *volatile arena = malloc(1); /* a thread's first takes system calls */

		free(arena);
		faults_so_far();
		trap_system_calls();
		watched = true;
	}
	if (number == 2)
		faults = -faults_so_far();
	if (number == 3 && careless)
		be_careless();
}

static bool empty_task(struct cycle *cycle)
{
	watch(cycle->number);
	cycle_mark(cycle);
	return cycle->number % 1000;
}

static void *run_cycles(void *periodic)
{
	struct wcrt_task *task = periodic ? NULL : wcrt_add_task();

	if (periodic)
		periodic_run(periodic, empty_task);
	for (int number = 0; task && number < CYCLES; number++) {
		wcrt_begin(task, wcrt_now());
		watch(number);
		wcrt_mark(task);
		wcrt_end(task);
	}
	faults += faults_so_far();
	done = true;
	sleep_until(INT64_MAX); /* even to end takes system calls */
	return NULL;
}

int main(int argc, char **argv)
{
	struct periodic periodic = { .cycles = CYCLES, .period_ns = 10 * US };
	struct column phases[] = { { "work_ns", COLUMN_PHASE, "work" }, { 0 } };
	bool library = !strcmp(argv[argc - 1], "library");
	pthread_t thread;

	careless = !strcmp(argv[argc - 1], "careless");
	if (library)
		must(!wcrt_start(&(struct wcrt_config){
			.out = argv[1], .spool = argv[2], .phases = { "sense", "act" } }));
	else
		must(!periodic_init(&periodic, phases) &&
		     !recorder_start(&(struct recorder_config){ .workload = "empty",
								.out = argv[1],
								.spool = argv[2],
								.cpus = cpus_allowed() }));
	pthread_create(&thread, NULL, run_cycles, library ? NULL : &periodic);
	while (!done)
		usleep(10000);
	printf("{\"allocations\": %ld, \"locks\": %ld, \"faults\": %ld, \"system calls\": %ld}\n",
	       allocations, locks, faults, system_calls);
	must(!recorder_finish());
	return 0;
}
