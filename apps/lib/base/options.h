/* One table of options gives the parser, --help, --describe and the record in run.json. */
#pragma once

#include "json.h"
#include "option_spec.h"

/* Adds a table, which ends with { 0 }, to the program's options. */
void options_add(const struct option_spec *table);

/* Exits after --help, --describe, --version or a bad option. */
void options_parse(int argc, char **argv, const char *purpose);

/* Takes the known options out of words that end with NULL, and leaves the rest in order. */
void options_take(char **words);

void options_print_help(void);

/* Writes the members "options", "engine" and "remedies": what the program offers. */
void options_describe(struct json *json);

/* Enters among the options a setting that has no flag, so that runs are told apart by it. */
void options_note(const char *name, const char *value);

/* Writes the members "command" and "options": what the program was given. */
void options_record(struct json *json);
