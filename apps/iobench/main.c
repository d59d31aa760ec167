/* Keeps a number of reads or writes outstanding on one file, and times every one. */
#include <unistd.h>

#include "app.h"
#include "copy.h"
#include "cost.h"
#include "data.h"
#include "device.h"
#include "job.h"
#include "target.h"

/* Half a second of the fastest engine, for the times when the recorder's thread has no CPU. */
#define MOST_ROWS_WAITING (1 << 20)

static struct engine engine;
static struct stream *stream;
static int64_t issued, place_in_pass, done, latency_ns;

/* Returns the time at which the new requests start: known_ns, or now if that is 0. */
static int64_t fill_queue(int64_t operations, int64_t known_ns)
{
	unsigned first = engine.queued_count;
	struct request *request;
	int64_t now;

	while (issued < operations && (request = engine_take(&engine))) {
		request->offset = data_offset(place_in_pass);
		place_in_pass = place_in_pass + 1 < job.blocks ? place_in_pass + 1 : 0;
		issued++;
		request->length = job.block;
		if (job.writing)
			data_move(request->data, request->offset);
		engine_queue(&engine, request);
	}
	now = known_ns ?: now_ns();
	for (unsigned i = first; i < engine.queued_count; i++)
		engine.queued[i]->start_ns = now;
	return now;
}

static void record(const struct request *request, int64_t end_ns)
{
	bool wrong = job.verify && !engine.writing && !request->failed &&
		     data_check(job.path, request->data, request->offset, BY_LAYOUT);
	bool failed = request->failed || wrong;
	int64_t took_ns = end_ns - request->start_ns;

	stream_put(stream, (int64_t[]){ request->start_ns, took_ns,
					failed ? SPAN_FAILED : SPAN_DONE, request->offset });
	latency_ns += took_ns;
	done += !failed;
}

static void run_operations(void)
{
	int64_t until_ns = job.duration_ns ? now_ns() + job.duration_ns : INT64_MAX;
	int64_t operations = job.operations ?: INT64_MAX;
	/* With no data to stamp or check, the end of an operation is the start of the next. */
	bool back_to_back = engine.depth == 1 && !job.writing && !job.verify;
	int64_t end_ns = 0;

	while (issued < operations || engine.outstanding) {
		int64_t start_ns = fill_queue(operations, back_to_back ? end_ns : 0);
		int count = engine_turn(&engine, job.batch);

		end_ns = now_ns();
		if (count < 0)
			return;
		for (int i = 0; i < count; i++)
			record(engine.finished[i], end_ns);
		if (start_ns >= until_ns || stopping())
			operations = issued;
	}
}

static int open_engine(void)
{
	int fd = target_open();

	if (fd >= 0 && job.copying) {
		copy_source = fd;
		fd = target_open_copy(copy_source);
	}
	if (fd < 0)
		return -1;
	/* The kernel would accept the ring, then fail each request or quietly use interrupts. */
	if (job.ring.iopoll && !device_can_poll(fd))
		return stop_because(
			"the device of %s has no poll queues: NVMe can have them, an SD card cannot (leave out --iopoll)",
			job.path);
	engine = (struct engine){
		.ops = job.ops,
		.path = job.copying ? job.copy_path : job.path,
		.fd = fd,
		.writing = job.writing || job.copying,
		.depth = job.depth,
		.buffer_bytes = job.block,
		.file_bytes = job.size,
		.random = job.random,
		.ring = job.ring,
	};
	if (engine_open(&engine))
		return -1;
	for (unsigned slot = 0; job.writing && slot < engine.depth; slot++)
		data_fill(engine.buffers + slot * job.block, 0, BY_ENGINE);
	return 0;
}

static const char *what_is_measured(void)
{
	if (job.copying)
		return job.sync ? "time to copy a block durably" : "time to copy a block";
	if (job.writing)
		return job.sync ? "write latency until durable" : "write latency until completed";
	return "read latency";
}

static int open_table(void)
{
	struct table_spec spec = {
		.name = "operations",
		.measures = what_is_measured(),
		.expected_rows = job.operations,
		.columns = { { "status", COLUMN_STATUS, NULL },
			     { "offset", COLUMN_COUNTER, NULL } },
	};

	stream = recorder_stream(recorder_table(&spec),
				 min64(job.operations ?: INT64_MAX, MOST_ROWS_WAITING));
	return stream ? 0 : -1;
}

static void *iobench_thread(void *unused)
{
	must(!cost_prepare() && !data_init() && !open_table() && !open_engine());
	if (job.ring.sqpoll)
		recorder_fact("poller", "normal priority, on CPU %d", job.ring.sqpoll_cpu);
	app_start(engine.path);
	target_warn_of_holes();
	/* Sharing descriptors with the recorder would add two atomic operations to every call. */
	unshare(CLONE_FILES);

	cost_begin(&engine);
	run_operations();
	cost_end(&engine, done, latency_ns);

	engine_close(&engine);
	if (job.verify && !stopping() && !(engine.writing && target_verify(engine.path, done)))
		recorder_fact("verified", "every byte");
	close(engine.fd);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	job_parse(argc, argv);
	app_prepare();
	must(!rt_spawn(&thread, "iobench_thread", "task", &app.task, iobench_thread, NULL));
	pthread_join(thread, NULL);
	return app_finish();
}
