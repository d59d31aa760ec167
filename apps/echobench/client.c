#include "client.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "recorder.h"
#include "stop.h"

#define LOOK_EVERY_MS 50
#define MESSAGE_VARIANTS 4093

struct connection {
	int fd;
	bool awaits_room;
	const char *message; /* NULL while none is under way */
	int64_t start_ns, sent, received;
};

static struct client_config config;
static struct address_text server_name;
static struct connection *connections;
static struct stream *stream;
static char *noise, *reply;
static int64_t begun, ended, succeeded, until_ns;
static int poller;

static int watch(int operation, struct connection *c)
{
	struct epoll_event event = { EPOLLIN | (c->awaits_room ? EPOLLOUT : 0), { .ptr = c } };

	if (epoll_ctl(poller, operation, c->fd, &event))
		return stop_because("cannot set up epoll: %m (raise ulimit -n)");
	return 0;
}

/* connect() returns before the server has accepted, and that wait is no part of a round trip. */
static bool greet(int fd)
{
	char byte = '\n';

	return send(fd, &byte, 1, MSG_NOSIGNAL) == 1 && recv(fd, &byte, 1, 0) == 1;
}

static int connect_to(const struct address *server, struct connection *c)
{
	c->fd = tcp_connect(server, config.timeout_ns);
	if (c->fd < 0)
		return stop_because("cannot connect to %s: %m (%s)", server_name.text,
				    errno == EMFILE
					    ? "raise ulimit -n, or ask for fewer --connections"
					    : "start netio-server there, or leave out --server");
	if (!greet(c->fd))
		return stop_because(
			"%s takes a connection but echoes nothing (give an echo server)",
			server_name.text);
	return watch(EPOLL_CTL_ADD, c);
}

int client_open(const struct client_config *wanted, const struct address *server)
{
	uint64_t state = 1;

	config = *wanted;
	server_name = address_format(server);
	poller = epoll_create1(EPOLL_CLOEXEC);
	connections = allocate(config.connections * sizeof(*connections));
	noise = allocate(config.payload + MESSAGE_VARIANTS);
	reply = allocate(config.payload);
	if (!connections || !noise || !reply)
		return -1;
	for (int64_t i = 0; i < config.payload + MESSAGE_VARIANTS; i++)
		noise[i] = next_random(&state);
	for (int64_t i = 0; i < config.connections; i++)
		if (connect_to(server, &connections[i]))
			return -1;
	if (is_local_peer(connections[0].fd))
		recorder_fact("network", "loopback: no network hardware");
	else
		recorder_fact("network", "to %s", server_name.text);
	return 0;
}

/* A failed round trip gave no answer, so it counts as lasting until the timeout at least. */
static void end_round_trip(struct connection *c, enum span_status status)
{
	int64_t took_ns = max64(now_ns() - c->start_ns, status ? config.timeout_ns : 0);

	stream_put(stream, (int64_t[]){ c->start_ns, took_ns, status, c - connections });
	c->message = NULL;
	ended++;
	succeeded += status == SPAN_DONE;
}

static void fail(struct connection *c, const char *what)
{
	stop_because("the server at %s %s", server_name.text, what);
	epoll_ctl(poller, EPOLL_CTL_DEL, c->fd, NULL);
	if (c->message)
		end_round_trip(c, SPAN_FAILED);
}

static bool is_gone(ssize_t count)
{
	return !count || (count < 0 && errno != EAGAIN && errno != EINTR);
}

static void send_more(struct connection *c)
{
	ssize_t count = send(c->fd, c->message + c->sent, config.payload - c->sent,
			     MSG_DONTWAIT | MSG_NOSIGNAL);

	if (is_gone(count)) {
		fail(c, "hung up (see its log)");
		return;
	}
	c->sent += max64(count, 0);
	if (c->awaits_room != (c->sent < config.payload)) {
		c->awaits_room = !c->awaits_room;
		watch(EPOLL_CTL_MOD, c);
	}
}

/* Neighbouring messages differ, so an answer on the wrong connection or a stale one shows. */
static void begin_round_trip(struct connection *c)
{
	int64_t now = now_ns();

	if (stopping() || (config.round_trips ? begun == config.round_trips : now >= until_ns))
		return;
	c->message = noise + begun++ % MESSAGE_VARIANTS;
	c->sent = c->received = 0;
	c->start_ns = now;
	send_more(c);
}

static void receive_more(struct connection *c)
{
	ssize_t count = recv(c->fd, reply, config.payload, MSG_DONTWAIT);

	if (is_gone(count)) {
		fail(c, "hung up (see its log)");
	} else if (count < 0) {
		return;
	} else if (count > c->sent - c->received ||
		   memcmp(reply, c->message + c->received, count)) {
		fail(c, "answered with other bytes than it was sent (it must be an echo server)");
	} else if ((c->received += count) == config.payload) {
		end_round_trip(c, SPAN_DONE);
		begin_round_trip(c);
	}
}

static void fail_overdue(int64_t now)
{
	for (struct connection *c = connections; c < connections + config.connections; c++)
		if (c->message && now - c->start_ns > config.timeout_ns)
			fail(c, "did not answer in time (check it, or raise --timeout)");
}

PROBE_POINT void client_turn(void)
{
	struct epoll_event events[256];
	int ready = epoll_wait(poller, events, ARRAY_SIZE(events), LOOK_EVERY_MS);

	for (int i = 0; i < ready; i++) {
		struct connection *c = events[i].data.ptr;

		if (!c->message) /* it has done its share */
			epoll_ctl(poller, EPOLL_CTL_DEL, c->fd, NULL);
		if (c->message && events[i].events & EPOLLOUT)
			send_more(c);
		if (c->message && events[i].events & ~EPOLLOUT)
			receive_more(c);
	}
}

int64_t client_run(struct stream *rows)
{
	int64_t looked_ns = now_ns();

	stream = rows;
	until_ns = looked_ns + config.duration_ns;
	for (int64_t i = 0; i < config.connections; i++)
		begin_round_trip(&connections[i]);
	while (ended < begun) {
		int64_t now = now_ns();

		/* Judged by the time before the turn, so our own stall is not blamed on the server.
		 */
		client_turn();
		if (now - looked_ns >= LOOK_EVERY_MS * MS)
			fail_overdue(looked_ns = now);
	}
	return succeeded;
}

void client_close(void)
{
	for (int64_t i = 0; i < config.connections; i++)
		close(connections[i].fd);
	close(poller);
}
