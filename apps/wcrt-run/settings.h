/* The settings that a run may change: governor, idle states, interrupts, workqueues, sysctls. */
#pragma once

#include "json.h"

const char *cpufreq_folder(void);

/* Also settles request.governor: the default gives way where it cannot apply. */
int settings_check(void);
int settings_apply(void);
void settings_describe(struct json *json);
void settings_restore(void);
