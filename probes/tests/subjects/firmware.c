/* Preloaded, it is the mailbox of a Pi whose firmware has capped the clock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

static int mailbox = -2;

int open(const char *path, int flags, int mode)
{
	typeof(open) *real = dlsym(RTLD_NEXT, "open");

	if (strcmp(path, "/dev/vcio"))
		return real(path, flags, mode);
	return mailbox = real("/dev/null", flags, mode);
}

int ioctl(int fd, unsigned long request, uint32_t *message)
{
	typeof(ioctl) *real = dlsym(RTLD_NEXT, "ioctl");

	if (fd != mailbox || (request & 0xffff) != 100 << 8)
		return real(fd, request, message);
	if (message[0] != 28 || message[2] != 0x30046 || message[6])
		return -1;
	message[1] = 1u << 31;
	message[4] = 1u << 31 | 4;
	message[5] = 0x20002;
	return 0;
}
