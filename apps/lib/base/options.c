#include "options.h"

#include <assert.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "stop.h"
#include "units.h"

static const struct option_spec *options[64];
static const struct option_spec *remedies[16];
static size_t option_count, remedy_count;
static char **command;
static const char *noted_name, *noted_value;

void options_add(const struct option_spec *table)
{
	for (; table->name; table++) {
		assert(option_count < ARRAY_SIZE(options) && remedy_count < ARRAY_SIZE(remedies));
		if (table->type == OPTION_REMEDY)
			remedies[remedy_count++] = table;
		else
			options[option_count++] = table;
	}
}

static struct label format_number(const struct option_spec *option, int64_t value)
{
	struct label label;

	if (option->type == OPTION_DURATION)
		return format_duration(value);
	if (option->type == OPTION_SIZE)
		return format_size(value);
	snprintf(label.text, sizeof(label.text), "%" PRId64, value);
	return label;
}

static const char *placeholder(const struct option_spec *option)
{
	static char text[256];
	int length = 0;

	if (option->placeholder)
		return option->placeholder;
	for (const char *const *choice = option->choices; *choice; choice++)
		length += snprintf(text + length, sizeof(text) - length, "|%s", *choice);
	return text + 1;
}

static bool is_number(const struct option_spec *option)
{
	return option->type == OPTION_COUNT || option->type == OPTION_DURATION ||
	       option->type == OPTION_SIZE;
}

/* The value as the user would type it, or NULL if it is not set. */
static const char *typed_value(const struct option_spec *option, struct label *storage)
{
	if (option->type == OPTION_TEXT)
		return *(const char **)option->value;
	if (option->choices && *(int *)option->value >= 0)
		return option->choices[*(int *)option->value];
	if (!is_number(option) || *(int64_t *)option->value < option->min)
		return NULL;
	*storage = format_number(option, *(int64_t *)option->value);
	return storage->text;
}

void options_print_help(void)
{
	for (size_t i = 0; i < option_count; i++) {
		struct label storage;
		const char *value = typed_value(options[i], &storage);
		int width = printf("  --%s %s", options[i]->name, placeholder(options[i]));

		if (width >= 28) {
			putchar('\n');
			width = 0;
		}
		printf("%*s%s", 28 - width, "", options[i]->help);
		if (value)
			printf(" (default %s)", value);
		putchar('\n');
	}
}

static void set_number(const struct option_spec *option, const char *text)
{
	const char *wanted = "a whole number";
	int64_t *value = option->value;
	bool parsed;

	if (option->type == OPTION_DURATION) {
		wanted = "a time with its unit (ns, us, ms, s, m, h)";
		parsed = parse_duration(text, value);
	} else if (option->type == OPTION_SIZE) {
		wanted = "a size in bytes, K, M or G";
		parsed = parse_size(text, value);
	} else {
		parsed = parse_count(text, value);
	}
	if (!parsed || *value < option->min || *value > option->max)
		errx(EXIT_TROUBLE, "--%s cannot be '%s': give %s, from %s to %s", option->name,
		     text, wanted, format_number(option, option->min).text,
		     format_number(option, option->max).text);
}

static void set_choice(const struct option_spec *option, const char *text)
{
	for (int i = 0; option->choices[i]; i++) {
		if (!strcmp(option->choices[i], text)) {
			*(int *)option->value = i;
			return;
		}
	}
	errx(EXIT_TROUBLE, "--%s cannot be '%s': give %s", option->name, text, placeholder(option));
}

static void add_word(const struct option_spec *option, const char *text)
{
	struct words *words = option->value;

	if (words->count == ARRAY_SIZE(words->items))
		errx(EXIT_TROUBLE, "--%s can be given at most %d times", option->name,
		     words->count);
	words->items[words->count++] = text;
}

static void set_value(const struct option_spec *option, const char *text)
{
	if (!text || !*text)
		errx(EXIT_TROUBLE, "--%s needs a value: --%s %s", option->name, option->name,
		     placeholder(option));
	if (option->type == OPTION_TEXT)
		*(const char **)option->value = text;
	else if (option->type == OPTION_LIST)
		add_word(option, text);
	else if (option->choices)
		set_choice(option, text);
	else
		set_number(option, text);
}

/* Whole names only: an abbreviation would break when a later release adds an option. */
static const struct option_spec *find_option(const char *word)
{
	size_t length = strcspn(word, "=");

	for (size_t i = 0; i < option_count; i++)
		if (length == strlen(options[i]->name) + 2 && !strncmp(word, "--", 2) &&
		    !strncmp(word + 2, options[i]->name, length - 2))
			return options[i];
	return NULL;
}

