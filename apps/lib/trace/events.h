/* What `wcrt explain` needs of the kernel. docs/explain.md says what each event gives. */
#pragma once

#include "instance.h"

/* Those without which causes would be wrong, up to a NULL. */
extern const char *const basic_events[];

/* Also those that only some causes need, where this kernel has them. */
int events_record(struct instance *instance, bool sees_all);
