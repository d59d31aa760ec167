/* One thread keeps one message under way on each of its connections, and times every round trip. */
#pragma once

#include "net.h"
#include "table.h"

struct client_config {
	int64_t connections, payload, timeout_ns;
	int64_t round_trips, duration_ns; /* one of them is 0 */
};

int client_open(const struct client_config *config, const struct address *server);

/* Rows have a status and a connection's number. Returns how many round trips succeeded. */
int64_t client_run(struct stream *stream);

void client_close(void);
