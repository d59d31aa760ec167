/* Where and how a run is recorded. */
#pragma once

#include "rt.h"

struct recorder_config {
	const char *workload;
	const char *out;	/* NULL: the next free runs/NNNN-WORKLOAD */
	const char *spool;	/* NULL, "memory", "summary" or a directory */
	const char *under_test; /* a path on the medium that the workload uses, if it has one */
	bool medium_unknown;	/* the work is a user's, and may use any medium */
	int64_t save_every_ns;	/* 0 for a minute */
	const char *stalls;	/* where to keep the list of the worst stalls, if anywhere */
	pid_t pid;		/* the measured process, if it is not this one */
	bool progress, quiet;	/* show progress always, or never; otherwise on a terminal */
	cpu_set_t cpus;		/* for the recorder's own thread */
	void (*describe_end)(struct json *); /* adds members to end.json */
};
