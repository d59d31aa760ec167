/* Linux's own AIO. Without O_DIRECT it does all the work inside io_submit. */
#include <errno.h>
#include <libaio.h>
#include <string.h>

#include "engine.h"
#include "stop.h"

struct context {
	io_context_t id;
	struct io_event *events;
	struct iocb **list;
	struct iocb blocks[];
};

static int libaio_open(struct engine *engine)
{
	size_t each = sizeof(struct iocb) + sizeof(struct io_event) + sizeof(struct iocb *);
	struct context *context = engine->state = allocate(sizeof(*context) + engine->depth * each);
	int error;

	if (!context)
		return -1;
	context->events = (struct io_event *)(context->blocks + engine->depth);
	context->list = (struct iocb **)(context->events + engine->depth);
	error = -io_setup(engine->depth, &context->id);
	if (error)
		return stop_because("cannot set up libaio: %s (%s)", strerror(error),
				    error == EAGAIN ? "raise the sysctl fs.aio-max-nr"
						    : "it needs a kernel with CONFIG_AIO");
	return 0;
}

static struct iocb *prepare(const struct engine *engine, struct request *request)
{
	struct iocb *block = &((struct context *)engine->state)->blocks[request->slot];
	struct extent rest = request_rest(request);

	if (engine->writing)
		io_prep_pwrite(block, engine->fd, rest.data, rest.length, rest.offset);
	else
		io_prep_pread(block, engine->fd, rest.data, rest.length, rest.offset);
	block->data = request;
	return block;
}

/* Returns how many the kernel refused. Those are finished, with the refusal as their result. */
static int submit(struct engine *engine)
{
	struct context *context = engine->state;
	int count = engine->queued_count, refused = 0;

	for (int i = 0; i < count; i++)
		context->list[i] = prepare(engine, engine->queued[i]);
	for (int i = 0; i < count;) {
		int taken = io_submit(context->id, count - i, context->list + i);

		engine->syscalls++;
		if (taken > 0) {
			i += taken;
		} else {
			engine->queued[i]->result = taken ?: -EAGAIN;
			engine->finished[refused++] = engine->queued[i++];
		}
	}
	return refused;
}

static int libaio_exchange(struct engine *engine, unsigned least)
{
	struct context *context = engine->state;
	int count = submit(engine);
	int events = io_getevents(context->id, max64((int)least - count, 0), engine->depth,
				  context->events, NULL);

	engine->syscalls++;
	if (events < 0 && events != -EINTR)
		return stop_because("cannot wait for libaio: %s (choose another engine)",
				    strerror(-events));
	for (int i = 0; i < events; i++) {
		struct request *request = context->events[i].data;

		request->result = (long)context->events[i].res;
		engine->finished[count++] = request;
	}
	return count;
}

static void libaio_close(struct engine *engine)
{
	io_destroy(((struct context *)engine->state)->id);
}

const struct engine_ops engine_libaio = {
	.open = libaio_open,
	.exchange = libaio_exchange,
	.close = libaio_close,
};
