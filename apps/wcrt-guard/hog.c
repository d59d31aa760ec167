#include "hog.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "host.h"

/* The fields of a thread's stat file, as proc(5) numbers them. */
enum { STATE = 3, FLAGS = 9, PROCESSOR = 39, RT_PRIORITY = 40 };

#define PF_KTHREAD 0x00200000

/* 0 unless it waits for that CPU at real-time priority. Odd for a program, which so wins a tie. */
static int urgency(const char *stat_path, int cpu)
{
	char text[1024], *fields[RT_PRIORITY + 1], *rest;
	int priority;

	/* The name before the state may hold anything, brackets too. */
	if (!read_text(stat_path, text, sizeof(text)) || !(rest = strrchr(text, ')')))
		return 0;
	for (int number = STATE - 1; number <= RT_PRIORITY; number++)
		if (!(fields[number] = strsep(&rest, " ")))
			return 0;
	priority = atoi(fields[RT_PRIORITY]);
	if (!priority || *fields[STATE] != 'R' || atoi(fields[PROCESSOR]) != cpu)
		return 0;
	return 2 * priority + !(atoll(fields[FLAGS]) & PF_KTHREAD);
}

pid_t hog_find(int cpu)
{
	glob_t threads;
	pid_t found = 0;
	int most = 0;

	if (glob("/proc/[0-9]*/task/[0-9]*/stat", GLOB_NOSORT, NULL, &threads))
		return 0;
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		pid_t pid = atoi(threads.gl_pathv[i] + strlen("/proc/"));
		int its = pid == getpid() ? 0 : urgency(threads.gl_pathv[i], cpu);

		if (its > most) {
			most = its;
			found = pid;
		}
	}
	globfree(&threads);
	return most % 2 ? found : 0;
}

static void demote(pid_t pid)
{
	char pattern[64];
	glob_t threads;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/[0-9]*", pid);
	if (glob(pattern, GLOB_NOSORT, NULL, &threads))
		return;
	for (size_t i = 0; i < threads.gl_pathc; i++)
		sched_setscheduler(atoi(strrchr(threads.gl_pathv[i], '/') + 1), SCHED_OTHER,
				   &(struct sched_param){ 0 });
	globfree(&threads);
}

void hog_demote(pid_t pid, int cpu)
{
	int log = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);
	int count = open(DEMOTIONS, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	char path[64], name[32];

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	read_text(path, name, sizeof(name));
	/* First, so that no run can end under a priority that its record does not show. */
	write_all(count, "\n", 1);
	close(count);
	demote(pid);
	dprintf(log, "<3>wcrt-guard: %s (%d) took all of CPU %d: gave it normal priority\n", name,
		pid, cpu);
	close(log);
}
