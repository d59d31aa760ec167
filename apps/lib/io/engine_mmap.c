/* memcpy to or from a shared mapping. Its page faults are part of what it costs. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "engine.h"
#include "stop.h"

struct mapping {
	char *start;
	bool durable;
	struct sigaction earlier_action;
};

/* A mapping has no way to return an error: the kernel sends SIGBUS instead. */
static _Thread_local sigjmp_buf *volatile way_out;

static void on_bus_error(int number)
{
	if (way_out)
		siglongjmp(*way_out, 1);
	signal(number, SIG_DFL);
	raise(number);
}

static bool copy_guarded(void *to, const void *from, size_t length)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0)) {
		way_out = NULL;
		return false;
	}
	way_out = &here;
	atomic_signal_fence(memory_order_seq_cst);
	memcpy(to, from, length);
	atomic_signal_fence(memory_order_seq_cst);
	way_out = NULL;
	return true;
}

static int mmap_open(struct engine *engine)
{
	struct sigaction action = { .sa_handler = on_bus_error, .sa_flags = SA_NODEFER };
	struct mapping *mapping = engine->state = allocate(sizeof(*mapping));
	size_t bytes = engine->file_bytes;

	if (!mapping)
		return -1;
	mapping->durable = engine->writing && fcntl(engine->fd, F_GETFL) & O_DSYNC;
	/* In three steps, since under mlockall a readable mapping would load the whole file. */
	mapping->start = mmap(NULL, bytes, PROT_NONE, MAP_SHARED, engine->fd, 0);
	if (mapping->start == MAP_FAILED || munlock(mapping->start, bytes) ||
	    mprotect(mapping->start, bytes, PROT_READ | (engine->writing ? PROT_WRITE : 0)))
		return stop_because("cannot map %s: %m (use less of it, or another engine)",
				    engine->path);
	/* A page fault does not heed the advice that the descriptor was given. */
	if (engine->random)
		madvise(mapping->start, bytes, MADV_RANDOM);
	return sigaction(SIGBUS, &action, &mapping->earlier_action);
}

/* What read or write would have returned. */
static ssize_t cause_of_bus_error(const struct engine *engine, off_t end)
{
	struct statvfs disk;

	if (lseek(engine->fd, 0, SEEK_END) < end)
		return 0;
	if (!fstatvfs(engine->fd, &disk) && disk.f_bavail * disk.f_frsize < (2 << 20))
		return -ENOSPC;
	return -EIO;
}

static ssize_t mmap_transfer(struct engine *engine, char *data, size_t length, off_t offset)
{
	struct mapping *mapping = engine->state;
	char *mapped = mapping->start + offset;
	size_t into_page;

	if (!(engine->writing ? copy_guarded(mapped, data, length)
			      : copy_guarded(data, mapped, length)))
		return cause_of_bus_error(engine, offset + length);
	if (!mapping->durable)
		return length;
	engine->syscalls++;
	into_page = offset % sysconf(_SC_PAGESIZE);
	return msync(mapped - into_page, into_page + length, MS_SYNC) ? -errno : (ssize_t)length;
}

static void mmap_close(struct engine *engine)
{
	struct mapping *mapping = engine->state;

	sigaction(SIGBUS, &mapping->earlier_action, NULL);
	munmap(mapping->start, engine->file_bytes);
}

const struct engine_ops engine_mmap = {
	.open = mmap_open,
	.transfer = mmap_transfer,
	.close = mmap_close,
};
