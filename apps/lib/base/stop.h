/*
 * Why the program must end early. Whoever meets a failure, in any thread, gives the reason and
 * returns -1 or NULL. Loops poll stopping(). The first reason is the one that the user reads.
 */
#pragma once

#include "base.h"

#define EXIT_TROUBLE 2

int stop_because(const char *format, ...) PRINTF_LIKE(1);
bool stopping(void);
const char *stop_reason(void); /* NULL while all is well */

/* Drops a reason that has been dealt with. Only for a program with one thread. */
void stop_forget(void);

/* Makes SIGINT, SIGTERM and SIGHUP reasons to stop, and SIGPIPE and SIGXFSZ plain errors. */
void stop_on_signals(void);
int stop_signal(void);	   /* the one that is the reason, or 0 */
int stop_interrupts(void); /* how often SIGINT or SIGTERM has come */

/* Prints the reason, if there is one, and returns the exit status. */
int stop_report(void);

/* For set-up steps, before anything has been measured: exits with the reason unless ok. */
void must(bool ok);

/* Sleeps until a time on CLOCK_MONOTONIC. Returns false if the program is stopping. */
bool sleep_until(int64_t when_ns);

/* Zeroed, aligned to a page and already faulted in. Release it with free(). */
void *allocate(size_t bytes);
