#include "target.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache.h"
#include "data.h"
#include "files.h"
#include "job.h"
#include "recorder.h"
#include "stop.h"

#define LAYOUT_BYTES (1 << 20)

struct finding {
	bool exists, device;
	bool ours; /* or holds nothing to lose */
	off_t bytes;
};

static int cannot_read(const char *path)
{
	return stop_because("cannot read %s: %m (choose another path)", path);
}

static int inspect(const char *path, struct finding *found)
{
	struct stat status;
	int fd;

	*found = (struct finding){ .ours = true };
	if (stat(path, &status))
		return errno == ENOENT ? 0 : cannot_read(path);
	if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
		return stop_because("%s is neither a file nor a block device (choose another path)",
				    path);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return cannot_read(path);
	found->exists = true;
	found->device = S_ISBLK(status.st_mode);
	found->bytes = lseek(fd, 0, SEEK_END);
	found->ours = !found->device && (!found->bytes || data_is_ours(fd));
	return close(fd);
}

static int check_permission(const char *path, const struct finding *found)
{
	if (found->ours || job.overwrite)
		return 0;
	return stop_because(
		"iobench did not create %s, and will not write to it (choose another path, or pass --overwrite to lose what it holds)",
		path);
}

/* On a block device O_EXCL fails if it is mounted. */
static int open_to_write(const char *path, const struct finding *found, int flags)
{
	int fd = open(path, O_RDWR | O_CLOEXEC | (found->device ? O_EXCL : O_CREAT) | flags, 0666);

	if (fd < 0 && errno == EBUSY)
		return stop_because("%s is in use (unmount it, or choose another path)", path);
	return fd < 0 ? cannot_write(path) : fd;
}

static int write_blocks(int fd, off_t bytes)
{
	off_t step = max64(LAYOUT_BYTES / job.block, 1) * job.block;
	char *buffer = allocate(step);

	for (off_t offset = 0; offset < bytes && !stopping(); offset += step) {
		size_t length = min64(step, bytes - offset);

		for (size_t at = 0; at < length; at += job.block)
			data_fill(buffer + at, offset + at, BY_LAYOUT);
		if (write_all(fd, buffer, length) < length)
			cannot_write(job.path);
	}
	free(buffer);
	return stopping() ? -1 : 0;
}

/* Even a sparse file gets its first block, by which a later run knows it. */
static int lay_out(const struct finding *found)
{
	int fd = open_to_write(job.path, found, found->device ? 0 : O_TRUNC);
	int result;

	if (fd < 0)
		return -1;
	result = write_blocks(fd, job.sparse ? job.block : job.size);
	if (!result && job.sparse && ftruncate(fd, job.size))
		result = cannot_write(job.path);
	close(fd);
	if (result && !found->exists)
		unlink(job.path);
	return result;
}

/* Holes, as --sparse leaves them, would be read without a look at the medium. */
static bool has_holes(void)
{
	int fd = open(job.path, O_RDONLY | O_CLOEXEC);
	off_t hole = lseek(fd, 0, SEEK_HOLE);

	close(fd);
	return hole >= 0 && hole < job.size;
}

static int prepare_contents(const struct finding *found)
{
	bool too_small = found->bytes < job.size;
	bool stale = job.verify || job.sparse || too_small || (found->ours && has_holes());

	if (too_small && (found->device || !(found->ours || job.writing)))
		return stop_because("%s holds only %lld bytes (pass a smaller --size)", job.path,
				    (long long)found->bytes);
	if (found->device && job.sparse)
		return stop_because("%s is a device, and has no holes (leave out --sparse)",
				    job.path);
	/* Here --overwrite is meant for the copy. */
	if (stale && job.copying && !found->ours)
		return stop_because(
			"--verify would replace %s, which iobench did not create (leave it out, and check the copy with cmp)",
			job.path);
	if ((stale || job.writing) && check_permission(job.path, found))
		return -1;
	return stale ? lay_out(found) : 0;
}

int target_open(void)
{
	struct finding found;
	int fd;

	if (inspect(job.path, &found) || prepare_contents(&found) || cache_prepare())
		return -1;
	if (job.writing)
		fd = open_to_write(job.path, &found, job.sync ? O_SYNC : 0);
	else if ((fd = open(job.path, O_RDONLY | O_CLOEXEC)) < 0)
		cannot_read(job.path);
	if (fd < 0)
		return -1;
	if (job.direct && fcntl(fd, F_SETFL, O_DIRECT))
		return stop_because(
			"the file system of %s has no O_DIRECT (choose another, or leave out --direct)",
			job.path);
	posix_fadvise(fd, 0, job.size, job.random ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
	return fd;
}

void target_warn_of_holes(void)
{
	const char *warning =
		"The file has holes: a read of one never reaches the medium, and a write allocates it. Let iobench make its own file.";

	if (job.sparse || !has_holes())
		return;
	printf("Warning: %s\n", warning);
	recorder_fact("warning", "%s", warning);
}

static bool is_same_file(int fd, const char *path)
{
	struct stat a, b;

	return !fstat(fd, &a) && !stat(path, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int target_open_copy(int source)
{
	struct finding found;

	if (is_same_file(source, job.copy_path))
		return stop_because("%s would be copied onto itself (choose another --to)",
				    job.path);
	if (inspect(job.copy_path, &found) || check_permission(job.copy_path, &found))
		return -1;
	return open_to_write(job.copy_path, &found, O_TRUNC | (job.sync ? O_SYNC : 0));
}

int target_verify(const char *path, int64_t operations)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *block;

	if (fd < 0)
		return cannot_read(path);
	block = allocate(job.block);
	cache_drop(fd);
	for (int64_t n = 0; n < min64(operations, job.blocks) && !stopping(); n++) {
		off_t offset = data_offset(n);

		errno = ENODATA; /* for a file that ends early */
		if (pread(fd, block, job.block, offset) < job.block)
			cannot_read(path);
		else
			data_check(path, block, offset, job.copying ? BY_LAYOUT : BY_ENGINE);
	}
	free(block);
	close(fd);
	return stopping() ? -1 : 0;
}
