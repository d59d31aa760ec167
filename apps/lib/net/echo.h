/*
 * The TCP echo server that netio talks to. Any echo server will do; this one also answers a UDP
 * question on the same port with its priority and CPUs, so that a run can record them.
 */
#pragma once

#include "net.h"
#include "rt.h"

#define ECHO_BUFFER_BYTES (64 * 1024)

/* Posts `ready` once it is set up, then serves the listening socket. Returns only on failure. */
typedef int echo_backend(int listener, sem_t *ready);

echo_backend echo_epoll, echo_uring;

/* Serves in a thread of its own until the process ends. Port 0 is replaced by the one chosen. */
int echo_start_with(echo_backend *backend, struct address *address,
		    const struct placement *placement);

static inline int echo_start(struct address *address, const struct placement *placement)
{
	return echo_start_with(echo_epoll, address, placement);
}

/* Answers the question about the placement until the program is stopping. */
int echo_answer_questions(const struct address *address, const struct placement *placement);

/* Asks the server at address, and enrols it. A server that does not answer is enrolled as unknown.
 */
int echo_enrol_remote(const struct address *address);
