/* TCP endpoints. */
#pragma once

#include <sys/socket.h>

#include "base.h"

struct address {
	struct sockaddr_storage storage;
	socklen_t length;
};

struct address_text {
	char text[80];
};

int address_parse(const char *text, struct address *address); /* HOST:PORT or [IPv6]:PORT */
struct address_text address_format(const struct address *address);

/* Whether a connected socket's peer is this machine, so that no network hardware is used. */
bool is_local_peer(int fd);

/* Port 0 is replaced by the one that the kernel chose. The socket does not block. */
int tcp_listen(struct address *address);

/* No later call on the socket blocks longer than the timeout. On failure: -1, errno, and no reason.
 */
int tcp_connect(const struct address *address, int64_t timeout_ns);

void tcp_no_delay(int fd);
void socket_set_timeout(int fd, int64_t timeout_ns);
