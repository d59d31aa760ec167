#include "device.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "files.h"

static bool read_attribute(int fd, const char *name, char *text, size_t size)
{
	struct stat status;
	char path[96];
	dev_t device;

	if (fstat(fd, &status))
		return false;
	device = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/%s", major(device), minor(device), name);
	return read_text(path, text, size);
}

bool device_can_poll(int fd)
{
	char text[8];

	/* A partition's queue is its disk's. */
	return (read_attribute(fd, "queue/io_poll", text, sizeof(text)) ||
		read_attribute(fd, "../queue/io_poll", text, sizeof(text))) &&
	       text[0] == '1';
}

int64_t device_queue_ns(int fd)
{
	char text[512];
	int64_t ms;

	/* The eleventh field is time_in_queue. */
	if (!read_attribute(fd, "stat", text, sizeof(text)) ||
	    sscanf(text, "%*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNd64, &ms) != 1)
		return -1;
	return ms * MS;
}
