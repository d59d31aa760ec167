#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "host.h"
#include "stop.h"
#include "units.h"

#define MEMORY_DIR "/dev/shm"
#define SPOOL_PREFIX "wcrt-spool."
#define SPOOL_LINK ".spool"
#define RESERVE ".reserve"
#define RESERVE_LEAST (64 << 10)
#define RESERVE_MOST (16 << 20)

enum spool_kind spool_kind_of(const char *option)
{
	if (option && !strcmp(option, "memory"))
		return SPOOL_MEMORY;
	return option && !strcmp(option, "summary") ? SPOOL_SUMMARY : SPOOL_DIRECTORY;
}

static int refuse_used(const char *out)
{
	return stop_because("%s already holds a run (choose another --out, or remove it)", out);
}

int folder_check_unused(const char *out)
{
	char manifest[PATH_MAX];

	if (join_path(manifest, out, "run.json"))
		return -1;
	return access(manifest, F_OK) ? 0 : refuse_used(out);
}

/* A Pi has no clock that survives a boot, so runs are numbered, not dated. */
int folder_make_next(char path[PATH_MAX], const char *parent, const char *workload)
{
	struct dirent *entry;
	char name[128];
	int number = 0;
	DIR *dir;

	if (make_directories(parent))
		return -1;
	dir = opendir(parent);
	if (!dir)
		return cannot_write(parent);
	while ((entry = readdir(dir)))
		number = max64(number, strtol(entry->d_name, NULL, 10) % 100000000);
	closedir(dir);
	do {
		snprintf(name, sizeof(name), "%04d-%s", ++number, workload);
		if (join_path(path, parent, name))
			return -1;
		if (!mkdir(path, 0777))
			return 0;
	} while (errno == EEXIST);
	return cannot_write(path);
}

static int check_room(const char *dir, int64_t bytes, bool in_memory)
{
	struct statvfs disk;
	int64_t room;

	if (statvfs(dir, &disk))
		return stop_because(
			"cannot keep samples in %s: %m (give --spool a folder that exists)", dir);
	room = (int64_t)disk.f_bavail * disk.f_frsize;
	if (in_memory) /* the task, the load and perf need the other half */
		room = min64(room, host_available_memory() / 2);
	if (bytes <= room)
		return 0;
	return stop_because(
		"the samples need about %s, and %s has room for %s (pass --spool summary, make the run shorter, or use a larger disk)",
		format_size(bytes).text, in_memory ? "memory" : dir, format_size(room).text);
}

/* Without it a full disk would cost the samples that show what happened. Best effort. */
static void hold_reserve(const char *path, int64_t bytes)
{
	char reserve[PATH_MAX];
	int fd;

	if (join_path(reserve, path, RESERVE))
		return;
	fd = open(reserve, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0)
		return;
	if (fallocate(fd, 0, 0, min64(RESERVE_LEAST + bytes, RESERVE_MOST)))
		unlink(reserve);
	close(fd);
}

void folder_release_reserve(const char *path)
{
	char reserve[PATH_MAX];

	if (!join_path(reserve, path, RESERVE))
		unlink(reserve);
}

/* The link is how the spool is found again after a kill, so it comes first. */
static int make_spool(struct folder *folder, const char *parent)
{
	char absolute[PATH_MAX], link[PATH_MAX], name[64];
	uint64_t seed = now_ns() ^ (uint64_t)getpid() << 40;

	if (!realpath(parent, absolute))
		return cannot_write(parent);
	snprintf(name, sizeof(name), SPOOL_PREFIX "%016" PRIx64, next_random(&seed));
	if (join_path(folder->spool, absolute, name) || join_path(link, folder->path, SPOOL_LINK))
		return -1;
	if (symlink(folder->spool, link))
		return cannot_write(link);
	if (!mkdir(folder->spool, 0700))
		return 0;
	cannot_write(parent);
	unlink(link);
	return -1;
}

int folder_create(struct folder *folder, const char *out, const char *spool_option, int64_t bytes)
{
	enum spool_kind kind = spool_kind_of(spool_option);
	const char *parent = kind == SPOOL_DIRECTORY ? spool_option : MEMORY_DIR;
	char samples[PATH_MAX];

	if (parent && check_room(parent, bytes, kind != SPOOL_DIRECTORY))
		return -1;
	if (join_path(samples, out, "samples") || folder_check_unused(out) || make_directories(out))
		return -1;
	if (check_room(out, bytes, false)) {
		rmdir(out);
		return -1;
	}
	/* Of two runs that race for one folder, only one can make this. */
	if (mkdir(samples, 0777))
		return errno == EEXIST ? refuse_used(out) : cannot_write(out);
	folder->kind = kind;
	strcpy(folder->path, out);
	strcpy(folder->spool, samples);
	if (parent && make_spool(folder, parent)) {
		rmdir(samples);
		return -1;
	}
	hold_reserve(out, parent ? bytes : 0);
	return 0;
}

int folder_recover(const char *path)
{
	char link[PATH_MAX], samples[PATH_MAX], spool[PATH_MAX];

	folder_release_reserve(path);
	if (join_path(link, path, SPOOL_LINK) || join_path(samples, path, "samples"))
		return -1;
	/* After a power cut the link leads nowhere. A link to anything but a spool is not ours. */
	if (realpath(link, spool) &&
	    !strncmp(basename(spool), SPOOL_PREFIX, strlen(SPOOL_PREFIX)) &&
	    move_tree(spool, samples))
		return -1;
	unlink(link);
	return 0;
}

void folder_describe_spool(struct json *json, const struct folder *folder, const char *under_test)
{
	static const char *const kinds[] = { "directory", "memory", "summary" };

	json_open(json, "spool", '{');
	json_string(json, "kind", kinds[folder->kind]);
	json_string(json, "path", folder->spool);
	json_bool(json, "on_device_under_test",
		  folder->kind == SPOOL_DIRECTORY && under_test &&
			  host_same_medium(folder->spool, under_test));
	json_close(json, '}');
}
