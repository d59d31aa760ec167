#include "shelf.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stop.h"

/* The memory is not touched here, and never lies in a huge page, which takes long to clear. */
int shelf_init(struct shelf *shelf, int64_t bytes, int ring_count, int64_t start_ns)
{
	int capacity = bytes / getpagesize() + 2 * ring_count;
	size_t size = (capacity + 1UL) * getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*shelf = (struct shelf){
		.pages = calloc(capacity, sizeof(*shelf->pages)),
		.latest = calloc(ring_count, sizeof(*shelf->latest)),
		.count = ring_count,
		.capacity = capacity,
		.ring_count = ring_count,
		.spare = memory + size - getpagesize(),
	};
	if (memory == MAP_FAILED || !shelf->pages || !shelf->latest)
		return stop_because("no memory for the trace (lower WCRT_TRACE_BUFFER_KB)");
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (int i = 0; i < capacity; i++)
		shelf->pages[i].data = memory + (size_t)i * getpagesize();
	for (int ring = 0; ring < ring_count; ring++) {
		shelf->latest[ring] = &shelf->pages[ring];
		shelf->latest[ring]->ring = ring;
		shelf->latest[ring]->holds = (struct range){ start_ns, start_ns };
	}
	return 0;
}

static bool is_needed(const struct shelf *shelf, const struct page *page, int window_count)
{
	for (int i = 0; i < window_count; i++)
		if (overlap(page->holds, shelf->windows[i]))
			return true;
	return page == shelf->latest[page->ring];
}

/* The hand goes round, so of the pages that no window needs the oldest goes first. */
static struct page *make_room(struct shelf *shelf)
{
	for (int kept = shelf->window_count;; kept = kept * 3 / 4) {
		for (int looked = 0; looked < shelf->capacity; looked++) {
			struct page *page = &shelf->pages[shelf->hand];

			shelf->hand = (shelf->hand + 1) % shelf->capacity;
			if (!is_needed(shelf, page, kept)) {
				shelf->window_count = kept;
				return page;
			}
		}
	}
}

void shelf_add(struct shelf *shelf, int ring, int64_t from_ns, bool follows_loss)
{
	void *data = shelf->spare;
	struct page *page;

	if (!follows_loss)
		shelf_extend(shelf, ring, from_ns);
	from_ns = max64(from_ns, shelf_reach_ns(shelf, ring) + follows_loss);
	page = shelf_is_full(shelf) ? make_room(shelf) : &shelf->pages[shelf->count++];
	shelf->spare = page->data;
	*page = (struct page){ { from_ns, from_ns }, ring, ++shelf->taken, data };
	shelf->latest[ring] = page;
}

void shelf_extend(struct shelf *shelf, int ring, int64_t until_ns)
{
	shelf->latest[ring]->holds.until_ns = max64(shelf_reach_ns(shelf, ring), until_ns);
}

static int by_ring_and_age(const void *a, const void *b)
{
	const struct page *first = a, *second = b;

	return first->ring - second->ring
		       ?: (first->number > second->number) - (first->number < second->number);
}

void shelf_sort(struct shelf *shelf)
{
	qsort(shelf->pages, shelf->count, sizeof(*shelf->pages), by_ring_and_age);
}

/* The last unbroken run of one ring's pages that reaches into the window. */
static struct range last_run(const struct shelf *shelf, int ring, struct range window)
{
	struct range run = { 0, -1 };

	for (const struct page *page = shelf->pages; page < shelf->pages + shelf->count; page++) {
		if (page->ring != ring || !overlap(page->holds, window))
			continue;
		if (page->holds.from_ns != run.until_ns)
			run.from_ns = page->holds.from_ns;
		run.until_ns = page->holds.until_ns;
	}
	return run;
}

bool shelf_last_whole_part(const struct shelf *shelf, int first_ring, int end_ring,
			   struct range *window, struct range *part)
{
	while (window->from_ns < window->until_ns) {
		*part = *window;
		for (int ring = first_ring; ring < end_ring; ring++) {
			struct range run = last_run(shelf, ring, *window);

			part->from_ns = max64(part->from_ns, run.from_ns);
			part->until_ns = min64(part->until_ns, run.until_ns);
		}
		window->until_ns = min64(part->from_ns - 1, part->until_ns);
		if (part->from_ns < part->until_ns)
			return true;
	}
	return false;
}

int shelf_pages_in(const struct shelf *shelf, struct range window)
{
	int count = 0;

	for (int i = 0; i < shelf->count; i++)
		count += overlap(shelf->pages[i].holds, window);
	return count;
}
