/* Preloaded, it prints the scheduling policy that a process has before its main(). */
#include <sched.h>
#include <stdio.h>

__attribute__((constructor)) static void print_policy(void)
{
	fprintf(stderr, "%d\n", sched_getscheduler(0));
}
