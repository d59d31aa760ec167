/* One table of options gives the parser, --help and the record in run.json. */
#pragma once

#include "json.h"

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_COUNT,	 /* int64_t */
	OPTION_DURATION, /* int64_t, in ns */
	OPTION_SIZE,	 /* int64_t, in bytes */
	OPTION_CHOICE,	 /* int, an index into choices */
	OPTION_TEXT,	 /* const char * */
};

/* What a variable holds before parsing is its default. A number under min, or a choice under 0,
 * means "not set". */
struct option_spec {
	const char *name;
	enum option_type type;
	void *value;
	const char *help;
	int64_t min, max;
	const char *const *choices;
	const char *placeholder;
};

/* clang-format off */
#define FLAG(name, value, help) { name, OPTION_FLAG, value, help, 0, 0, NULL, "" }
#define COUNT(name, value, min, max, help) { name, OPTION_COUNT, value, help, min, max, NULL, "N" }
#define DURATION(name, value, min, max, help) { name, OPTION_DURATION, value, help, min, max, NULL, "TIME" }
#define SIZE(name, value, min, max, help) { name, OPTION_SIZE, value, help, min, max, NULL, "SIZE" }
#define CHOICE(name, value, choices, help) { name, OPTION_CHOICE, value, help, 0, 0, choices, NULL }
#define TEXT(name, value, placeholder, help) { name, OPTION_TEXT, value, help, 0, 0, NULL, placeholder }
/* clang-format on */

/* Adds a table, which ends with { 0 }, to the program's options. */
void options_add(const struct option_spec *table);

/* Exits after --help, --version or a bad option. */
void options_parse(int argc, char **argv, const char *purpose);

/* Enters among the options a setting that has no flag, so that runs are told apart by it. */
void options_note(const char *name, const char *value);

/* Writes the members "command" and "options". */
void options_describe(struct json *json);
