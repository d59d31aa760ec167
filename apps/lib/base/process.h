/* Child processes that cannot outlive their parent. */
#pragma once

#include <pwd.h>
#include <sys/types.h>

#include "base.h"

/*
 * fork(), for a child with a process group of its own, so that the terminal's Ctrl-C reaches only
 * its parent. It gets SIGTERM when that dies.
 */
pid_t process_fork(void);

/* In the child: becomes that user, if any is given, with the right to real time. */
void process_become(const struct passwd *user);

/* In the child: runs the command with the signals that a new program expects. */
_Noreturn void process_exec(char *const *command);

/* Both of those. A stream of -1 is inherited, except the input, which is then empty. */
pid_t process_start(char *const *command, int in, int out, int err);

/* As a shell gives it: 128 and the signal's number, if one ended the process. */
int process_status(int wait_status);
int process_wait(pid_t pid);

static inline int process_run(char *const *command, int in, int out, int err)
{
	return process_wait(process_start(command, in, out, err));
}
