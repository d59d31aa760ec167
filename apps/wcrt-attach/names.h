/* Functions' names, as the compiler writes them and as people type them. */
#pragma once

#include "base.h"

#define NAME_BYTES 1024

struct name {
	char signature[NAME_BYTES]; /* "ctl::Loop::step(double) const"; in C the same as plain */
	char plain[NAME_BYTES];	    /* "ctl::Loop::step" */
	bool is_fragment;	    /* a piece that the compiler split off, which nobody calls */
};

/* Demangles a symbol, without its version or the suffix of a clone. */
void name_read(struct name *name, const char *symbol);

/* "step", from any way to write the name. */
void name_last_word(char word[NAME_BYTES], const char *text);

enum likeness { UNLIKE, SAME_ENDING, SAME_NAME };

/* How well "step", "Loop::step", a whole signature or a mangled name fits a function. */
enum likeness name_fits(const struct name *name, const char *wanted);

/* The few names that are closest to a wanted one. */
struct shortlist {
	struct {
		char text[NAME_BYTES];
		int distance;
	} names[6];
	int count;
};

void shortlist_add(struct shortlist *list, const char *text, int distance);
void shortlist_add_if_near(struct shortlist *list, const struct name *name, const char *wanted);

/* One name a line, indented. Valid until the next call. */
const char *shortlist_text(const struct shortlist *list);
