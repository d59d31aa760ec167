#include "function.h"

#include <string.h>

#include "stop.h"

struct search {
	const char *wanted;
	enum likeness best;
	struct shortlist meanings; /* the different functions that fit best */
	bool indirect, fragment;
	int statics, source; /* of the entries so far: whole static functions, and a source file */
	bool global;
};

/* Returns whether the entry is a new one. */
static bool add_entry(struct function *function, int64_t offset, int64_t size)
{
	for (int i = 0; i < function->count; i++)
		if (function->places[i].offset == offset)
			return false;
	if (function->count < (int)ARRAY_SIZE(function->places))
		function->places[function->count] = (struct place){ offset, size };
	else
		stop_because("%s has too many copies in %s to probe (choose its caller)",
			     function->name.signature, function->binary->path);
	function->count += !stopping();
	return true;
}

/* A suffix marks a clone, but for the one by which link-time optimization parts namesakes. */
static bool is_clone(const char *symbol)
{
	const char *suffix = strchr(symbol, '.');

	return suffix && strncmp(suffix, ".lto_priv.", strlen(".lto_priv."));
}

/* A function's clones lie in its own source file, and its versions are all global. */
static bool is_namesake(struct search *search, const struct symbol *symbol)
{
	bool elsewhere = symbol->source && search->source && symbol->source != search->source;

	search->source = symbol->source ?: search->source;
	search->global |= !symbol->is_local;
	search->statics += symbol->is_local && !is_clone(symbol->name);
	return elsewhere || search->statics + search->global > 1;
}

static void search_binary(struct search *search, struct function *function,
			  const struct binary *binary)
{
	struct symbol symbol;
	struct name name;

	for (int index = 0; binary_next_function(binary, &index, &symbol);) {
		enum likeness likeness;
		int64_t offset;

		name_read(&name, symbol.name);
		likeness = name_fits(&name, search->wanted);
		search->fragment |= likeness && name.is_fragment;
		if (!likeness || likeness < search->best || name.is_fragment)
			continue;
		offset = binary_file_offset(binary, symbol.address);
		if (offset < 0)
			continue;
		if (likeness > search->best) {
			*search = (struct search){ .wanted = search->wanted, .best = likeness };
			*function = (struct function){ .name = name, .binary = binary };
		}
		shortlist_add(&search->meanings, name.signature, 0);
		search->indirect |= symbol.is_indirect;
		if (search->meanings.count == 1 && add_entry(function, offset, symbol.size))
			function->has_namesakes |= is_namesake(search, &symbol);
	}
}

/* The program's own names come before its libraries'. */
static const char *near_names(const struct binary *binaries, const char *wanted)
{
	static char text[8 * NAME_BYTES];
	struct shortlist near = { 0 };
	struct symbol symbol;
	struct name name;

	for (const struct binary *b = binaries; b && !(b == binaries->next && near.count);
	     b = b->next) {
		for (int index = 0; binary_next_function(b, &index, &symbol);) {
			name_read(&name, symbol.name);
			if (!name.is_fragment && !symbol.is_indirect && !name_fits(&name, wanted))
				shortlist_add_if_near(&near, &name, wanted);
		}
	}
	stpcpy(stpcpy(text, near.count ? "\nNear names:" : ""), shortlist_text(&near));
	return text;
}

static int refuse_if_inlined(const struct binary *binary, const char *wanted, bool has_fragment)
{
	struct shortlist inliners = binary_inliners(binary, wanted);

	if (!inliners.count && !has_fragment)
		return 0;
	return stop_because(
		"%s was inlined in %s, so it has no entry to probe (choose its caller, or rebuild it with __attribute__((noinline)))%s%s",
		wanted, binary->path, inliners.count ? "\nIts callers:" : "",
		shortlist_text(&inliners));
}

static int refuse_absent(const struct binary *binaries, const char *wanted)
{
	const char *path = binaries->path, *near = near_names(binaries, wanted);
	const char *others = binaries->next ? " or its libraries" : "";

	for (const struct binary *library = binaries->next; library; library = library->next)
		if (binary_has_section(library, ".debug_info") &&
		    refuse_if_inlined(library, wanted, false))
			return -1;
	if (binary_is_stripped(binaries))
		return stop_because(
			"%s is stripped, and %s is not exported by it%s (install its debug symbols, use an unstripped build, or choose an exported function)%s",
			path, wanted, others, near);
	if (!binary_has_debug_information(binaries))
		return stop_because(
			"there is no function %s in %s%s (check the name; if it is right, the compiler left no copy, and a build with -g shows why)%s",
			wanted, path, others, near);
	return stop_because(
		"there is no function %s in %s%s (check the name, or give --binary the plug-in that has it)%s",
		wanted, path, others, near);
}

static int check_found(const struct search *search, const struct function *function)
{
	if (search->meanings.count > 1)
		return stop_because("%s fits several functions in %s (give one of them whole):%s",
				    search->wanted, function->binary->path,
				    shortlist_text(&search->meanings));
	if (search->indirect)
		return stop_because(
			"%s in %s only picks one of several versions when the program loads (choose its caller)",
			search->wanted, function->binary->path);
	return stopping() ? -1 : 0;
}

int function_find(struct function *function, const struct binary *binaries, const char *wanted)
{
	struct search search = { .wanted = wanted };
	struct name mangled;

	if (!strncmp(wanted, "_Z", 2)) {
		name_read(&mangled, wanted);
		search.wanted = mangled.signature;
	}
	for (const struct binary *binary = binaries; binary; binary = binary->next) {
		search_binary(&search, function, binary);
		if (search.best)
			return check_found(&search, function);
		/* Before the libraries: a namesake there would be the wrong function. */
		if ((search.fragment || binary == binaries) &&
		    refuse_if_inlined(binary, search.wanted, search.fragment))
			return -1;
	}
	return refuse_absent(binaries, search.wanted);
}

bool function_is_split(const struct function *function)
{
	struct symbol symbol;
	struct name name;

	for (int index = 0; binary_next_function(function->binary, &index, &symbol);) {
		if (!strstr(symbol.name, ".part."))
			continue;
		name_read(&name, symbol.name);
		if (!strcmp(name.signature, function->name.signature))
			return true;
	}
	return false;
}

void function_add_cold_parts(struct function *function)
{
	struct symbol symbol;
	struct name name;

	for (int index = 0; binary_next_function(function->binary, &index, &symbol);) {
		if (!strstr(symbol.name, ".cold") ||
		    function->count == ARRAY_SIZE(function->places))
			continue;
		name_read(&name, symbol.name);
		if (!strcmp(name.signature, function->name.signature))
			add_entry(function, binary_file_offset(function->binary, symbol.address),
				  symbol.size);
	}
}
