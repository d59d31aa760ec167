/* probe.json: how the script ran the workload. */
#pragma once

#include "base.h"

enum run_outcome { OUTCOME_RUNNING, OUTCOME_DONE, OUTCOME_INTERRUPTED, OUTCOME_FAILED };

int record_save(enum run_outcome outcome);

/* A run that has no record is still running, or its script died. */
enum run_outcome record_outcome(const char *run);

/* The first number under that key in one of this run's JSON files, or -1. */
int64_t record_number(const char *file, const char *key);
