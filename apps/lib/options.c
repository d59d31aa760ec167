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
static size_t option_count;
static char **command;
static const char *noted_name, *noted_value;

void options_add(const struct option_spec *table)
{
	for (; table->name; table++) {
		assert(option_count < ARRAY_SIZE(options));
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
	if (option->type == OPTION_CHOICE && *(int *)option->value >= 0)
		return option->choices[*(int *)option->value];
	if (!is_number(option) || *(int64_t *)option->value < option->min)
		return NULL;
	*storage = format_number(option, *(int64_t *)option->value);
	return storage->text;
}

static void print_help(const char *purpose)
{
	printf("usage: %s [OPTION]...\n%s\n\n", program_invocation_short_name, purpose);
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

static void set_value(const struct option_spec *option, const char *text)
{
	if (!text || !*text)
		errx(EXIT_TROUBLE, "--%s needs a value: --%s %s", option->name, option->name,
		     placeholder(option));
	if (option->type == OPTION_TEXT)
		*(const char **)option->value = text;
	else if (option->type == OPTION_CHOICE)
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
	errx(EXIT_TROUBLE, "unknown option '%s' (--help lists the options)", word);
}

static void answer_queries(int argc, char **argv, const char *purpose)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			print_help(purpose);
		else if (!strcmp(argv[i], "--version"))
			puts(WCRT_VERSION);
		else
			continue;
		exit(0);
	}
}

void options_parse(int argc, char **argv, const char *purpose)
{
	command = argv;
	answer_queries(argc, argv, purpose);
	for (int i = 1; i < argc; i++) {
		const struct option_spec *option = find_option(argv[i]);
		const char *equals = strchr(argv[i], '=');

		if (option->type != OPTION_FLAG)
			set_value(option, equals ? equals + 1 : argv[++i]);
		else if (equals)
			errx(EXIT_TROUBLE, "--%s takes no value", option->name);
		else
			*(bool *)option->value = true;
	}
}

static void describe_option(struct json *json, const struct option_spec *option)
{
	struct label storage;
	const char *text = typed_value(option, &storage);
	char key[64];

	snprintf(key, sizeof(key), "%s%s", option->name,
		 option->type == OPTION_DURATION ? "_ns" : "");
	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (option->type == OPTION_FLAG)
		json_bool(json, key, *(bool *)option->value);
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

void options_describe(struct json *json)
{
	json_open(json, "command", '[');
	for (char **word = command; word && *word; word++)
		json_string(json, NULL, *word);
	json_close(json, ']');
	json_open(json, "options", '{');
	for (size_t i = 0; i < option_count; i++)
		describe_option(json, options[i]);
	if (noted_name)
		json_string(json, noted_name, noted_value);
	json_close(json, '}');
}
