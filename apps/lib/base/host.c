#include "host.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "files.h"

enum time_kind { TIME_REAL, TIME_VIRTUAL, TIME_COUNTED, TIME_EMULATED };

static bool file_holds(const char *pattern, const char *word)
{
	char text[8192];
	bool found = false;
	glob_t paths;

	if (glob(pattern, 0, NULL, &paths))
		return false;
	for (size_t i = 0; i < paths.gl_pathc && !found; i++)
		found = read_text(paths.gl_pathv[i], text, sizeof(text)) && strstr(text, word);
	globfree(&paths);
	return found;
}

static enum time_kind time_kind(void)
{
	if (file_holds("/proc/cmdline", "wcrt.time=instruction-counted"))
		return TIME_COUNTED;
	/* QEMU's Pi has the real device tree; its SD card gives it away. */
	if (file_holds("/sys/block/mmcblk*/device/name", "QEMU") ||
	    file_holds("/proc/device-tree/compatible", "dummy-virt") ||
	    file_holds("/proc/cpuinfo", "QEMU"))
		return TIME_EMULATED;
	if (file_holds("/proc/cpuinfo", " hypervisor") ||
	    file_holds("/sys/class/dmi/id/sys_vendor", "QEMU"))
		return TIME_VIRTUAL;
	return TIME_REAL;
}

const char *host_time_warning(void)
{
	switch (time_kind()) {
	case TIME_COUNTED:
		return "Time is emulated: it counts instructions, and is not a Pi's.";
	case TIME_EMULATED:
		return "Time is emulated and means nothing: this machine tests function only.";
	default:
		return NULL;
	}
}

/* The value of the first "key: value" line in a /proc file, or NULL. */
static const char *proc_value(const char *path, const char *key, char *text, size_t size)
{
	char *value;

	read_text(path, text, size);
	value = strstr(text, key);
	if (!value)
		return NULL;
	value += strlen(key);
	value[strcspn(value, "\n")] = '\0';
	return value + strspn(value, "\t :");
}

static const char *board_name(char *text, size_t size)
{
	if (time_kind() == TIME_COUNTED)
		return "emulated board";
	if (read_text("/proc/device-tree/model", text, size))
		return text;
	return proc_value("/proc/cpuinfo", "model name", text, size) ?: "unknown";
}

/* board/emulator's wcrt-pace is at the other end. */
void host_keep_time(void)
{
	int fd = host_time_warning() ? open("/run/wcrt-pace", O_RDONLY | O_CLOEXEC) : -1;
	char ready;

	while (fd >= 0 && read(fd, &ready, 1) < 0 && errno == EINTR)
		;
}

int64_t host_available_memory(void)
{
	char text[4096];
	const char *kib = proc_value("/proc/meminfo", "MemAvailable", text, sizeof(text));

	return kib ? atoll(kib) * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

void host_describe(struct json *json, const char *key)
{
	static const char *const kinds[] = { "real", "virtual", "instruction-counted", "emulated" };
	struct utsname kernel;
	char text[4096];

	uname(&kernel);
	json_open(json, key, '{');
	json_string(json, "board", board_name(text, sizeof(text)));
	json_string(json, "time", kinds[time_kind()]);
	json_string(json, "machine", kernel.machine);
	json_int(json, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	json_int(json, "page_size", getpagesize());
	json_string(json, "release", kernel.release);
	json_string(json, "version", kernel.version);
	read_text("/proc/sys/kernel/random/boot_id", text, sizeof(text));
	json_string(json, "boot_id", text);
	json_close(json, '}');
}

bool host_is_dedicated(void)
{
	return getenv("WCRT_DEDICATED") || !access("/etc/wcrt.conf", F_OK);
}

/* A disk's folder in sysfs, or else the file system's number. */
static void name_medium(char name[PATH_MAX], const char *path)
{
	char known[PATH_MAX], link[96];
	struct stat status = { 0 };

	snprintf(known, sizeof(known), "%s", path);
	for (char *part = known; stat(part, &status) && strlen(part) > 1;)
		part = dirname(part);
	snprintf(link, sizeof(link), "/sys/dev/block/%u:%u/partition", major(status.st_dev),
		 minor(status.st_dev));
	strcpy(strrchr(link, '/'), access(link, F_OK) ? "" : "/..");
	if (!realpath(link, name))
		strcpy(name, link);
}

bool host_same_medium(const char *a, const char *b)
{
	char first[PATH_MAX], second[PATH_MAX];

	name_medium(first, a);
	name_medium(second, b);
	return !strcmp(first, second);
}

int64_t host_demotions(void)
{
	struct stat status;

	return stat(DEMOTIONS, &status) ? 0 : status.st_size;
}
