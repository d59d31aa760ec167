/*
 * What a restart would otherwise lose is forced to the medium now and then. A thread of its own
 * does that, because the recorder's must not wait for a disk while the rings fill.
 */
#pragma once

#include "manifest.h"

/* With `samples` false only the counts are saved, as the task uses that medium too. */
int saves_start(const struct run *run, bool samples);

/* Call it after each drain, from the thread that drains. It never blocks. */
void saves_offer(void);

void saves_stop(void);

/* Once end.json is there, it tells more than the saved counts. */
void saves_discard(void);
