/* From a function's name to the places to probe, or to the reason why there are none. */
#pragma once

#include "binary.h"
#include "names.h"

struct place {
	int64_t offset, size; /* in the file */
};

struct function {
	struct name name;
	const struct binary *binary;
	struct place places[32]; /* clones and symbol versions give one function several entries */
	int count;
	bool has_namesakes; /* the entries are of different functions, static ones among them */
};

/* Searches a list of binaries, and takes the first that has the function. */
int function_find(struct function *function, const struct binary *binaries, const char *wanted);

/* Whether its body was split off, so that callers can inline its start and pass its entry by. */
bool function_is_split(const struct function *function);

/* Adds to its places the rarely run parts that the compiler moved elsewhere. */
void function_add_cold_parts(struct function *function);
