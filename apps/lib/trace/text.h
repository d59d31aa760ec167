/* Pages of events as the text of a trace window, which docs/run-format.md describes. */
#pragma once

#include <stdio.h>

#include "instance.h"
#include "rings.h"
#include "shelf.h"

/* Prints the events in those times, which are in order and apart. Returns the lines, or -1. */
int64_t text_print(FILE *out, const struct instance *instance, const struct rings *rings,
		   const struct shelf *shelf, const struct range *times, int count);
