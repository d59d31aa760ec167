#include "names.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The demangler is borrowed at run time: where there are C++ programs, there is libstdc++. */
static char *demangle(const char *symbol)
{
	static char *(*demangler)(const char *, char *, size_t *, int *);
	static bool sought;
	int status;

	if (strncmp(symbol, "_Z", 2))
		return NULL;
	if (!sought) {
		void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

		demangler = library ? dlsym(library, "__cxa_demangle") : NULL;
		sought = true;
	}
	return demangler ? demangler(symbol, NULL, NULL, &status) : NULL;
}

/* Shortens text to before the bracketed group that ends at its last closing bracket. */
static void cut_last_group(char *text, char opening, char closing)
{
	char *at = strrchr(text, closing);

	for (int depth = 0; at && at > text; at--) {
		depth += (*at == closing) - (*at == opening);
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

static bool ends_in(const char *text, char last)
{
	return *text && text[strlen(text) - 1] == last;
}

/* Only a template's signature has a return type. */
static void cut_return_type(char *text)
{
	char *start = text;
	int depth = 0;

	for (char *at = text; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (*at == ' ' && !depth)
			start = at + 1;
	}
	memmove(text, start, strlen(start) + 1);
}

void name_read(struct name *name, const char *symbol)
{
	char *demangled;

	name->is_fragment = strstr(symbol, ".cold") || strstr(symbol, ".part.");
	snprintf(name->plain, NAME_BYTES, "%.*s", (int)strcspn(symbol, ".@"), symbol);
	demangled = demangle(name->plain);
	snprintf(name->signature, NAME_BYTES, "%s", demangled ?: name->plain);
	if (!demangled)
		return;
	free(demangled);
	strcpy(name->plain, name->signature);
	cut_last_group(name->plain, '(', ')');
	if (ends_in(name->plain, '>') && !strstr(name->plain, "operator")) {
		cut_last_group(name->plain, '<', '>');
		cut_return_type(name->plain);
	}
	while (ends_in(name->plain, ']') && strstr(name->plain, "[abi:"))
		cut_last_group(name->plain, '[', ']');
}

static bool is_scoped_ending(const char *text, const char *wanted)
{
	size_t length = strlen(text), tail = strlen(wanted);

	return length > tail + 2 && !strcmp(text + length - tail, wanted) &&
	       !strncmp(text + length - tail - 2, "::", 2);
}

enum likeness name_fits(const struct name *name, const char *wanted)
{
	if (!strcmp(name->plain, wanted) || !strcmp(name->signature, wanted))
		return SAME_NAME;
	if (is_scoped_ending(name->plain, wanted) || is_scoped_ending(name->signature, wanted))
		return SAME_ENDING;
	return UNLIKE;
}

void shortlist_add(struct shortlist *list, const char *text, int distance)
{
	int room = ARRAY_SIZE(list->names), place = list->count;

	for (int i = 0; i < list->count; i++)
		if (!strcmp(list->names[i].text, text))
			return;
	for (; place > 0 && list->names[place - 1].distance > distance; place--)
		if (place < room)
			list->names[place] = list->names[place - 1];
	if (place == room)
		return;
	snprintf(list->names[place].text, NAME_BYTES, "%s", text);
	list->names[place].distance = distance;
	list->count = min64(list->count + 1, room);
}

/* Levenshtein's, ignoring case. Both texts are shorter than NAME_BYTES. */
static int edit_distance(const char *a, const char *b)
{
	int row[NAME_BYTES], length = strlen(b);

	for (int j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		int diagonal = row[0]++;

		for (int j = 1; j <= length; j++) {
			int replaced = diagonal + (tolower((unsigned char)*a) !=
						   tolower((unsigned char)b[j - 1]));

			diagonal = row[j];
			row[j] = min64(replaced, min64(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void name_last_word(char word[NAME_BYTES], const char *text)
{
	const char *colon;

	snprintf(word, NAME_BYTES, "%s", text);
	cut_last_group(word, '(', ')');
	colon = strrchr(word, ':');
	if (colon)
		memmove(word, colon + 1, strlen(colon));
}

void shortlist_add_if_near(struct shortlist *list, const struct name *name, const char *wanted)
{
	char ours[NAME_BYTES], theirs[NAME_BYTES];
	int distance, length;

	name_last_word(ours, wanted);
	name_last_word(theirs, name->plain);
	length = strlen(ours);
	distance = edit_distance(ours, theirs);
	if (distance <= (length + 2) / 3 || (length > 2 && strcasestr(theirs, ours)))
		shortlist_add(list, name->signature, distance);
}

const char *shortlist_text(const struct shortlist *list)
{
	static char text[ARRAY_SIZE(list->names) * (NAME_BYTES + 3) + 1];
	char *end = text;

	*end = '\0';
	for (int i = 0; i < list->count; i++)
		end = stpcpy(stpcpy(end, "\n  "), list->names[i].text);
	return text;
}
