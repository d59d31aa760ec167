/* What was found of each task and chain, and what was not measured: in words, and in end.json. */
#pragma once

#include "json.h"

/* Once all is measured. It adds the doubts that concern the whole run. */
void summary_make(int64_t lost_events);

void summary_describe(struct json *json);
void summary_print(void);
