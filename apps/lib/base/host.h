/* What machine this is, and whether its time is real. */
#pragma once

#include "json.h"

void host_describe(struct json *json, const char *key);

/* A sentence for every output of a machine whose time is emulated, otherwise NULL. */
const char *host_time_warning(void);

/* On several emulated cores, time means something only from this call until the process ends. */
void host_keep_time(void);

int64_t host_available_memory(void);

/* Whether this board is given over to measuring, as our images and a study's target are. */
bool host_is_dedicated(void);

/* Whether two paths lie on one disk, in any of its partitions. They need not exist yet. */
bool host_same_medium(const char *a, const char *b);

/* wcrt-guard adds a byte to this file for each program that it demotes. */
#define DEMOTIONS "/run/wcrt-guard.demotions"
int64_t host_demotions(void);
