/* The load beside the workload. */
#pragma once

#include "json.h"

/* Returns once it is at work. */
int load_start(void);

/* Safe to repeat. It warns of a load that died, or that rested throughout the run. */
void load_stop(void);

void load_describe(struct json *json);
