/* What a run looks like in a terminal on the board. The real statistics are the analysis's. */
#pragma once

#include "base.h"

#define HISTOGRAM_BINS 39 /* 1, 2, 5, 10, ... ns up to more than an hour */

struct histogram {
	int64_t counts[HISTOGRAM_BINS];
	int64_t samples, max_ns;
};

void histogram_add(struct histogram *histogram, int64_t duration_ns, int64_t count);

/* The bars are on a log scale, so that one outlier shows. */
void histogram_print(const struct histogram *histogram, const char *measures);
