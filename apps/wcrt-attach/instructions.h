/* Where each instruction of a function leads, on arm64 and x86-64. */
#pragma once

#include "function.h"

enum flow { FLOW_ON, FLOW_RETURN, FLOW_JUMP, FLOW_COMPUTED_JUMP, FLOW_UNKNOWN };

struct instruction {
	enum flow flow; /* a call comes back, so it goes on */
	int64_t offset, target;
};

/* Then a walk is cheap, and needs no other program. */
bool instructions_are_words(const struct binary *binary);

/* Gives false if it cannot read them all, or once `take` does. */
bool instructions_walk(const struct binary *binary, const struct place *place,
		       bool (*take)(void *context, const struct instruction *), void *context);
