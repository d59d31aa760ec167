/*
 * Writing with io_uring. The caller copies the text into a slot and submits one chain:
 * [open] write [fsync] [close]. A reaper thread times the completions and frees the slots.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "files.h"
#include "sink_engine.h"
#include "stop.h"
#include "uring.h"

enum step { STEP_OPEN, STEP_WRITE, STEP_FSYNC, STEP_CLOSE, STEPS };

#define QUIT UINT64_MAX

struct slot {
	struct write_record record;
	off_t offset;
	char *text;
	atomic_int steps_left; /* its store publishes the slot to the reaper */
	bool failed;
};

static struct io_uring ring;
static struct placement workers;
static pthread_t reaper;
static struct slot *slots;
static sem_t free_slots;
static unsigned depth;
static _Atomic uint64_t submitted;
static off_t next_offset;
static int fd = -1;

static void link_step(struct io_uring_sqe *sqe, unsigned index, enum step step, unsigned flags)
{
	/* Without IOSQE_ASYNC the kernel would first try the work inside the caller's cycle. */
	io_uring_sqe_set_flags(sqe, flags | IOSQE_ASYNC | IOSQE_IO_HARDLINK);
	io_uring_sqe_set_data64(sqe, index * STEPS + step);
}

/* Explicit offsets keep the records in order whatever the workers do. Returns the chain's length.
 */
static int prepare_chain(const struct slot *slot, unsigned index)
{
	unsigned fixed = sink_config.reopen ? IOSQE_FIXED_FILE : 0;
	int file = fixed ? (int)index : fd;
	struct io_uring_sqe *sqe;

	if (fixed) {
		sqe = io_uring_get_sqe(&ring);
		io_uring_prep_openat_direct(sqe, AT_FDCWD, sink_config.path, O_WRONLY | O_CREAT,
					    0666, index);
		link_step(sqe, index, STEP_OPEN, 0);
	}
	sqe = io_uring_get_sqe(&ring);
	io_uring_prep_write(sqe, file, slot->text, slot->record.bytes, slot->offset);
	link_step(sqe, index, STEP_WRITE, fixed);
	if (sink_config.flush == FLUSH_FSYNC) {
		sqe = io_uring_get_sqe(&ring);
		io_uring_prep_fsync(sqe, file, 0);
		link_step(sqe, index, STEP_FSYNC, fixed);
	}
	if (fixed) {
		sqe = io_uring_get_sqe(&ring);
		io_uring_prep_close_direct(sqe, index);
		link_step(sqe, index, STEP_CLOSE, 0);
	}
	sqe->flags &= ~IOSQE_IO_HARDLINK;
	return io_uring_sq_ready(&ring);
}

static int submit(void)
{
	int result;

	do
		result = io_uring_submit(&ring);
	while (result == -EINTR || result == -EAGAIN || (result >= 0 && io_uring_sq_ready(&ring)));
	if (result < 0)
		return stop_because("cannot submit to io_uring: %s (choose sync I/O)",
				    strerror(-result));
	return 0;
}

static int uring_write(const char *text, struct write_record *record)
{
	unsigned index = submitted % depth;
	struct slot *slot = &slots[index];

	rt_wait(&free_slots);
	memcpy(slot->text, text, record->bytes);
	slot->record = *record;
	slot->offset = next_offset;
	slot->failed = false;
	next_offset += record->bytes;
	slot->record.submitted_ns = now_ns();
	slot->steps_left = prepare_chain(slot, index);
	submitted++;
	/* The reaper would wait for ever for a chain that never reached the kernel. */
	must(!submit());
	return 0;
}

/* A short write carries no error. Writing the rest either completes it or brings out the cause. */
static bool write_rest(struct slot *slot, int64_t done)
{
	int file = open(sink_config.path, O_WRONLY | O_CLOEXEC);
	size_t rest = slot->record.bytes - done;
	bool written = file >= 0 && lseek(file, slot->offset + done, SEEK_SET) >= 0 &&
		       write_all(file, slot->text + done, rest) == rest &&
		       (!sink_config.durable || !fsync(file));
	int error = errno;

	if (file >= 0)
		close(file);
	errno = error;
	return written;
}

