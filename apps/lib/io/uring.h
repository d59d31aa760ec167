/* Setting up an io_uring, and putting its worker threads where we want them. */
#pragma once

#include <liburing.h>

#include "rt.h"

/* On a refusal the reason tells missing support, the sysctl and seccomp apart. params may be NULL.
 */
int uring_open(struct io_uring *ring, unsigned entries, struct io_uring_params *params);

/*
 * The same, for a ring that only the calling thread uses. From Linux 6.1 its completions are
 * then handled when the thread asks for them, in a batch, and never interrupt it.
 */
int uring_open_for_one_thread(struct io_uring *ring, unsigned entries,
			      struct io_uring_params *params);

/* Workers belong to the thread that submits: call these three from that thread. */

/* Before the first submission, since running workers are not moved. */
int uring_confine_workers(struct io_uring *ring, const cpu_set_t *cpus, unsigned most);

/* After a submission has started the workers: gives them their priority and enrols them. */
int uring_place_workers(const struct placement *placement);

/* At the end: fails if the kernel has started a worker that has another priority. */
int uring_check_workers(const struct placement *placement);
