/*
 * The kernel's return probe swaps the return address for its own, and a C++ exception that meets
 * that address ends the program. A probe on each return instruction has no such flaw.
 */
#include "exits.h"

#include "instructions.h"

struct search {
	struct function *exits;
	struct function body; /* the entries, then the parts that the compiler moved away */
	bool insist;
};

static bool holds(const struct function *body, int64_t offset)
{
	for (int i = 0; i < body->count; i++)
		if (offset >= body->places[i].offset &&
		    offset < body->places[i].offset + body->places[i].size)
			return true;
	return false;
}

static bool take(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	struct function *exits = search->exits;

	switch (instruction->flow) {
	case FLOW_ON:
		return true;
	case FLOW_JUMP:
		return holds(&search->body, instruction->target);
	case FLOW_COMPUTED_JUMP:
		return search->insist;
	case FLOW_RETURN:
		if (exits->count == (int)ARRAY_SIZE(exits->places))
			return false;
		exits->places[exits->count++] = (struct place){ .offset = instruction->offset };
		return true;
	default:
		return false;
	}
}

/* Two probes on one instruction fire in no set order. */
static bool shares_an_entry(const struct function *exits, const struct function *function)
{
	for (int i = 0; i < exits->count; i++)
		for (int j = 0; j < function->count; j++)
			if (exits->places[i].offset == function->places[j].offset)
				return true;
	return false;
}

static bool search_body(struct function *exits, const struct function *function, bool insist)
{
	struct search search = { exits, *function, insist };

	*exits = (struct function){ .name = function->name, .binary = function->binary };
	if (!insist && !instructions_are_words(function->binary))
		return false;
	function_add_cold_parts(&search.body);
	for (int i = 0; i < search.body.count; i++)
		if (!instructions_walk(function->binary, &search.body.places[i], take, &search))
			return false;
	return exits->count > 0;
}

bool exits_find(struct function *exits, const struct function *function, bool insist)
{
	return search_body(exits, function, insist) && !shares_an_entry(exits, function);
}

bool exits_at_entry(const struct function *function)
{
	struct function exits;

	return function->count == 1 && search_body(&exits, function, true) &&
	       shares_an_entry(&exits, function);
}
