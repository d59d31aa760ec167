#include "units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct unit {
	const char *name;
	int64_t scale;
};

#define KIB 1024LL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Exact: refuses what overflows and what is not a whole number of the base unit. */
static bool parse_scaled(const char *text, const struct unit *units, int64_t *value)
{
	int64_t digits = 0, divisor = 1;
	bool fraction = false;

	if (!isdigit((unsigned char)*text))
		return false;
	for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.')
			fraction = true;
		else if (__builtin_mul_overflow(digits, 10, &digits) ||
			 __builtin_add_overflow(digits, *text - '0', &digits) ||
			 __builtin_mul_overflow(divisor, fraction ? 10 : 1, &divisor))
			return false;
	}
	while (units->name && strcmp(text, units->name))
		units++;
	if (!units->name || __builtin_mul_overflow(digits, units->scale, &digits))
		return false;
	*value = digits / divisor;
	return digits % divisor == 0;
}

bool parse_count(const char *text, int64_t *value)
{
	/* "10.000" is ten thousand to many people: never read it as ten. */
	return !strchr(text, '.') && parse_scaled(text, (struct unit[]){ { "", 1 }, { 0 } }, value);
}

bool parse_duration(const char *text, int64_t *ns)
{
	static const struct unit units[] = {
		{ "ns", 1 },
		{ "us", US },
		{ "µs", US },
		{ "ms", MS },
		{ "s", SECOND },
		{ "m", 60 * SECOND },
		{ "min", 60 * SECOND },
		{ "h", 3600 * SECOND },
		{ "d", DAY },
		{ 0 },
	};

	return parse_scaled(text, units, ns);
}

bool parse_size(const char *text, int64_t *bytes)
{
	static const struct unit units[] = {
		{ "", 1 },	{ "B", 1 },   { "k", KIB },  { "K", KIB },   { "KB", KIB },
		{ "KiB", KIB }, { "m", MIB }, { "M", MIB },  { "MB", MIB },  { "MiB", MIB },
		{ "g", GIB },	{ "G", GIB }, { "GB", GIB }, { "GiB", GIB }, { 0 },
	};

	return parse_scaled(text, units, bytes);
}

/* Three significant digits or more, in the largest unit that gives at least 1. */
static struct label format_scaled(int64_t value, const struct unit *units)
{
	struct label label;
	int64_t whole, hundredths;

	while (units[1].name && value >= units[1].scale)
		units++;
	hundredths = (value % units->scale * 100 + units->scale - 1) / units->scale;
	whole = value / units->scale + hundredths / 100;
	if (hundredths % 100)
		snprintf(label.text, sizeof(label.text), "%" PRId64 ".%02d%s", whole,
			 (int)hundredths, units->name);
	else
		snprintf(label.text, sizeof(label.text), "%" PRId64 "%s", whole, units->name);
	return label;
}

struct label format_duration(int64_t ns)
{
	static const struct unit units[] = {
		{ "ns", 1 },	 { "us", US },		 { "ms", MS },
		{ "s", SECOND }, { "h", 3600 * SECOND }, { 0 },
	};

	return format_scaled(ns, units);
}

struct label format_size(int64_t bytes)
{
	static const struct unit units[] = {
		{ "B", 1 }, { "K", KIB }, { "M", MIB }, { "G", GIB }, { 0 }
	};

	return format_scaled(bytes, units);
}
