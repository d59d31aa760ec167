#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stop.h"

#define LONGEST_LINE (1 << 20)

int cannot_write(const char *path)
{
	const char *cure = "choose another path";

	if (errno == ENOSPC || errno == EDQUOT)
		cure = "free some space, or choose another disk";
	else if (errno == ENOENT)
		cure = "create its folder, or choose another path";
	else if (errno == EFBIG)
		cure = "raise ulimit -f, or make the run shorter";
	return stop_because("cannot write %s: %m (%s)", path, cure);
}

static int concatenate(char out[PATH_MAX], const char *a, const char *b, const char *c)
{
	if (snprintf(out, PATH_MAX, "%s%s%s", a, b, c) >= PATH_MAX)
		return stop_because("the path %s is too long (choose a shorter one)", a);
	return 0;
}

int join_path(char out[PATH_MAX], const char *dir, const char *name)
{
	return concatenate(out, dir, "/", name);
}

int make_directories(const char *path)
{
	char partial[PATH_MAX];

	if (join_path(partial, path, ""))
		return -1;
	for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(partial, 0777) && errno != EEXIST)
			return cannot_write(path);
	}
	return 0;
}

bool read_text(const char *path, char *out, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;
	ssize_t got;

	out[0] = '\0';
	if (fd < 0)
		return false;
	while (length < size - 1 && (got = read(fd, out + length, size - 1 - length)) > 0)
		length += got;
	close(fd);
	if (length && out[length - 1] == '\n')
		length--;
	out[length] = '\0';
	return length > 0;
}

static bool line_matches(const regex_t *pattern, const char *start, const char *end)
{
	regmatch_t line = { 0, end - start };

	return end - start < LONGEST_LINE && !regexec(pattern, start, 1, &line, REG_STARTEND);
}

static bool ends_match(const char *text, size_t size, const char *line_pattern)
{
	const char *first_end = memchr(text, '\n', min64(size, LONGEST_LINE));
	const char *last_end = first_end ? memrchr(text, '\n', size) : NULL;
	const char *before = last_end ? memrchr(text, '\n', last_end - text) : NULL;
	regex_t pattern;
	bool match;

	if (!first_end || regcomp(&pattern, line_pattern, REG_EXTENDED | REG_NOSUB))
		return false;
	match = line_matches(&pattern, text, first_end) &&
		(!before || line_matches(&pattern, before + 1, last_end));
	regfree(&pattern);
	return match;
}

char *slurp(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t length = 0, size = 0;
	ssize_t count = fd >= 0;
	char *text = NULL;

	for (; count > 0; length += max64(count, 0)) {
		if (length + 1 >= size)
			must((text = realloc(text, size = 2 * size + 4096)));
		count = read(fd, text + length, size - length - 1);
	}
	if (fd >= 0)
		close(fd);
	if (length && !count) {
		text[length] = '\0';
		return text;
	}
	free(text);
	return NULL;
}

bool is_new_or_like(const char *path, const char *line_pattern)
{
	struct stat status;
	bool like;
	void *text;
	int fd;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return true;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	text = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (text == MAP_FAILED)
		return false;
	like = ends_match(text, status.st_size, line_pattern);
	munmap(text, status.st_size);
	return like;
}

size_t write_all(int fd, const void *data, size_t length)
{
	size_t done = 0;

	while (done < length) {
		ssize_t wrote = write(fd, (const char *)data + done, length - done);

		if (wrote < 0 && errno != EINTR)
			break;
		done += max64(wrote, 0);
	}
	return done;
}

static int open_temporary(char temporary[PATH_MAX], const char *path)
{
	int fd;

	if (concatenate(temporary, path, ".", "tmp"))
		return -1;
	fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return fd < 0 ? cannot_write(path) : fd;
}

static int finish_temporary(int fd, bool written, const char *temporary, const char *path)
{
	int result = 0;

	if (!written || rename(temporary, path)) {
		result = cannot_write(path);
		unlink(temporary);
	}
	close(fd);
	return result;
}

int replace_file(const char *path, const void *data, size_t length, enum durability durability)
{
	char temporary[PATH_MAX];
	int fd = open_temporary(temporary, path);
	bool written;

	if (fd < 0)
		return -1;
	written = write_all(fd, data, length) == length && (durability == CACHED || !fsync(fd));
	return finish_temporary(fd, written, temporary, path);
}

static int copy_file(const char *from, const char *to)
{
	char temporary[PATH_MAX];
	int in = open(from, O_RDONLY | O_CLOEXEC);
	int out, result = -1;
	ssize_t sent;

	if (in < 0)
		return stop_because("cannot read %s: %m", from);
	out = open_temporary(temporary, to);
	if (out >= 0) {
		do
			sent = sendfile(out, in, NULL, 1 << 30);
		while (sent > 0);
		result = finish_temporary(out, !sent && !fsync(out), temporary, to);
	}
	close(in);
	return result;
}

static int move_entry(const char *from_dir, const char *to_dir, const char *name)
{
	char from[PATH_MAX], to[PATH_MAX];
	struct stat status;

	if (join_path(from, from_dir, name) || join_path(to, to_dir, name))
		return -1;
	if (!lstat(from, &status) && S_ISDIR(status.st_mode))
		return move_tree(from, to);
	if (!rename(from, to))
		return 0;
	return copy_file(from, to) ?: unlink(from);
}

int move_tree(const char *from, const char *to)
{
	DIR *dir = opendir(from);
	struct dirent *entry;
	int result;

	if (!dir)
		return stop_because("cannot read %s: %m", from);
	result = make_directories(to);
	while (!result && (entry = readdir(dir)))
		if (entry->d_name[0] != '.')
			result = move_entry(from, to, entry->d_name);
	closedir(dir);
	if (!result)
		rmdir(from);
	return result;
}
