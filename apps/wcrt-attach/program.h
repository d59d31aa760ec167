/* The program under study: one that we start, or one that already runs. */
#pragma once

#include "binary.h"
#include "rt.h"

struct program {
	char **command; /* NULL if it is not ours to start, nor to end */
	pid_t pid;
	int pidfd, gate;
	int64_t asked_ns;
};

/* Fails if its command names no program. */
int program_check(const struct program *program);

/* Its executable and then its libraries, or only the file `only`. NULL on failure. */
struct binary *program_binaries(const struct program *program, const char *only);

/* Whether these files, or any that they may load or start, could catch an exception. */
bool binaries_may_catch(const struct binary *binaries);

/* Gives a command its process, which waits for program_release(). Watches either kind's end. */
int program_open(struct program *program);
void program_release(struct program *program);

/* Waits at most this long, and returns whether the program has ended. */
bool program_wait(const struct program *program, int64_t ns);

/* Sends the signal if the program is ours. One that failed by itself is a reason to stop. */
void program_ask_to_end(struct program *program, int signal);

/* Waits for its whole group. Only a second interrupt, or a limit other than 0, kills it. */
void program_await_end(const struct program *program, int64_t kill_after_ns);
