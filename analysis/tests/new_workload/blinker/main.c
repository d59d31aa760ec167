/* A workload that wcrt has never heard of. Every fourth cycle faults fresh memory in. */
#include <sys/mman.h>

#include "app.h"
#include "periodic.h"

#define BYTES (8 << 20)

static struct periodic periodic = { .cycles = 12, .period_ns = 100 * MS };
static const char *const engines[] = { "plain", "other", NULL };
static const char *const pools[] = { "fresh", "kept", NULL };
static int engine, pool;

static const struct option_spec options[] = {
	ENGINE("drive", &engine, engines, "makes no difference"),
	COUNT("cycles", &periodic.cycles, 1, 1000, "how many"),
	CHOICE("pool", &pool, pools, "where a cycle's memory comes from"),
	REMEDY("locked-memory", "a kept pool", "pool=kept", ""),
	{ 0 },
};

static bool blink(struct cycle *cycle)
{
	volatile char *memory;

	if (pool || cycle->number % 4 != 3)
		return true;
	memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int at = 0; at < BYTES; at += 16384)
		memory[at] = 1;
	return !munmap((void *)memory, BYTES);
}

int main(int argc, char **argv)
{
	app.memory = MEMORY_UNLOCKED;
	options_add(options);
	app_parse(argc, argv, "blinker", "Blinks.");
	app_prepare();
	must(!periodic_init(&periodic, (struct column[]){ { 0 } }) &&
	     !rt_become("blinker", "task", &app.task));
	app_start(NULL);
	periodic_run(&periodic, blink);
	return app_finish();
}
