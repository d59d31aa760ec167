#include "net.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "stop.h"
#include "units.h"

int address_parse(const char *text, struct address *address)
{
	struct addrinfo *found, hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	const char *colon = strrchr(text, ':');
	int bracket = text[0] == '[', error;
	char host[256];
	int64_t port;

	if (!colon || colon - text <= 2 * bracket || !parse_count(colon + 1, &port) || port > 65535)
		return stop_because("'%s' is not an address (write HOST:PORT)", text);
	snprintf(host, sizeof(host), "%.*s", (int)(colon - text) - 2 * bracket, text + bracket);
	/* A name such as localhost may have both kinds of address, and servers more often listen on
	 * IPv4. */
	hints.ai_family = AF_INET;
	error = getaddrinfo(host, colon + 1, &hints, &found);
	if (error) {
		hints.ai_family = AF_INET6;
		error = getaddrinfo(host, colon + 1, &hints, &found);
	}
	if (error)
		return stop_because(
			"cannot find the host %s: %s (check the name, or give an IP address)", host,
			gai_strerror(error));
	memcpy(&address->storage, found->ai_addr, found->ai_addrlen);
	address->length = found->ai_addrlen;
	freeaddrinfo(found);
	return 0;
}

static void address_parts(const struct address *address, char host[64], char port[8])
{
	host[0] = port[0] = '\0';
	getnameinfo((const struct sockaddr *)&address->storage, address->length, host, 64, port, 8,
		    NI_NUMERICHOST | NI_NUMERICSERV);
}

struct address_text address_format(const struct address *address)
{
	struct address_text out;
	char host[64], port[8];

	address_parts(address, host, port);
	snprintf(out.text, sizeof(out.text), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	return out;
}

bool is_local_peer(int fd)
{
	struct address own = { .length = sizeof(own.storage) }, peer = own;
	char own_host[64], peer_host[64], port[8];

	getsockname(fd, (struct sockaddr *)&own.storage, &own.length);
	getpeername(fd, (struct sockaddr *)&peer.storage, &peer.length);
	address_parts(&own, own_host, port);
	address_parts(&peer, peer_host, port);
	return !strcmp(own_host, peer_host) || !strncmp(peer_host, "127.", 4);
}

void tcp_no_delay(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

void socket_set_timeout(int fd, int64_t timeout_ns)
{
	struct timeval limit = { .tv_sec = timeout_ns / SECOND,
				 .tv_usec = timeout_ns % SECOND / US };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

int tcp_listen(struct address *address)
{
	struct sockaddr *name = (struct sockaddr *)&address->storage;
	int fd = socket(name->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, name, address->length) && !listen(fd, SOMAXCONN) &&
	    !getsockname(fd, name, &address->length))
		return fd;
	stop_because("cannot listen on %s: %m (choose a free port on an interface that is up)",
		     address_format(address).text);
	if (fd >= 0)
		close(fd);
	return -1;
}

int tcp_connect(const struct address *address, int64_t timeout_ns)
{
	int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0)
		return -1;
	tcp_no_delay(fd);
	socket_set_timeout(fd, timeout_ns);
	do
		error = connect(fd, (const struct sockaddr *)&address->storage, address->length)
				? errno
				: 0;
	while (error == EINTR && !stopping());
	if (!error || error == EISCONN)
		return fd;
	close(fd);
	errno = error == EINPROGRESS || error == EALREADY ? ETIMEDOUT : error;
	return -1;
}
