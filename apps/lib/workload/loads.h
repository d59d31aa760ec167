/* The kinds of load, for the program that makes them and the supervisor that starts it. */
#pragma once

#include "base.h"

enum load_kind { LOAD_NONE, LOAD_CPU, LOAD_DISK, LOAD_NET, LOAD_MIXED, LOAD_CPU_AND_DISK };

static const char *const load_kinds[] = { "none", "cpu", "disk", "net", "mixed", "cpu+disk", NULL };

static inline bool load_includes(enum load_kind kind, enum load_kind part)
{
	return kind == part || kind == LOAD_MIXED ||
	       (kind == LOAD_CPU_AND_DISK && part != LOAD_NET);
}
