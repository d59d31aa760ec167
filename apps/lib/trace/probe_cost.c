#include "probe_cost.h"

#include <stdlib.h>

#define PROBED_CALLS 200

/* Twins, of which the caller probes one. The body keeps the entry apart from the return. */
PROBE_POINT int probed_twin(int n)
{
	return n + 1;
}

PROBE_POINT int plain_twin(int n)
{
	return n + 1;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t median_call_ns(int (*function)(int), int calls)
{
	int64_t times[calls];

	for (int i = 0; i < calls; i++) {
		int64_t start_ns = now_ns();

		function(i);
		times[i] = now_ns() - start_ns;
	}
	qsort(times, calls, sizeof(*times), compare_times);
	return times[calls / 2];
}

int64_t probe_cost_ns(void)
{
	int64_t probed_ns = median_call_ns(probed_twin, PROBED_CALLS);

	return max64(probed_ns - median_call_ns(plain_twin, PROBED_CALLS), 0);
}
