/* pread and pwrite. */
#include <errno.h>
#include <unistd.h>

#include "engine.h"

static ssize_t sync_transfer(struct engine *engine, char *data, size_t length, off_t offset)
{
	ssize_t moved = engine->writing ? pwrite(engine->fd, data, length, offset)
					: pread(engine->fd, data, length, offset);

	engine->syscalls++;
	return moved < 0 ? -errno : moved;
}

const struct engine_ops engine_sync = { .transfer = sync_transfer };
