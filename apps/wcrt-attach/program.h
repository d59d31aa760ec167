/* The program under study: one that we start, or one that already runs. */
#pragma once

#include "binary.h"
#include "rt.h"

struct program {
	char **command; /* NULL if it is not ours to start, nor to end */
	pid_t pid;
	int pidfd, gate;
};

/* Its executable and then its libraries, or only the file `only`. NULL on failure. */
struct binary *program_binaries(const struct program *program, const char *only);

/* Gives a command its process, which waits for program_release(). Watches either kind's end. */
int program_open(struct program *program);
void program_release(struct program *program);

/* Waits at most this long, and returns whether the program has ended. */
bool program_wait(const struct program *program, int64_t ns);

/* Ends the program if it is ours. One that failed by itself is a reason to stop. */
void program_close(struct program *program);
