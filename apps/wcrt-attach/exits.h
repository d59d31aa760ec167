/* Where a function returns. */
#pragma once

#include "function.h"

/* Finds its return instructions. False if it may also leave another way, as by a tail call. */
bool exits_find(struct function *exits, const struct function *function);
