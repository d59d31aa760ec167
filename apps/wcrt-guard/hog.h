/* The program that holds a CPU at real-time priority. */
#pragma once

#include <sys/types.h>

/* The process of the most urgent runnable thread there. 0 if that is the kernel's, or not
 * real-time. */
pid_t hog_find(int cpu);

/* Gives all its threads normal priority, and says so in the kernel's log. */
void hog_demote(pid_t pid, int cpu);
