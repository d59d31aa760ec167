/* Pairs the probes' hits into calls, thread by thread, and records them. */
#pragma once

#include "uprobes.h"

struct calls_config {
	int64_t most;			/* calls to take; 0 for any number */
	int64_t period_ns, deadline_ns; /* 0 for none */
	int64_t expected;		/* 0 if unknown */
	bool ends_at_return;		/* or else at the entry of another function */
};

/* Declares the table. */
int calls_init(const struct calls_config *config);

void calls_take(const struct hit *hit);
int64_t calls_counted(void);
bool calls_are_enough(void);

/* Notes which threads are still there. It must come before the program is told to end. */
void calls_note_survivors(void);

/* Records what was held back and counts the rest. Open calls are known to last until end_ns. */
void calls_finish(int64_t end_ns);