/* Returns how many words it took: 0 if the first is no option of ours. */
static int take_option(char **words)
{
	const struct option_spec *option = find_option(words[0]);
	const char *equals = strchr(words[0], '=');

	if (!option)
		return 0;
	if (option->type != OPTION_FLAG)
		set_value(option, equals ? equals + 1 : words[1]);
	else if (equals)
		errx(EXIT_TROUBLE, "--%s takes no value", option->name);
	else
		*(bool *)option->value = true;
	return option->type == OPTION_FLAG || equals ? 1 : 2;
}

void options_take(char **words)
{
	char **kept = words;
	int taken;

	for (; *words && strcmp(*words, "--"); words += taken ?: 1)
		if (!(taken = take_option(words)))
			*kept++ = *words;
	while ((*kept++ = *words++))
		;
}

static void describe_option(struct json *json, const struct option_spec *option)
{
	struct label storage;

	json_open(json, option->name, '{');
	json_string(json, "takes", placeholder(option));
	json_open(json, "choices", '[');
	for (const char *const *choice = option->choices; choice && *choice; choice++)
		json_string(json, NULL, *choice);
	json_close(json, ']');
	json_string(json, "default", typed_value(option, &storage));
	json_string(json, "help", option->help);
	json_close(json, '}');
}

void options_describe(struct json *json)
{
	const char *engine = NULL;

	json_open(json, "options", '{');
	for (size_t i = 0; i < option_count; i++) {
		describe_option(json, options[i]);
		engine = options[i]->type == OPTION_ENGINE ? options[i]->name : engine;
	}
	json_close(json, '}');
	json_string(json, "engine", engine);
	json_open(json, "remedies", '[');
	for (size_t i = 0; i < remedy_count; i++) {
		json_open(json, NULL, '{');
		json_string(json, "kind", remedies[i]->name);
		json_string(json, "title", remedies[i]->help);
		json_string(json, "sets", remedies[i]->sets);
		json_string(json, "unless", remedies[i]->unless);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void answer_query(const char *word, const char *purpose)
{
	struct json json = { .out = stdout };

	if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
		printf("usage: %s [OPTION]...\n%s\n\n", program_invocation_short_name, purpose);
		options_print_help();
	} else if (!strcmp(word, "--describe")) {
		json_open(&json, NULL, '{');
		json_string(&json, "purpose", purpose);
		options_describe(&json);
		json_close(&json, '}');
	} else if (!strcmp(word, "--version")) {
		puts(WCRT_VERSION);
	} else {
		return;
	}
	exit(0);
}

void options_parse(int argc, char **argv, const char *purpose)
{
	command = argv;
	for (int i = 1; i < argc; i++)
		answer_query(argv[i], purpose);
	for (int i = 1, taken; i < argc; i += taken) {
		if (!(taken = take_option(argv + i)))
			errx(EXIT_TROUBLE, "unknown option '%s' (--help lists the options)",
			     argv[i]);
		if (i + taken > argc)
			errx(EXIT_TROUBLE, "%s needs a value before --", argv[i]);
	}
}

static void record_words(struct json *json, const char *key, const struct words *words)
{
	if (words->count < 2) {
		json_string(json, key, words->items[0]);
		return;
	}
	json_open(json, key, '[');
	for (int i = 0; i < words->count; i++)
		json_string(json, NULL, words->items[i]);
	json_close(json, ']');
}

/* A list that holds one time is recorded as that time would be. */
static void record_option(struct json *json, const struct option_spec *option)
{
	const struct words *words = option->type == OPTION_LIST ? option->value : NULL;
	struct label storage;
	const char *text = typed_value(option, &storage);
	bool is_one_time = words && words->count < 2 && strstr(option->placeholder, "TIME");
	char key[64];
	int64_t ns;

	snprintf(key, sizeof(key), "%s%s", option->name,
		 option->type == OPTION_DURATION || is_one_time ? "_ns" : "");
	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (option->type == OPTION_FLAG)
		json_bool(json, key, *(bool *)option->value);
	else if (is_one_time && words->count && parse_duration(words->items[0], &ns))
		json_int(json, key, ns);
	else if (words)
		record_words(json, key, words);
	else if (text && is_number(option))
		json_int(json, key, *(int64_t *)option->value);
	else
		json_string(json, key, text);
}

void options_note(const char *name, const char *value)
{
	assert(!noted_name);
	noted_name = name;
	noted_value = value;
}

void options_record(struct json *json)
{
	json_open(json, "command", '[');
	for (char **word = command; word && *word; word++)
		json_string(json, NULL, *word);
	json_close(json, ']');
	json_open(json, "options", '{');
	for (size_t i = 0; i < option_count; i++)
		record_option(json, options[i]);
	if (noted_name)
		json_string(json, noted_name, noted_value);
	json_close(json, '}');
}
