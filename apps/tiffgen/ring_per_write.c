#include <errno.h>

#include "output.h"
#include "uring.h"

/* io_uring_setup, two mmap, two munmap and close. */
#define SYSCALLS_FOR_A_RING 6

static ssize_t ring_transfer(struct engine *engine, char *data, size_t length, off_t offset)
{
	struct io_uring_cqe *cqe;
	struct io_uring ring;
	ssize_t result;

	if (uring_open(&ring, 1, NULL))
		return -EIO;
	io_uring_prep_write(io_uring_get_sqe(&ring), engine->fd, data, length, offset);
	do {
		result = io_uring_submit_and_wait(&ring, 1);
		engine->syscalls++;
	} while ((result >= 0 || result == -EINTR) && !io_uring_cq_ready(&ring));
	if (!io_uring_peek_cqe(&ring, &cqe))
		result = cqe->res;
	io_uring_queue_exit(&ring);
	engine->syscalls += SYSCALLS_FOR_A_RING;
	return result;
}

/* Only a trial, so that a refusal comes before the run. */
static int ring_try(struct engine *engine)
{
	struct io_uring ring;

	(void)engine;
	if (uring_open(&ring, 1, NULL))
		return -1;
	io_uring_queue_exit(&ring);
	return 0;
}

const struct engine_ops engine_ring_per_write = { .open = ring_try, .transfer = ring_transfer };
