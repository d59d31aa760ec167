/* A program that is linked to libwcrt records itself. We only tell it where, and see it out. */
#pragma once

#include "program.h"

/* Returns the exit status. */
int self_timed_run(struct program *program, int64_t kill_after_ns);
