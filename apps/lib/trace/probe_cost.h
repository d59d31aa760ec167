/* The price of probes and events. */
#pragma once

#include "base.h"

/* What the probes now on the function probed_twin add to a call of it. */
int64_t probe_cost_ns(void);

/* What it takes to wake a thread and switch to it. Taken with and without events, it prices them.
 */
int64_t switch_time_ns(void);
