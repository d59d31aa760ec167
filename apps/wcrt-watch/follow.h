/* Follows the program's threads through the kernel's events, and tells of each call that they make.
 */
#pragma once

#include <sys/types.h>

#include "base.h"

/* The process, its threads and its offspring, those that exist and those to come. */
int follow_start(pid_t pid, int64_t kb_per_cpu, bool sees_interrupts);

void follow_until(int64_t time_ns);

/* Takes the rest of the events. Whatever is under way then has no end. */
void follow_stop(void);
