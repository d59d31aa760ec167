/* The connection to the server. A failure drops it, and a later cycle connects again. */
#pragma once

#include "net.h"

int link_open(const struct address *address, int64_t timeout_ns);
bool link_send(const void *data, size_t length, int64_t release_ns);
bool link_receive(void *data, const void *expected, size_t length);
void link_close(void);
