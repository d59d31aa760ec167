/* Where a function ends, so that its return address can be left alone. */
#pragma once

#include "function.h"

/*
 * Finds its return instructions, or gives false. With `insist` it also disassembles x86, and takes
 * a jump through a register for a switch. If that was a tail call, the call counts as abandoned.
 */
bool exits_find(struct function *exits, const struct function *function, bool insist);

/* Whether it returns at once, so that nothing can be thrown in it. */
bool exits_at_entry(const struct function *function);
