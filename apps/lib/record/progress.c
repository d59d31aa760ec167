#include "progress.h"

#include <inttypes.h>
#include <unistd.h>

#include "units.h"

#define STEPS 20
#define AT_LEAST_EVERY_NS (60 * SECOND)

void progress_show(const struct run *run)
{
	static int64_t shown_step, shown_ns;
	int64_t samples = 0, expected = 0, max_ns = 0, step;
	char line[128], total[32] = "";
	bool terminal;

	if (run->config.quiet || (!(terminal = isatty(STDERR_FILENO)) && !run->config.progress))
		return;
	for_each_task(table, run) {
		samples += table->drained.rows + table->counted_rows;
		expected += table->spec.expected_rows;
		max_ns = max64(max_ns, max64(table->drained.max_ns, table->counted_max_ns));
	}
	step = expected ? samples * STEPS / expected : 0;
	if (!terminal && step == shown_step &&
	    now_ns() - (shown_ns ?: run->start_ns) < AT_LEAST_EVERY_NS)
		return;
	shown_step = step;
	shown_ns = now_ns();
	if (expected)
		snprintf(total, sizeof(total), "/%" PRId64, expected);
	snprintf(line, sizeof(line), "progress: %" PRId64 "%s, worst %s%s", samples, total,
		 format_duration(max_ns).text, terminal ? "\033[K\r" : "\n");
	write_all(STDERR_FILENO, line, strlen(line));
}

static void print_table(const struct table *table)
{
	struct histogram histogram = table->histogram;
	struct tally tally = table_tally(table);
	const char *name = table->spec.name;

	histogram.max_ns = tally.max_ns;
	histogram.samples = tally.rows;
	if (table->spec.task)
		histogram_print(&histogram, table->spec.measures);
	if (table->spec.deadline_ns)
		printf("%" PRId64 " of %" PRId64 " %s missed the deadline of %s.\n", tally.misses,
		       tally.rows, name, format_duration(table->spec.deadline_ns).text);
	if (!table->spec.task && tally.rows)
		printf("Worst %s: %s in %" PRId64 " %s\n", table->spec.measures,
		       format_duration(tally.max_ns).text, tally.rows, name);
	if (tally.by_status[SPAN_FAILED] || tally.by_status[SPAN_SKIPPED])
		printf("Warning: %" PRId64 " %s failed and %" PRId64 " were skipped.\n",
		       tally.by_status[SPAN_FAILED], name, tally.by_status[SPAN_SKIPPED]);
	if (table->saved_rows < tally.rows)
		printf("Warning: %" PRId64
		       " %s could not be kept. The worst case and the misses include them.\n",
		       tally.rows - table->saved_rows, name);
}

void progress_print_end(const struct run *run)
{
	int tasks = 0;

	if (isatty(STDERR_FILENO))
		fputs("\033[K", stderr);
	for_each_task(table, run)
		tasks++;
	for_each_table(table, run) {
		if (table->is_declared && table->spec.task && tasks > 1)
			printf("Task %s:\n", table->spec.task);
		if (table->is_declared)
			print_table(table);
	}
}
