#include "output.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"

static void turn(struct output *output, unsigned least)
{
	int count = engine_turn(&output->engine, least);

	output->failed |= count < 0;
	for (int i = 0; i < count; i++)
		output->failed |= output->engine.finished[i]->failed;
}

static void submit_gathered(struct output *output)
{
	if (!output->gathering)
		return;
	engine_queue(&output->engine, output->gathering);
	output->gathering = NULL;
	turn(output, 0);
}

static void drain(struct output *output)
{
	submit_gathered(output);
	output->failed |= engine_drain(&output->engine) < 0;
}

static void write_directly(struct output *output, char *data, size_t length)
{
	struct request *request = engine_take(&output->engine);

	request->data = data;
	request->length = length;
	request->offset = output->position;
	engine_queue(&output->engine, request);
	drain(output);
}

/* Whether bytes for this offset continue, or replace, those that are being gathered. */
static bool fits_gathered(const struct output *output, off_t offset)
{
	const struct request *request = output->gathering;
	off_t at = request ? offset - request->offset : -1;

	return at >= 0 && (size_t)at <= request->length && (size_t)at < output->engine.buffer_bytes;
}

static void start_gathering(struct output *output, off_t offset)
{
	submit_gathered(output);
	/* libtiff goes back to patch its header, and writes that are under way have no order. */
	if (offset < output->size)
		drain(output);
	while (!output->failed && !(output->gathering = engine_take(&output->engine)))
		turn(output, output->engine.depth / 2);
	if (output->failed)
		return;
	output->gathering->offset = offset;
	output->gathering->length = 0;
}

static void gather(struct output *output, const char *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		off_t offset = output->position + done;
		struct request *request;
		size_t at, count;

		if (!fits_gathered(output, offset))
			start_gathering(output, offset);
		if (output->failed)
			return;
		request = output->gathering;
		at = offset - request->offset;
		count = min64(length - done, output->engine.buffer_bytes - at);
		memcpy(request->data + at, data + done, count);
		request->length = max64(request->length, at + count);
		done += count;
	}
}

PROBE_POINT tmsize_t tiff_write(thandle_t handle, void *data, tmsize_t length)
{
	struct output *output = handle;

	if (output->failed)
		return -1;
	output->writes++;
	if (output->engine.buffer_bytes)
		gather(output, data, length);
	else if (length)
		write_directly(output, data, length);
	output->position += length;
	output->size = max64(output->size, output->position);
	return output->failed ? -1 : length;
}

static tmsize_t tiff_read(thandle_t handle, void *data, tmsize_t length)
{
	struct output *output = handle;
	ssize_t got;

	drain(output);
	got = pread(output->engine.fd, data, length, output->position);
	output->position += max64(got, 0);
	return got;
}

static toff_t tiff_seek(thandle_t handle, toff_t offset, int whence)
{
	struct output *output = handle;

	if (whence != SEEK_SET)
		offset += whence == SEEK_END ? output->size : output->position;
	return output->position = offset;
}

static toff_t tiff_size(thandle_t handle)
{
	return ((struct output *)handle)->size;
}

/* TIFFClose would drop an error, so output_finish() closes the file. */
static int tiff_close(thandle_t handle)
{
	(void)handle;
	return 0;
}

TIFF *output_create(struct output *output)
{
	const char *path = output->engine.path;

	output->position = output->size = output->writes = output->engine.syscalls = 0;
	output->engine.fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (output->engine.fd < 0) {
		cannot_write(path);
		return NULL;
	}
	return TIFFClientOpen(path, "w", output, tiff_read, tiff_write, tiff_seek, tiff_close,
			      tiff_size, NULL, NULL);
}

int output_finish(struct output *output, TIFF *tiff, bool durable)
{
	struct engine *engine = &output->engine;
	bool whole = tiff && TIFFFlush(tiff);

	if (tiff)
		TIFFClose(tiff);
	if (engine->fd < 0)
		return -1;
	drain(output);
	whole &= !output->failed;
	if (whole && durable && fsync(engine->fd))
		whole = !cannot_write(engine->path);
	if (close(engine->fd))
		whole = !cannot_write(engine->path);
	if (whole)
		return 0;
	unlink(engine->path);
	return stop_because("libtiff could not write %s (try a smaller --side)", engine->path);
}
