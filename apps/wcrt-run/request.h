/* What a probe script declares, and what its user asks for. */
#pragma once

#include "files.h"
#include "loads.h"
#include "options.h"

enum probes { PROBES_UNSET = -1, PROBES_NONE, PROBES_EVENTS, PROBES_FUNCTIONS };

enum { SCOPE_SYSTEM, SCOPE_PROCESS };
enum { TRACE_WORST, TRACE_ALL };

extern const char *const probe_levels[], *const scopes[], *const traces[];

struct request {
	/* The script's, from probes/lib/probe.sh. */
	const char *script, *folder, *workload, *app, *bin, *library;
	const char *recorded, *counted; /* events, with spaces between */
	bool takes_file;

	/* The user's. */
	const char *load;
	struct load_plan load_plan;
	int probes, scope, trace;
	int64_t load_seed, load_duty, idle_latency_ns;
	struct words lines, irqs, sysctls, events, probed, load_commands;
	const char *governor, *workqueues, *perf, *file, *pid, *follow, *export;
	bool detach, stop, list_lines, dry_run, describe, help;
	char runs[PATH_MAX], out[PATH_MAX]; /* both absolute; out is empty until it is chosen */
	char **typed;			    /* every word */
	char **words;			    /* those for the workload */
};

extern struct request request;

/* Exits on a bad option. */
void request_parse(int argc, char **argv);

/* Answers --help and --describe, for the script, its workload and the load. Returns the status. */
int request_help(void);
int request_describe(void);

/* A run's folder, from its path or its name. */
const char *request_find_run(const char *text);

/* One of our own programs. The text lasts until the next call. */
char *own_program(const char *name);
