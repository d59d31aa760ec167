#include "copy.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "job.h"
#include "stop.h"

int copy_source;

static int pipe_ends[2];
static off_t position; /* of the copy's descriptor */

static ssize_t counted(struct engine *engine, ssize_t result)
{
	engine->syscalls++;
	return result < 0 ? -errno : result;
}

/* Only the source can run out, and the engine would blame the copy. */
static ssize_t from_source(ssize_t result, off_t offset)
{
	if (!result)
		stop_because(
			"cannot read %s: it ends before byte %lld (did another program shorten it?)",
			job.path, (long long)offset);
	return result;
}

static ssize_t readwrite_transfer(struct engine *engine, char *data, size_t length, off_t offset)
{
	ssize_t got = counted(engine, pread(copy_source, data, length, offset));

	return got <= 0 ? from_source(got, offset)
			: counted(engine, pwrite(engine->fd, data, got, offset));
}

static ssize_t sendfile_transfer(struct engine *engine, char *data, size_t length, off_t offset)
{
	ssize_t sent;

	(void)data;
	/* sendfile takes no offset for its output. This happens when a new pass begins. */
	if (position != offset)
		position = counted(engine, lseek(engine->fd, offset, SEEK_SET));
	sent = counted(engine, sendfile(engine->fd, copy_source, &offset, length));
	position += max64(sent, 0);
	return from_source(sent, offset);
}

static int splice_open(struct engine *engine)
{
	if (pipe2(pipe_ends, O_CLOEXEC))
		return stop_because("cannot make a pipe: %m (raise ulimit -n)");
	/* If this is refused a block takes more calls, and they are counted. */
	if (engine->buffer_bytes > (size_t)fcntl(pipe_ends[1], F_GETPIPE_SZ))
		fcntl(pipe_ends[1], F_SETPIPE_SZ, engine->buffer_bytes);
	return 0;
}

static ssize_t splice_transfer(struct engine *engine, char *data, size_t length, off_t offset)
{
	loff_t from = offset, to = offset;
	ssize_t got = counted(engine, splice(copy_source, &from, pipe_ends[1], NULL, length, 0));

	(void)data;
	while (to < from) {
		ssize_t put =
			counted(engine, splice(pipe_ends[0], NULL, engine->fd, &to, from - to, 0));

		if (put <= 0 && put != -EINTR)
			return put;
	}
	return from_source(got, offset);
}

static void splice_close(struct engine *engine)
{
	(void)engine;
	close(pipe_ends[0]);
	close(pipe_ends[1]);
}

const struct engine_ops copy_readwrite = { .transfer = readwrite_transfer };
const struct engine_ops copy_sendfile = { .transfer = sendfile_transfer };
const struct engine_ops copy_splice = {
	.open = splice_open,
	.transfer = splice_transfer,
	.close = splice_close,
};
