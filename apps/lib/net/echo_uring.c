/*
 * The echo server's io_uring back end. A connection has one request at a time: a receive into a
 * buffer that the kernel picks from a shared pool, then a send from that buffer. So an idle
 * connection holds no buffer, and a client that does not read holds one.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "echo.h"
#include "stop.h"
#include "uring.h"

#define BUFFERS 256 /* a power of two */
#define BUFFER_GROUP 0
#define RING_ENTRIES 1024

struct connection {
	int fd;
	unsigned buffer;
	size_t sent, received; /* equal while it receives */
	struct connection *next_starved;
};

struct server {
	struct io_uring ring;
	struct io_uring_buf_ring *pool;
	char (*buffers)[ECHO_BUFFER_BYTES];
	unsigned buffers_held;
	struct connection *starved, **starved_end; /* those that found the pool empty, in order */
	int listener;
};

static struct io_uring_sqe *next_sqe(struct server *server, struct connection *connection)
{
	struct io_uring_sqe *sqe;

	while (!(sqe = io_uring_get_sqe(&server->ring)))
		io_uring_submit(&server->ring);
	io_uring_sqe_set_data(sqe, connection);
	return sqe;
}

static void start_accept(struct server *server)
{
	io_uring_prep_accept(next_sqe(server, NULL), server->listener, NULL, NULL, SOCK_CLOEXEC);
}

static void start_receive(struct server *server, struct connection *c)
{
	struct io_uring_sqe *sqe = next_sqe(server, c);

	io_uring_prep_recv(sqe, c->fd, NULL, ECHO_BUFFER_BYTES, 0);
	io_uring_sqe_set_flags(sqe, IOSQE_BUFFER_SELECT);
	sqe->buf_group = BUFFER_GROUP;
	/* The client has only just been answered, so an attempt now would find nothing. */
	sqe->ioprio = IORING_RECVSEND_POLL_FIRST;
}

static void start_send(struct server *server, struct connection *c)
{
	io_uring_prep_send(next_sqe(server, c), c->fd, server->buffers[c->buffer] + c->sent,
			   c->received - c->sent, MSG_NOSIGNAL);
}

static void provide(struct server *server, unsigned buffer)
{
	io_uring_buf_ring_add(server->pool, server->buffers[buffer], ECHO_BUFFER_BYTES, buffer,
			      io_uring_buf_ring_mask(BUFFERS), 0);
	io_uring_buf_ring_advance(server->pool, 1);
}

static void release_buffer(struct server *server, const struct connection *c)
{
	provide(server, c->buffer);
	server->buffers_held--;
}

static void starve(struct server *server, struct connection *c)
{
	c->next_starved = NULL;
	*server->starved_end = c;
	server->starved_end = &c->next_starved;
}

static void feed_starved(struct server *server)
{
	for (unsigned spare = BUFFERS - server->buffers_held; spare && server->starved; spare--) {
		start_receive(server, server->starved);
		server->starved = server->starved->next_starved;
	}
	if (!server->starved)
		server->starved_end = &server->starved;
}

static void hang_up(struct connection *connection)
{
	close(connection->fd);
	free(connection);
}

static int on_accepted(struct server *server, int fd)
{
	struct connection *connection;

	if (fd == -EMFILE || fd == -ENFILE)
		return stop_because("cannot accept a connection: %s (raise ulimit -n)",
				    strerror(-fd));
	start_accept(server);
	if (fd < 0)
		return 0;
	connection = allocate(sizeof(*connection));
	if (!connection)
		return -1;
	connection->fd = fd;
	tcp_no_delay(fd);
	start_receive(server, connection);
	return 0;
}

static void on_received(struct server *server, struct connection *c, const struct io_uring_cqe *cqe)
{
	bool has_buffer = cqe->flags & IORING_CQE_F_BUFFER;

	c->buffer = cqe->flags >> IORING_CQE_BUFFER_SHIFT;
	server->buffers_held += has_buffer;
	if (cqe->res > 0) {
		c->sent = 0;
		c->received = cqe->res;
		start_send(server, c);
		return;
	}
	if (has_buffer)
		release_buffer(server, c);
	if (cqe->res == -ENOBUFS)
		starve(server, c);
	else
		hang_up(c);
}

static void on_sent(struct server *server, struct connection *c, int count)
{
	if (count > 0 && (c->sent += count) < c->received) {
		start_send(server, c);
		return;
	}
	release_buffer(server, c);
	if (count > 0)
		start_receive(server, c);
	else
		hang_up(c);
}

static int open_pool(struct server *server)
{
	struct io_uring_buf_reg pool = { .ring_entries = BUFFERS, .bgid = BUFFER_GROUP };
	int error;

	server->buffers = allocate(BUFFERS * sizeof(*server->buffers));
	server->pool = allocate(BUFFERS * sizeof(struct io_uring_buf));
	if (!server->buffers || !server->pool)
		return -1;
	pool.ring_addr = (uintptr_t)server->pool;
	error = -io_uring_register_buf_ring(&server->ring, &pool, 0);
	if (error)
		return stop_because(
			"cannot provide buffers to io_uring: %s (it needs Linux 5.19 or later; or choose epoll)",
			strerror(error));
	for (unsigned buffer = 0; buffer < BUFFERS; buffer++)
		provide(server, buffer);
	return 0;
}

static int serve_batch(struct server *server)
{
	int result = io_uring_submit_and_wait(&server->ring, 1);
	struct io_uring_cqe *cqe;
	unsigned head, count = 0;

	if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY)
		return stop_because("cannot submit to io_uring: %s (choose epoll)",
				    strerror(-result));
	io_uring_for_each_cqe(&server->ring, head, cqe) {
		struct connection *connection = io_uring_cqe_get_data(cqe);

		count++;
		if (connection && connection->sent < connection->received)
			on_sent(server, connection, cqe->res);
		else if (connection)
			on_received(server, connection, cqe);
		else if (on_accepted(server, cqe->res))
			return -1;
	}
	io_uring_cq_advance(&server->ring, count);
	feed_starved(server);
	return 0;
}

int echo_uring(int listener, sem_t *ready)
{
	struct io_uring_params params = { .flags = IORING_SETUP_CQSIZE,
					  .cq_entries = 16 * RING_ENTRIES };
	struct server server = { .listener = listener, .starved_end = &server.starved };

	if (uring_open_for_one_thread(&server.ring, RING_ENTRIES, &params) || open_pool(&server))
		return -1;
	/* Some kernels answer EAGAIN for a socket that does not block, instead of waiting. */
	fcntl(listener, F_SETFL, 0);
	start_accept(&server);
	sem_post(ready);
	while (!serve_batch(&server))
		;
	return -1;
}
