/*
 * Feeds the recorder a 1 kHz run of seeded cycles as fast as it takes them. Prints their true worst
 * case and misses, and the memory that the run held at its end. usage: long_run OUT CYCLES
 */
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "files.h"
#include "periodic.h"
#include "recorder.h"
#include "stop.h"

/* A day after the boot, so that times have as many digits as in a real run. */
#define FIRST_NS DAY

static int64_t spool_bytes(const char *out)
{
	char pattern[PATH_MAX];
	struct stat status;
	int64_t bytes = 0;
	glob_t files;

	must(!join_path(pattern, out, ".spool/*/*") && !glob(pattern, 0, NULL, &files));
	for (size_t i = 0; i < files.gl_pathc; i++)
		bytes += stat(files.gl_pathv[i], &status) ? 0 : status.st_blocks * 512;
	return bytes;
}

static int64_t peak_resident_bytes(void)
{
	char status[4096];

	read_text("/proc/self/status", status, sizeof(status));
	return atoll(strstr(status, "VmHWM:") + strlen("VmHWM:")) * 1024;
}

int main(int argc, char **argv)
{
	struct periodic periodic = { atoll(argv[argc - 1]), .period_ns = MS, .deadline_ns = MS };
	struct recorder_config config = { "long", argv[1], "summary", .cpus = cpus_allowed() };
	int64_t worst_ns = 0, misses = 0;
	uint64_t seed = 1;

	must(!periodic_init(&periodic, (struct column[]){ { 0 } }) && !recorder_start(&config));
	for (int64_t number = 0; number < periodic.cycles; number++) {
		int64_t most_ns = next_random(&seed) % 1000 ? 200 * US : 40 * MS;
		int64_t row[FIRST_COLUMN + MAX_COLUMNS] = {
			FIRST_NS + number * MS, random_between(&seed, 100 * US, most_ns)
		};

		worst_ns = max64(worst_ns, row[DURATION_NS]);
		misses += row[DURATION_NS] > MS;
		while (!stream_has_room(periodic.stream, periodic.stream->head))
			must(sleep_until(now_ns() + MS));
		stream_put(periodic.stream, row);
	}
	sleep_until(now_ns() + 500 * MS);
	printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", worst_ns, misses,
	       peak_resident_bytes(), spool_bytes(config.out));
	must(!recorder_finish());
	return 0;
}
