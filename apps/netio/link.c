#include "link.h"

#include <errno.h>
#include <unistd.h>

#include "recorder.h"
#include "stop.h"

static struct address server;
static int64_t timeout_ns, dropped_ns;
static int fd = -1, reconnects;

int link_open(const struct address *address, int64_t timeout)
{
	server = *address;
	timeout_ns = timeout;
	fd = tcp_connect(&server, timeout_ns);
	if (fd < 0)
		return stop_because(
			"cannot connect to %s: %m (start netio-server there, or leave out --server)",
			address_format(&server).text);
	if (is_local_peer(fd))
		recorder_fact("network", "loopback: no network hardware");
	else
		recorder_fact("network", "to %s", address_format(&server).text);
	return 0;
}

static bool drop(void)
{
	if (fd >= 0)
		close(fd);
	fd = -1;
	dropped_ns = now_ns();
	return false;
}

/* Releases that passed while we waited fail at once. If each waited in turn, the run would never
 * end. */
static bool reconnect(int64_t release_ns)
{
	if (release_ns < dropped_ns)
		return false;
	fd = tcp_connect(&server, timeout_ns);
	if (fd < 0)
		return drop();
	reconnects++;
	return true;
}

/*
 * Whether to call again for the rest. Signals and io_uring's task work interrupt a socket that has
 * a timeout. The limit also ends the wait for a server that sends a byte now and then.
 */
static bool goes_on(ssize_t count, int64_t *give_up_ns)
{
	bool interrupted = count < 0 && errno == EINTR;
	int64_t now = now_ns();

	if (!*give_up_ns)
		*give_up_ns = now + timeout_ns;
	return (count > 0 || interrupted) && now < *give_up_ns;
}

bool link_send(const void *data, size_t length, int64_t release_ns)
{
	int64_t give_up_ns = 0;
	size_t done = 0;
	ssize_t count;

	if (fd < 0 && !reconnect(release_ns))
		return false;
	do {
		count = send(fd, (const char *)data + done, length - done, MSG_NOSIGNAL);
		done += max64(count, 0);
	} while (done < length && goes_on(count, &give_up_ns));
	return done == length || drop();
}

bool link_receive(void *data, const void *expected, size_t length)
{
	int64_t give_up_ns = 0;
	size_t done = 0;
	ssize_t count;

	do {
		count = recv(fd, (char *)data + done, length - done, 0);
		done += max64(count, 0);
	} while (done < length && goes_on(count, &give_up_ns));
	/* Anything else may have been sent before the request, and its time would prove nothing. */
	if (memcmp(data, expected, done))
		stop_because(
			"the server at %s answered with other bytes than it was sent (it must be an echo server)",
			address_format(&server).text);
	else if (done == length)
		return true;
	return drop();
}

void link_close(void)
{
	drop();
	recorder_fact("reconnects", "%d", reconnects);
}
