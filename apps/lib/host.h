/* What machine this is, and whether its time is real. */
#pragma once

#include "json.h"

void host_describe(struct json *json, const char *key);

/* A sentence for every output of a machine whose time is emulated, otherwise NULL. */
const char *host_time_warning(void);

int64_t host_available_memory(void);
