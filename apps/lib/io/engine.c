#include "engine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "files.h"
#include "stop.h"

int engine_open(struct engine *engine)
{
	unsigned depth = engine->ops->transfer ? 1 : engine->depth;

	engine->depth = engine->idle_count = depth;
	engine->buffers = allocate(depth * engine->buffer_bytes ?: 1);
	engine->requests = allocate(depth * sizeof(*engine->requests));
	engine->idle = allocate(3 * depth * sizeof(*engine->idle));
	if (!engine->buffers || !engine->requests || !engine->idle)
		return -1;
	engine->queued = engine->idle + depth;
	engine->finished = engine->queued + depth;
	for (unsigned slot = 0; slot < depth; slot++) {
		engine->requests[slot].slot = slot;
		engine->idle[slot] = &engine->requests[slot];
	}
	return engine->ops->open ? engine->ops->open(engine) : 0;
}

static void explain_failure(const struct engine *engine, const struct request *request)
{
	const char *verb = engine->writing ? "write" : "read";
	bool direct = fcntl(engine->fd, F_GETFL) & O_DIRECT;

	errno = -request->result;
	if (!errno)
		stop_because(
			"cannot %s %s: it ends before byte %lld (did another program shorten it?)",
			verb, engine->path, (long long)request_rest(request).offset);
	else if (errno == EINVAL && direct)
		stop_because(
			"cannot %s %s: O_DIRECT refuses %zu bytes at offset %lld (use a multiple of the device's sector, such as 4K)",
			verb, engine->path, request_rest(request).length,
			(long long)request_rest(request).offset);
	else if (engine->writing)
		cannot_write(engine->path);
	else
		stop_because("cannot read %s: %m (check the medium, and see dmesg)", engine->path);
}

/* Takes in the last attempt's result. Returns false if the request needs another attempt. */
static bool is_over(const struct engine *engine, struct request *request)
{
	if (request->result > 0) {
		request->moved += request->result;
		return request->moved == request->length;
	}
	if ((request->result == -EINTR || request->result == -EAGAIN) && !stopping())
		return false;
	explain_failure(engine, request);
	request->failed = true;
	return true;
}

static int exchange_blocking(struct engine *engine)
{
	struct request *request = engine->queued[0];
	struct extent rest;

	if (!engine->queued_count)
		return 0;
	rest = request_rest(request);
	request->result = engine->ops->transfer(engine, rest.data, rest.length, rest.offset);
	engine->finished[0] = request;
	return 1;
}

PROBE_POINT int engine_turn(struct engine *engine, unsigned least)
{
	int over = 0, results;

	if (engine->ops->transfer)
		results = exchange_blocking(engine);
	else
		results = engine->ops->exchange(engine, min64(least, engine->outstanding));
	if (results < 0)
		return -1;
	engine->queued_count = 0;
	for (int i = 0; i < results; i++) {
		struct request *request = engine->finished[i];

		if (is_over(engine, request))
			engine->idle[engine->idle_count++] = engine->finished[over++] = request;
		else
			engine->queued[engine->queued_count++] = request;
	}
	engine->outstanding -= over;
	return over;
}

int engine_drain(struct engine *engine)
{
	bool failed = false;

	while (engine->outstanding) {
		int count = engine_turn(engine, engine->outstanding);

		if (count < 0)
			return -1;
		while (count--)
			failed |= engine->finished[count]->failed;
	}
	return failed ? -1 : 0;
}

void engine_close(struct engine *engine)
{
	if (engine->ops->close)
		engine->ops->close(engine);
	/* The kernel may yet write to the buffers of an engine that broke. */
	if (engine->outstanding)
		return;
	free(engine->state);
	free(engine->idle);
	free(engine->requests);
	free(engine->buffers);
}
