/* A logger with no manners: it writes a file, forces the whole file system out, and deletes it. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "files.h"
#include "load.h"

static int disk_burst(struct worker *worker)
{
	static uint64_t block[(64 << 10) / sizeof(uint64_t)];
	char path[PATH_MAX];
	int fd, result = 0;

	if (join_path(path, worker->dir, "wcrt-load.XXXXXX"))
		return -1;
	fd = mkstemp(path);
	if (fd < 0)
		return cannot_write(path);
	/* Unlinked at once, so that not even SIGKILL leaves it behind. */
	unlink(path);
	for (size_t i = 0; i < ARRAY_SIZE(block); i++)
		block[i] = next_random(&worker->random);
	for (int64_t left = random_between(&worker->random, 2, 32); left && !result; left--)
		if (write_all(fd, block, sizeof(block)) < sizeof(block))
			result = cannot_write(path);
	if (!result && syncfs(fd))
		result = cannot_write(path);
	close(fd);
	return result;
}

const struct load load_disk = { .burst = disk_burst };
