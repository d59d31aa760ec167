/* A program that is linked to libwcrt records itself. We only tell it where, and see it out. */
#pragma once

/* Returns the exit status. */
int self_timed_run(void);
