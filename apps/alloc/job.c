#include "job.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "stop.h"
#include "units.h"

#define END_OF_LIST UINT32_MAX

/* Marks for perf. Taking the block also keeps the compiler from dropping an unused malloc. */
PROBE_POINT void start_alloc(void)
{
}

PROBE_POINT void end_alloc(void *block)
{
	(void)block;
}

static void number_nodes(struct node *nodes, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		nodes[i].id = i;
}

static void shuffle(struct node *nodes, uint32_t count, uint64_t seed)
{
	for (uint32_t i = count - 1; i > 0; i--) {
		struct node *other = &nodes[random_between(&seed, 0, i)];
		uint32_t id = other->id;

		other->id = nodes[i].id;
		nodes[i].id = id;
	}
}

/* The shuffled ids are the order of the list, so each step of the walk lands anywhere. */
static void link_nodes(struct node *nodes, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		nodes[nodes[i].id].next = i + 1 < count ? nodes[i + 1].id : END_OF_LIST;
}

static void walk(const struct node *nodes, struct result *result)
{
	uint64_t checksum = 0, visited = 0;

	for (uint32_t at = nodes[0].id; at != END_OF_LIST; at = nodes[at].next)
		checksum += ++visited * at;
	result->visited = visited;
	result->checksum = checksum;
}

/* With huge pages off, each fault brings in one page. */
static int64_t faults_so_far(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

static int out_of_memory(int64_t bytes)
{
	return stop_because("cannot allocate %s (ask for less, or raise ulimit -v and ulimit -l)",
			    format_size(bytes).text);
}

static void use_as_list(struct node *nodes, uint32_t count, uint64_t seed, struct result *result)
{
	shuffle(nodes, count, seed);
	result->at_ns[SHUFFLED] = now_ns();
	link_nodes(nodes, count);
	result->at_ns[LINKED] = now_ns();
	walk(nodes, result);
	result->at_ns[WALKED] = now_ns();
}

int job_run(const struct job *job, struct result *result)
{
	uint32_t count = job->bytes / sizeof(struct node);
	int64_t *at_ns = result->at_ns;
	struct node *nodes;
	int64_t faults;

	/* The first reading of the clock has page faults of its own. */
	*result = (struct result){ .process = getpid(), .at_ns[READY] = now_ns() };
	faults = faults_so_far();
	at_ns[READY] = now_ns();

	start_alloc();
	nodes = malloc(job->bytes);
	at_ns[ALLOCATED] = now_ns();
	if (!nodes)
		return out_of_memory(job->bytes);
	if (job->use != USE_NOTHING)
		number_nodes(nodes, count);
	at_ns[TOUCHED] = at_ns[SHUFFLED] = at_ns[LINKED] = at_ns[WALKED] = now_ns();
	if (job->use == USE_LIST)
		use_as_list(nodes, count, job->seed, result);
	end_alloc(nodes);
	free(nodes);
	at_ns[FREED] = now_ns();

	result->pages = faults_so_far() - faults;
	return 0;
}

int prefault_heap(int64_t bytes)
{
	/* The spare room is for the small blocks that others may cut from the heap meanwhile. */
	void *block = allocate(bytes + 128 * 1024);

	free(block);
	return block ? 0 : -1;
}