static void complete_step(struct slot *slot, enum step step, int result)
{
	errno = -result;
	if (result < 0 ||
	    (step == STEP_WRITE && result < slot->record.bytes && !write_rest(slot, result))) {
		cannot_write(sink_config.path);
		slot->failed = true;
	} else if (step == STEP_WRITE) {
		sink_completed(&slot->record);
	} else if (step == STEP_FSYNC) {
		slot->record.durable_ns = now_ns();
	}
}

static void retire(struct slot *slot)
{
	/* io_uring has no sync(2), so the reaper makes that call. */
	if (sink_config.flush == FLUSH_SYNC) {
		sync();
		slot->record.durable_ns = now_ns();
	}
	if (!slot->failed && slot->record.records)
		sink_finished(&slot->record);
	sem_post(&free_slots);
}

static void *reap(void *unused)
{
	uint64_t retired = 0;

	for (;;) {
		struct io_uring_cqe *cqe;
		struct slot *slot;
		uint64_t tag;
		int result;

		if (io_uring_wait_cqe(&ring, &cqe))
			continue; /* a signal */
		tag = io_uring_cqe_get_data64(cqe);
		result = cqe->res;
		io_uring_cqe_seen(&ring, cqe);
		if (tag == QUIT)
			return unused;
		slot = &slots[tag / STEPS];
		slot->steps_left--;
		complete_step(slot, tag % STEPS, result);
		while (retired < submitted && !slots[retired % depth].steps_left)
			retire(&slots[retired++ % depth]);
	}
}

static void wait_for_all(void)
{
	for (unsigned i = 0; i < depth; i++)
		rt_wait(&free_slots);
	for (unsigned i = 0; i < depth; i++)
		sem_post(&free_slots);
}

static int open_file(void)
{
	int error;

	if (!sink_config.reopen) {
		fd = open(sink_config.path, O_WRONLY | O_CLOEXEC);
		return fd < 0 ? cannot_write(sink_config.path) : 0;
	}
	error = -io_uring_register_files_sparse(&ring, depth);
	if (error)
		return stop_because(
			"cannot open files through io_uring: %s (it needs Linux 5.19 or later, and ulimit -n above --queue)",
			strerror(error));
	return 0;
}

static int make_slots(void)
{
	slots = allocate(depth * (sizeof(*slots) + sink_config.max_bytes));
	if (!slots)
		return -1;
	for (unsigned i = 0; i < depth; i++)
		slots[i].text = (char *)(slots + depth) + i * sink_config.max_bytes;
	return sem_init(&free_slots, 0, depth);
}

static int uring_open_sink(off_t end_of_file)
{
	struct io_uring_params params = { .flags = IORING_SETUP_CQSIZE };

	depth = sink_config.depth;
	params.cq_entries = 2 * depth * STEPS;
	next_offset = end_of_file;
	workers = sink_writer_placement();
	/* Appends to one file take its lock in turn: a second worker would add only a fork to a
	 * cycle. */
	if (uring_open(&ring, STEPS, &params) || uring_confine_workers(&ring, &workers.cpus, 1) ||
	    open_file() || make_slots() ||
	    rt_spawn(&reaper, "reaper", "reaper", &workers, reap, NULL))
		return -1;
	/* An empty write starts the worker now, not in the first cycle. The last worker never
	 * retires. */
	uring_write("", &(struct write_record){ 0 });
	wait_for_all();
	return stopping() ? -1 : uring_place_workers(&workers);
}

static int uring_close(void)
{
	struct io_uring_sqe *sqe;
	int result;

	wait_for_all();
	result = uring_check_workers(&workers);
	sqe = io_uring_get_sqe(&ring);
	io_uring_prep_nop(sqe);
	io_uring_sqe_set_data64(sqe, QUIT);
	must(!submit());
	pthread_join(reaper, NULL);
	io_uring_queue_exit(&ring);
	if (fd >= 0 && close(fd))
		result = cannot_write(sink_config.path);
	free(slots);
	return result;
}

const struct sink_engine sink_uring = {
	.open = uring_open_sink,
	.write = uring_write,
	.close = uring_close,
};
