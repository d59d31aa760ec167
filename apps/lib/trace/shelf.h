/*
 * The pages that were taken out of the rings, in a fixed amount of memory. When that is full, a
 * page that no window needs makes room; if there is none, the lesser windows are given up.
 */
#pragma once

#include "base.h"

struct range {
	int64_t from_ns, until_ns;
};

struct page {
	struct range holds; /* all of its ring's events in that time */
	int ring;
	uint64_t number; /* in the order of taking; 0 for one that stands for an empty ring */
	void *data;
};

struct shelf {
	struct page *pages;
	int count, capacity, hand;
	struct page **latest; /* of each ring; they stay */
	int ring_count;
	uint64_t taken;
	void *spare; /* where the next page is to be read into */

	const struct range *windows; /* the most wanted first */
	int window_count;
};

/* Each ring counts as empty until that time. */
int shelf_init(struct shelf *shelf, int64_t bytes, int ring_count, int64_t start_ns);

static inline bool shelf_is_full(const struct shelf *shelf)
{
	return shelf->count == shelf->capacity;
}

/* Every event of the ring up to this time has been taken, or lost. */
static inline int64_t shelf_reach_ns(const struct shelf *shelf, int ring)
{
	return shelf->latest[ring]->holds.until_ns;
}

/* Takes in the spare page. */
void shelf_add(struct shelf *shelf, int ring, int64_t from_ns, bool follows_loss);

/* The ring has had no event since its latest page. */
void shelf_extend(struct shelf *shelf, int ring, int64_t until_ns);

/* Puts the pages in order, ring by ring. Only what follows here may be called after it. */
void shelf_sort(struct shelf *shelf);

/*
 * Gives the last part of a window for which each of those rings is whole, and cuts the window off
 * before it. False if there is none.
 */
bool shelf_last_whole_part(const struct shelf *shelf, int first_ring, int end_ring,
			   struct range *window, struct range *part);

int shelf_pages_in(const struct shelf *shelf, struct range window);

static inline bool overlap(struct range a, struct range b)
{
	return a.from_ns <= b.until_ns && b.from_ns <= a.until_ns;
}
