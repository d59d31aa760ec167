/* The price of a probe. */
#pragma once

#include "base.h"

/* What the probes now on the function probed_twin add to a call of it. */
int64_t probe_cost_ns(void);

int64_t median_call_ns(int (*function)(int), int calls);
