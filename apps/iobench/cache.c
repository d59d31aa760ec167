#include "cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "job.h"
#include "recorder.h"
#include "stop.h"

#define WINDOW_BYTES (4 << 20)
#define SMALLEST_PAGE 4096
#define TOLERANCE_PERCENT 10
#define UNKNOWN (-1)

void cache_drop(int fd)
{
	fdatasync(fd);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

static void cache_fill(int fd)
{
	char *buffer = allocate(WINDOW_BYTES);

	/* Dirty pages would be written back during the run. */
	fdatasync(fd);
	for (off_t offset = 0; offset < job.size && !stopping(); offset += WINDOW_BYTES)
		if (pread(fd, buffer, min64(WINDOW_BYTES, job.size - offset), offset) < 0)
			stop_because("cannot read %s: %m (check the medium, and see dmesg)",
				     job.path);
	free(buffer);
}

/* Of a file that we neither own nor may write, mincore claims that all is cached. */
static bool may_ask(int fd)
{
	struct stat status;

	return !access(job.path, W_OK) || (!fstat(fd, &status) && status.st_uid == geteuid());
}

static int percent_cached(int fd)
{
	unsigned char resident[WINDOW_BYTES / SMALLEST_PAGE];
	int64_t page = sysconf(_SC_PAGESIZE), pages = 0, cached = 0;

	for (off_t offset = 0; offset < job.size; offset += WINDOW_BYTES) {
		int64_t length = min64(WINDOW_BYTES, job.size - offset);
		void *window = mmap(NULL, length, PROT_NONE, MAP_SHARED, fd, offset);
		bool told = window != MAP_FAILED && !mincore(window, length, resident);

		if (window != MAP_FAILED)
			munmap(window, length);
		if (!told)
			return UNKNOWN;
		for (int64_t i = 0; i * page < length; i++, pages++)
			cached += resident[i] & 1;
	}
	return 100 * cached / pages;
}

static int check_state(int percent)
{
	if (job.cache == CACHE_WARM && percent < 100 - TOLERANCE_PERCENT)
		return stop_because(
			"only %d%% of %s stays in the page cache (pass a smaller --size, or --cache cold)",
			percent, job.path);
	if (job.cache == CACHE_COLD && percent > TOLERANCE_PERCENT && !job.sparse)
		return stop_because(
			"%d%% of %s stays in memory, so the medium would not be measured (choose a --file on a disk, that no other program maps)",
			percent, job.path);
	recorder_fact("cached_percent", "%d", percent);
	return 0;
}

int cache_prepare(void)
{
	int fd = open(job.path, O_RDONLY | O_CLOEXEC);
	int percent;

	if (fd < 0)
		return stop_because("cannot read %s: %m (choose another path)", job.path);
	if (job.cache == CACHE_WARM)
		cache_fill(fd);
	else
		cache_drop(fd);
	percent = may_ask(fd) ? percent_cached(fd) : UNKNOWN;
	/* fd stays open, since a block device loses its cache with its last descriptor. */
	if (stopping())
		return -1;
	return percent == UNKNOWN ? 0 : check_state(percent);
}
