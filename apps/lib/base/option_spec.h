/* A row of a table of options. Programs include options.h. */
#pragma once

#include "base.h"

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_COUNT,	 /* int64_t */
	OPTION_DURATION, /* int64_t, in ns */
	OPTION_SIZE,	 /* int64_t, in bytes */
	OPTION_CHOICE,	 /* int, an index into choices */
	OPTION_TEXT,	 /* const char * */
	OPTION_LIST,	 /* struct words: it may be repeated */
	OPTION_ENGINE,	 /* a choice, and the one that a study's `engines` sets */
	OPTION_REMEDY,	 /* no option, but a change of them that a study may try */
};

struct words {
	const char *items[64];
	int count;
};

/*
 * What a variable holds before parsing is its default. A number under min, or a choice under 0,
 * means "not set".
 */
struct option_spec {
	const char *name;
	enum option_type type;
	void *value;
	const char *help;
	int64_t min, max;
	const char *const *choices;
	const char *placeholder;
	const char *sets, *unless;
};

/* clang-format off */
#define OPTION(n, kind, v, h, ...) { .name = n, .type = OPTION_##kind, .value = v, .help = h, __VA_ARGS__ }
#define FLAG(name, value, help) OPTION(name, FLAG, value, help, .placeholder = "")
#define COUNT(name, value, low, high, help) OPTION(name, COUNT, value, help, .min = low, .max = high, .placeholder = "N")
#define DURATION(name, value, low, high, help) OPTION(name, DURATION, value, help, .min = low, .max = high, .placeholder = "TIME")
#define SIZE(name, value, low, high, help) OPTION(name, SIZE, value, help, .min = low, .max = high, .placeholder = "SIZE")
#define CHOICE(name, value, names, help) OPTION(name, CHOICE, value, help, .choices = names)
#define ENGINE(name, value, names, help) OPTION(name, ENGINE, value, help, .choices = names)
#define TEXT(name, value, shape, help) OPTION(name, TEXT, value, help, .placeholder = shape)
#define LIST(name, value, shape, help) OPTION(name, LIST, value, help, .placeholder = shape)

/*
 * `kind` is one that `wcrt explain` names, and `title` what reports call it. `options` is as in
 * "io=uring queue=8". It is not tried on a run that was given one of the options in `unless_given`.
 */
#define REMEDY(kind, title, options, unless_given) OPTION(kind, REMEDY, NULL, title, .sets = options, .unless = unless_given)
/* clang-format on */
