/* The file under test: whether we may write to it, what it holds, and how much of it is cached. */
#pragma once

#include "base.h"

/* Lays the file out if need be, and sets the cache's state. Returns the descriptor to measure. */
int target_open(void);

/* Once the run has started. Another's file is used as it is found, holes included. */
void target_warn_of_holes(void);

/* The empty file that --copy fills. */
int target_open_copy(int source);

/* Reads back, from the medium, the blocks that so many operations have written. */
int target_verify(const char *path, int64_t operations);
