/* Seeded scraps of text for what the programs parse. The sanitizers are half of each test. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "../wcrt-attach/names.c"
#include "rt.h"
#include "units.h"

#define ROUNDS 50000

static uint64_t seed = 1;

static const char *scrap(const char *const *pieces, size_t count)
{
	static char text[16 * 64];
	char *end = text;

	*end = '\0';
	for (int left = random_between(&seed, 0, random_between(&seed, 1, 15)); left; left--)
		end = stpcpy(end, pieces[next_random(&seed) % count]);
	return text;
}

static const char *number_like(void)
{
	static const char *const pieces[] = {
		"0", "1", "7", "25", "1023", "1024", "999999999", "9223372036854775807",
		".", ",", "-", " ",  "ns",   "us",   "µs",	  "ms",
		"s", "h", "d", "K",  "G",    "all",  "e",	  "\xff",
	};

	return scrap(pieces, ARRAY_SIZE(pieces));
}

static void a_number_means_what_strtold_reads(void **unused)
{
	int accepted = 0;
	int64_t value;

	(void)unused;
	for (int round = 0; round < ROUNDS; round++) {
		const char *text = number_like();
		char *unit, one[64];
		long double written = strtold(text, &unit);
		int64_t scale;

		snprintf(one, sizeof(one), "1%.60s", unit);
		if (parse_count(text, &value))
			assert_int_equal(value, atoll(text));
		if (!(parse_duration(text, &value) && parse_duration(one, &scale)) &&
		    !(parse_size(text, &value) && parse_size(one, &scale)))
			continue;
		assert_in_range(written * scale + 0.5L, max64(value - 1, 0), value + UINT64_C(1));
		accepted++;
	}
	assert_in_range(accepted, ROUNDS / 100, ROUNDS / 2);
}

static void a_list_of_cpus_survives_being_printed(void **unused)
{
	cpu_set_t parsed, again;
	int accepted = 0;

	(void)unused;
	for (int round = 0; round < ROUNDS; round++) {
		if (cpus_parse(number_like(), &parsed))
			continue;
		assert_int_equal(cpus_parse(cpus_format(&parsed).text, &again), 0);
		assert_true(CPU_EQUAL(&parsed, &again));
		accepted++;
	}
	assert_in_range(accepted, ROUNDS / 100, ROUNDS / 2);
}

static void any_symbol_can_be_asked_for_by_its_own_signature(void **unused)
{
	static const char *const pieces[] = {
		"_Z", "_ZN", "3ctl", "4Loop", "4step", "E",  "Ev",	 "Ed",
		"I",  "IiE", "T_",   "K",     "cl",    "lt", ".cold",	 "@V1",
		"::", "(",   ")",    "<",     ">",     " ",  "operator", "B5cxx11",
	};
	char symbol[NAME_BYTES], word[NAME_BYTES];
	struct shortlist near = { 0 };
	struct name name;

	(void)unused;
	for (int round = 0; round < ROUNDS / 10; round++) {
		snprintf(symbol, sizeof(symbol), "%s%.999s", round % 2 ? "_ZN3ctl4step" : "f",
			 scrap(pieces, ARRAY_SIZE(pieces)));
		name_read(&name, symbol);
		assert_int_equal(name_fits(&name, name.signature), SAME_NAME);
		name_last_word(word, scrap(pieces, ARRAY_SIZE(pieces)));
		shortlist_add_if_near(&near, &name, scrap(pieces, ARRAY_SIZE(pieces)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_number_means_what_strtold_reads),
		cmocka_unit_test(a_list_of_cpus_survives_being_printed),
		cmocka_unit_test(any_symbol_can_be_asked_for_by_its_own_signature),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
