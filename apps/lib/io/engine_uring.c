/* One io_uring for the engine's life. A turn submits and waits in one system call. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "engine.h"
#include "stop.h"
#include "uring.h"

/* As buffered writes do on ext4. An engine whose file is yet to be opened will write so. */
static bool goes_through_a_worker(const struct engine *engine)
{
	return engine->writing && (engine->fd < 0 || !(fcntl(engine->fd, F_GETFL) & O_DIRECT));
}

static int open_ring(struct io_uring *ring, const struct engine *engine)
{
	struct io_uring_params params = {
		.flags = engine->ring.iopoll ? IORING_SETUP_IOPOLL : 0,
	};

	if (engine->ring.sqpoll) {
		params.flags |= IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF;
		params.sq_thread_cpu = engine->ring.sqpoll_cpu;
		/* The poller frees a batch's entries only after it has posted their results. */
		return uring_open(ring, 2 * engine->depth, &params);
	}
	/* A worker cannot post to a ring of one thread, and would wake that for every result. */
	if (goes_through_a_worker(engine))
		return uring_open(ring, engine->depth, &params);
	return uring_open_for_one_thread(ring, engine->depth, &params);
}

static int register_resources(struct io_uring *ring, const struct engine *engine)
{
	struct iovec buffers = { engine->buffers, engine->depth * engine->buffer_bytes };
	int error;

	if (engine->ring.register_file && (error = -io_uring_register_files(ring, &engine->fd, 1)))
		return stop_because("cannot register %s with io_uring: %s (do without)",
				    engine->path, strerror(error));
	if (engine->ring.register_buffers &&
	    (error = -io_uring_register_buffers(ring, &buffers, 1)))
		return stop_because(
			"cannot register %zu bytes of buffers with io_uring: %s (raise ulimit -l, or use fewer or smaller ones)",
			buffers.iov_len, strerror(error));
	return 0;
}

static int uring_engine_open(struct engine *engine)
{
	struct io_uring *ring = engine->state = allocate(sizeof(*ring));
	const cpu_set_t *cpus = engine->ring.worker_cpus;

	if (!ring || open_ring(ring, engine) || register_resources(ring, engine))
		return -1;
	return cpus ? uring_confine_workers(ring, cpus, 0) : 0;
}

static void prepare(struct io_uring_sqe *sqe, const struct engine *engine, struct request *request)
{
	static const int opcodes[2][2] = {
		{ IORING_OP_READ, IORING_OP_READ_FIXED },
		{ IORING_OP_WRITE, IORING_OP_WRITE_FIXED },
	};
	struct extent rest = request_rest(request);
	bool registered = engine->ring.register_file;

	io_uring_prep_rw(opcodes[engine->writing][engine->ring.register_buffers], sqe,
			 registered ? 0 : engine->fd, rest.data, rest.length, rest.offset);
	sqe->buf_index = 0;
	io_uring_sqe_set_flags(sqe, registered ? IOSQE_FIXED_FILE : 0);
	io_uring_sqe_set_data(sqe, request);
}

/* Whether liburing is about to make a system call. It does not say. */
static bool will_enter(const struct io_uring *ring, unsigned awaited)
{
	if (awaited)
		return true;
	if (ring->flags & IORING_SETUP_SQPOLL)
		return IO_URING_READ_ONCE(*ring->sq.kflags) & IORING_SQ_NEED_WAKEUP;
	return io_uring_sq_ready(ring) || ring->flags & IORING_SETUP_IOPOLL;
}

static int uring_exchange(struct engine *engine, unsigned least)
{
	struct io_uring *ring = engine->state;
	struct io_uring_cqe *cqe;
	unsigned head, awaited, count = 0;
	int result;

	for (unsigned i = 0; i < engine->queued_count; i++)
		prepare(io_uring_get_sqe(ring), engine, engine->queued[i]);
	awaited = io_uring_cq_ready(ring) < least ? least : 0;
	engine->syscalls += will_enter(ring, awaited);
	/* What the kernel does not take stays in the ring, and goes with the next turn. */
	result = io_uring_submit_and_wait(ring, awaited);
	if (result < 0 && result != -EINTR && result != -EAGAIN)
		return stop_because("cannot submit to io_uring: %s (choose another engine)",
				    strerror(-result));
	io_uring_for_each_cqe(ring, head, cqe) {
		struct request *request = io_uring_cqe_get_data(cqe);

		request->result = cqe->res;
		engine->finished[count++] = request;
	}
	io_uring_cq_advance(ring, count);
	return count;
}

static void uring_engine_close(struct engine *engine)
{
	io_uring_queue_exit(engine->state);
}

const struct engine_ops engine_uring = {
	.open = uring_engine_open,
	.exchange = uring_exchange,
	.close = uring_engine_close,
};
