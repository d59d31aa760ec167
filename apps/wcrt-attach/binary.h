/* An executable or shared library, with its separate debug file if one is installed. */
#pragma once

#include <elfutils/libdwfl.h>

#include "names.h"

struct binary {
	char *path;
	int fd; /* the file itself, even if it has since been replaced or lies in a container */
	Dwfl *session;
	Dwfl_Module *module;
	Elf *elf;
	GElf_Addr bias;
	struct binary *next;
};

/* Opens `through` and calls it `path`. Gives NULL, and no reason, if it is not an ELF file. */
struct binary *binary_open(const char *path, const char *through);

struct symbol {
	const char *name;
	GElf_Addr address;
	int64_t size;
	bool is_indirect; /* a resolver, which picks the real function when the program loads */
	bool is_local;
	int source; /* tells apart the source files of local symbols; 0 if it has none */
};

/* Steps through the functions that it defines. Start with *index at 0, and keep *symbol. */
bool binary_next_function(const struct binary *binary, int *index, struct symbol *symbol);

/* Where in the file an address's instruction lies, or -1. */
int64_t binary_file_offset(const struct binary *binary, GElf_Addr address);

/* The first few functions into which the debug information says that this one was inlined. */
struct shortlist binary_inliners(const struct binary *binary, const char *wanted);

const char *binary_interpreter(const struct binary *binary); /* NULL if it is static */
bool binary_has_section(const struct binary *binary, const char *name);
bool binary_has_debug_information(const struct binary *binary);
bool binary_imports(const struct binary *binary, const char *prefix); /* any name that starts so */
bool binary_is_library(const struct binary *binary);
bool binary_is_stripped(const struct binary *binary);
bool binary_is_native(const struct binary *binary); /* for this machine's architecture */
