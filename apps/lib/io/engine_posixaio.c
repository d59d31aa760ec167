/*
 * POSIX AIO. glibc serves all of a file's requests in order, from one thread of its own, so the
 * device never sees more than one. That thread inherits the caller's CPUs.
 */
#include <aio.h>
#include <errno.h>
#include <string.h>

#include "engine.h"
#include "stop.h"

struct context {
	unsigned count;
	struct aiocb **under_way; /* oldest first */
	struct aiocb blocks[];
};

static int posixaio_open(struct engine *engine)
{
	size_t each = sizeof(struct aiocb) + sizeof(struct aiocb *);
	struct context *context = engine->state = allocate(sizeof(*context) + engine->depth * each);

	if (!context)
		return -1;
	context->under_way = (struct aiocb **)(context->blocks + engine->depth);
	return 0;
}

static struct aiocb *prepare(const struct engine *engine, const struct request *request)
{
	struct aiocb *block = &((struct context *)engine->state)->blocks[request->slot];
	struct extent rest = request_rest(request);

	*block = (struct aiocb){
		.aio_lio_opcode = engine->writing ? LIO_WRITE : LIO_READ,
		.aio_fildes = engine->fd,
		.aio_buf = rest.data,
		.aio_nbytes = rest.length,
		.aio_offset = rest.offset,
		.aio_sigevent.sigev_notify = SIGEV_NONE,
	};
	return block;
}

static int collect(struct engine *engine)
{
	struct context *context = engine->state;
	unsigned count;

	for (count = 0; count < context->count; count++) {
		struct aiocb *block = context->under_way[count];
		struct request *request = &engine->requests[block - context->blocks];
		int error = aio_error(block);

		if (error == EINPROGRESS)
			break;
		request->result = error ? -error : aio_return(block);
		engine->finished[count] = request;
	}
	context->count -= count;
	memmove(context->under_way, context->under_way + count,
		context->count * sizeof(*context->under_way));
	return count;
}

static int posixaio_exchange(struct engine *engine, unsigned least)
{
	struct context *context = engine->state;
	struct aiocb **fresh = context->under_way + context->count;

	for (unsigned i = 0; i < engine->queued_count; i++)
		context->under_way[context->count++] = prepare(engine, engine->queued[i]);
	if (engine->queued_count && lio_listio(LIO_NOWAIT, fresh, engine->queued_count, NULL))
		return stop_because("cannot submit to POSIX AIO: %m (raise ulimit -u)");
	/* As they finish in order, waiting for the last of a batch takes one wake-up for all. */
	if (least)
		aio_suspend((const struct aiocb **)&context->under_way[least - 1], 1, NULL);
	return collect(engine);
}

const struct engine_ops engine_posixaio = {
	.open = posixaio_open,
	.exchange = posixaio_exchange,
	.hides_syscalls = true,
};
