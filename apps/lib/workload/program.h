/* A user's program under study: one that we start, or one that already runs. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base.h"

struct program {
	char **command; /* NULL if it is not ours to start, nor to end */
	pid_t pid;
	int64_t duration_ns; /* of the run; 0 until it ends */
};

extern struct program program;

/* As app_parse(), with the options that choose, place and end a program. */
void program_parse(int argc, char **argv, const char *workload, const char *purpose);
int program_settle(void);

/* Its executable. */
int program_find(char path[PATH_MAX]);

/* Gives a command its process, which waits for program_release(). Watches either kind's end. */
int program_open(void);

/* The same for a run of our own: it also places the program, and conceals its arguments. */
int program_prepare(void);
void program_release(void);

/* Waits at most this long, and returns whether the program has ended. */
bool program_wait(int64_t ns);

/* For one that has ended by itself. */
void program_judge_end(bool is_early);

/* Sends the signal if the program is ours. One that failed by itself is a reason to stop. */
void program_ask_to_end(int signal);

/* Waits for its whole group. Only a second interrupt, or --kill-after, kills it. */
void program_await_end(void);
