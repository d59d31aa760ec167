/* What a run looks like in a terminal on the board. The real statistics are the analysis's. */
#pragma once

#include "base.h"

#define DIGEST_BINS 39 /* 1, 2, 5, 10, ... ns up to more than an hour */

struct digest {
	int64_t counts[DIGEST_BINS];
	int64_t samples, max_ns;
};

void digest_add(struct digest *digest, int64_t duration_ns, int64_t count);

/* The bars are on a log scale, so that one outlier shows. */
void digest_print(const struct digest *digest, const char *measures);
