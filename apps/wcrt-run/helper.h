/* A child that records beside the workload. It is told verbs, and answers each with a line. */
#pragma once

#include <sys/types.h>

#include "base.h"

struct helper {
	const char *name;
	pid_t pid;
	int channel; /* when it closes, the child tidies up and exits */
	bool is_ready, is_recording;
};

/* Returns once the child, which does run() and exits with its result, has said that it records. */
int helper_start(struct helper *helper, int (*run)(void));

/* Says `stop`. Safe to repeat. */
void helper_stop(struct helper *helper);

/* Says `save` if asked to, and waits until it has gone. */
void helper_end(struct helper *helper, bool save);
