/* Who the threads in a trace are. ftrace gives only the kernel's number for each. */
#pragma once

#include "rings.h"

struct thread {
	pid_t kernel_tid;
	pid_t pid, tid; /* as the workload sees them; the first is -1 until a sample has told it */
	char name[16];
};

struct thread *thread_numbered(pid_t kernel_tid);

/* First every switch of each CPU, in order. Then a sample tells whom it is of. */
void threads_see_switch(int cpu, int64_t time_ns, pid_t previous);
void threads_see_departure(int cpu, const struct sample *sample);
