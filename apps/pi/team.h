/* The threads that share a run's terms, and the tables "threads" and "waits". */
#pragma once

#include "recorder.h"

#define MOST_THREADS 256

enum sharing { SHARING_MUTEX, SHARING_INHERIT, SHARING_SLOTS };

struct worker {
	_Alignas(CACHE_LINE) volatile double slot; /* volatile: each term is a store, as with the
						      lock */
	int64_t first_term, end_term;
	int64_t began_ns, ended_ns;
	int index;
	pid_t tid;
	cpu_set_t home;
	struct stream *times, *waits;
	pthread_t thread;
	char name[16];
};

struct team {
	int64_t threads, terms;
	int sharing;
	int64_t priorities[MOST_THREADS]; /* 0 for normal */

	/* What a thread does in a run. It sets began_ns and leaves its sum in the slot or the
	 * total. */
	void (*work)(struct worker *);
};

extern struct team team;

struct sum {
	double pi;
	int64_t began_ns; /* when the first thread started on its terms */
};

int team_start(void);
void team_make_room(void); /* between runs: lets the recorder catch up */
struct sum team_run(int64_t number);
void team_finish(void);

/* The ordinary work: start together, then add one's terms in the way that team.sharing says. */
void work_together(struct worker *worker);

/* Its parts. */
void pi_lock(struct worker *worker);
void pi_unlock(void);
void add_terms(struct worker *worker);
void add_terms_to_slot(struct worker *worker);
