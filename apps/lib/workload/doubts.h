/* What a run could not see or had to guess. It reaches the report as the fact "warning". */
#pragma once

#include "base.h"

/* Prints a sentence or two as a warning, and keeps them. Be brief: all must share one fact. */
void doubt(const char *format, ...) PRINTF_LIKE(1);

/* Once, at the end of the run. */
void doubts_record(void);
