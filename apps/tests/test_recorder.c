/* The pieces under the recorder: units, JSON, streams, spools and the list of stalls. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "recorder.h"
#include "spool.h"
#include "stalls.h"
#include "units.h"

static const struct table_spec spec = {
	.name = "t",
	.deadline_ns = 100,
	.columns = { { "status", COLUMN_STATUS, NULL } },
};

static void durations_are_exact_or_refused(void **state)
{
	static const char *const bad[] = { "",	    "5",     "ms",   "-1ms",
					   "1.5ns", "1e3us", "1 ms", "9999999999999d" };
	int64_t ns;

	(void)state;
	assert_true(parse_duration("1.5ms", &ns));
	assert_int_equal(ns, 1500000);
	assert_true(parse_duration("24h", &ns));
	assert_int_equal(ns, DAY);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(parse_duration(bad[i], &ns));
	assert_false(parse_count("10.000", &ns));
}

static void a_shown_duration_is_never_too_small(void **state)
{
	(void)state;
	assert_string_equal(format_duration(1001).text, "1.01us");
	assert_string_equal(format_duration(1999999).text, "2ms");
	assert_string_equal(format_duration(100 * MS).text, "100ms");
}

static void json_takes_any_bytes(void **state)
{
	char text[64] = "";
	struct json json = { .out = fmemopen(text, sizeof(text), "w") };

	(void)state;
	json_string(&json, NULL, "\"\\\n\xc3\xa9\xff\xe2");
	fclose(json.out);
	assert_string_equal(text, "\"\\\"\\\\\\u000a\xc3\xa9\\ufffd\\ufffd\"");
}

static void cpu_lists_come_back_as_they_went(void **state)
{
	cpu_set_t cpus;

	(void)state;
	assert_int_equal(cpus_parse("5,0-2,1023", &cpus), 0);
	assert_string_equal(cpus_format(&cpus).text, "0-2,5,1023");
}

static void a_full_stream_keeps_the_maximum_and_the_misses(void **state)
{
	struct stream *stream = recorder_stream(recorder_table(&spec), 4);

	(void)state;
	for (int64_t i = 0; i < 10; i++)
		stream_put(stream,
			   (int64_t[]){ i, i == 8 ? 5000 : 10, i == 9 ? SPAN_FAILED : SPAN_DONE });
	assert_int_equal(stream->head, 4);
	assert_int_equal(stream->rows[3 * 3 + START_NS], 3);
	assert_int_equal(stream->tally.rows, 10);
	assert_int_equal(stream->tally.max_ns, 5000);
	assert_int_equal(stream->tally.misses, 2);
}

static void late_cycles_behind_a_delay_are_one_stall(void **state)
{
	struct stalls stalls = { .queues = true };
	static const int64_t durations[] = { 10, 250, 160, 70, 10, 90, 10 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(durations); i++)
		stalls_add(&stalls, 1000 + 100 * i, durations[i]);
	assert_int_equal(stalls.worst[0].worst_ns, 250);
	assert_int_equal(stalls.worst[0].end_ns, 1370);
	assert_int_equal(stalls.worst[1].worst_ns, 90);
}

static void take_file(const char *dir, const char *name, char *text, size_t size)
{
	char path[PATH_MAX];

	join_path(path, dir, name);
	assert_true(read_text(path, text, size));
	unlink(path);
}

static void a_summary_puts_each_value_in_a_narrow_bin(void **state)
{
	char dir[] = "/tmp/wcrt-test.XXXXXX", text[512];
	void *summary = spool_summary.open(mkdtemp(dir), &spec);

	(void)state;
	spool_summary.add(summary, (int64_t[]){ 1, 255, 0 });
	spool_summary.add(summary, (int64_t[]){ 2, 1000003, 0 });
	spool_summary.add(summary, (int64_t[]){ SECOND, 257, 1 });
	spool_summary.flush(summary, true);
	assert_int_equal(spool_summary.close(summary), 3);
	take_file(dir, "histogram.csv", text, sizeof(text));
	assert_string_equal(text, "low_ns,high_ns,count\n255,255,1\n256,257,1\n999424,1003519,1");
	take_file(dir, "peaks.csv", text, sizeof(text));
	assert_string_equal(text, "start_ns,duration_ns\n2,1000003\n1000000000,257");
	take_file(dir, "worst.csv", text, sizeof(text));
	assert_non_null(strstr(text, "\n2,1000003,0\n"));
	rmdir(dir);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_exact_or_refused),
		cmocka_unit_test(a_shown_duration_is_never_too_small),
		cmocka_unit_test(json_takes_any_bytes),
		cmocka_unit_test(cpu_lists_come_back_as_they_went),
		cmocka_unit_test(a_full_stream_keeps_the_maximum_and_the_misses),
		cmocka_unit_test(late_cycles_behind_a_delay_are_one_stall),
		cmocka_unit_test(a_summary_puts_each_value_in_a_narrow_bin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
