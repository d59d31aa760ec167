/* The echo server's epoll back end. It uses read and write, so probes on send and recv miss it. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "echo.h"
#include "stop.h"

struct connection {
	int fd;
	uint32_t awaited;
	size_t sent, received;
	char buffer[ECHO_BUFFER_BYTES];
};

static bool await(int poller, int operation, struct connection *connection, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = connection };

	if (connection->awaited == events)
		return true;
	connection->awaited = events;
	return !epoll_ctl(poller, operation, connection->fd, &event);
}

static void hang_up(struct connection *connection)
{
	close(connection->fd);
	free(connection);
}

static int accept_connection(int poller, int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct connection *connection;

	/* Out of descriptors the listener stays ready, and a real-time thread would spin on it. */
	if (fd < 0 && (errno == EMFILE || errno == ENFILE))
		return stop_because("cannot accept a connection: %m (raise ulimit -n)");
	if (fd < 0)
		return 0;
	connection = allocate(sizeof(*connection));
	if (!connection)
		return -1;
	connection->fd = fd;
	tcp_no_delay(fd);
	if (!await(poller, EPOLL_CTL_ADD, connection, EPOLLIN))
		hang_up(connection);
	return 0;
}

/* Returns false when the connection is over. */
static bool echo(int poller, struct connection *c)
{
	ssize_t count;

	if (c->sent == c->received) {
		count = read(c->fd, c->buffer, sizeof(c->buffer));
		if (count <= 0)
			return count < 0 && errno == EAGAIN;
		c->sent = 0;
		c->received = count;
	}
	count = write(c->fd, c->buffer + c->sent, c->received - c->sent);
	if (count < 0 && errno != EAGAIN)
		return false;
	c->sent += max64(count, 0);
	return await(poller, EPOLL_CTL_MOD, c, c->sent < c->received ? EPOLLOUT : EPOLLIN);
}

int echo_epoll(int listener, sem_t *set_up)
{
	struct epoll_event events[64], listening = { .events = EPOLLIN };
	int poller = epoll_create1(EPOLL_CLOEXEC);

	if (poller < 0 || epoll_ctl(poller, EPOLL_CTL_ADD, listener, &listening))
		return stop_because("cannot set up epoll: %m (raise ulimit -n)");
	sem_post(set_up);
	for (;;) {
		int ready = epoll_wait(poller, events, ARRAY_SIZE(events), -1);

		for (int i = 0; i < ready; i++) {
			struct connection *connection = events[i].data.ptr;

			if (!connection && accept_connection(poller, listener))
				return -1;
			if (connection && !echo(poller, connection))
				hang_up(connection);
		}
	}
}
