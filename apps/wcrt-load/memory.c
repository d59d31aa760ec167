/* Loads on what the cores share: the last cache, the memory bus, and the free pages. */
#include <string.h>
#include <sys/mman.h>

#include "load.h"
#include "stop.h"

#define LINE_BYTES 64
#define BEYOND_THE_CACHE (8 << 20) /* a Pi's last cache has 0.5 to 2 MB */
#define STEP_BYTES (4 << 20)

static char *map(size_t bytes)
{
	char *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(memory != MAP_FAILED || !stop_because("cannot map memory: %m (free some)"));
	return memory;
}

/* Each write dirties a line and evicts another, which fills the cache's write-back buffers. */
static int cache_burst(struct worker *worker)
{
	static volatile char *memory;

	memory = memory ?: map(BEYOND_THE_CACHE);
	for (int64_t left = random_between(&worker->random, 1, 4); left; left--)
		for (size_t i = 0; i < BEYOND_THE_CACHE; i += LINE_BYTES)
			memory[i] = left;
	return 0;
}

static int bandwidth_burst(struct worker *worker)
{
	static char *memory;
	size_t bytes = random_between(&worker->random, BEYOND_THE_CACHE / 2, BEYOND_THE_CACHE);

	memory = memory ?: memset(map(2 * BEYOND_THE_CACHE), 1, 2 * BEYOND_THE_CACHE);
	memcpy(memory, memory + BEYOND_THE_CACHE, bytes);
	return 0;
}

/* It grows a step at a time, which pushes the page cache out, and then gives all back at once. */
static int memory_burst(struct worker *worker)
{
	static size_t wanted, taken;
	static char *memory;

	if (taken == wanted) {
		if (memory)
			munmap(memory, wanted);
		wanted = STEP_BYTES * random_between(&worker->random, 1,
						     max64(worker->memory_bytes / STEP_BYTES, 1));
		memory = map(wanted);
		taken = 0;
	}
	for (size_t end = taken + STEP_BYTES; taken < end; taken += 4096)
		memory[taken] = 1;
	return 0;
}

const struct load load_cache = { .burst = cache_burst };
const struct load load_bandwidth = { .burst = bandwidth_burst };
const struct load load_memory = { .burst = memory_burst };
