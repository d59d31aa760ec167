#include "placing.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "stop.h"
#include "wishes.h"

bool place(pid_t tid, const char *name)
{
	const struct wish *wish = wish_for(WISH_PLACE, name, 0);

	if (!wish || tid <= 0)
		return false;
	if (((CPU_COUNT(&wish->cpus) && sched_setaffinity(tid, sizeof(wish->cpus), &wish->cpus)) ||
	     (wish->priority &&
	      sched_setscheduler(tid, SCHED_FIFO, &(struct sched_param){ wish->priority }))) &&
	    errno != ESRCH)
		stop_because("cannot place %s: %m (leave out --place %s)", name, wish->typed);
	return true;
}

void place_threads_of(pid_t pid)
{
	char path[64], name[32];
	DIR *threads;

	sprintf(path, "/proc/%d/task", pid);
	if (!(threads = opendir(path)))
		return;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t tid = atoi(entry->d_name);

		sprintf(path, "/proc/%d/task/%d/comm", pid, tid);
		if (tid && read_text(path, name, sizeof(name))) {
			name[strcspn(name, "\n")] = '\0';
			place(tid, name);
		}
	}
	closedir(threads);
}
