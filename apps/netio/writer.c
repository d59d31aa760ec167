#include "writer.h"

#include <stdlib.h>

#include "stop.h"

#define BATCH_RECORDS 10

/* A ring of batches. The semaphores pass each between the two threads. */
static struct batch *batches;
static char *texts;
static size_t depth, filling;
static sem_t empty, full, opened;
static bool has_batch;
static _Atomic int64_t records_added;
static pthread_t thread;

PROBE_POINT int safe_write(struct batch *batch)
{
	static int64_t records_taken;

	records_taken += batch->records;
	batch->waiting = records_added - records_taken;
	return sink_write(batch);
}

static void *write_batches(void *unused)
{
	bool failed = false;

	must(!sink_open());
	sem_post(&opened);
	for (size_t next = 0;; next = (next + 1) % depth) {
		rt_wait(&full);
		if (!batches[next].records)
			break;
		/* After a failure keep taking batches, or the task could wait for one for ever. */
		failed = failed || safe_write(&batches[next]);
		sem_post(&empty);
	}
	sink_close();
	return unused;
}

int writer_start(void)
{
	struct placement placement = sink_writer_placement();

	sink_config.behind = true;
	sink_config.max_bytes *= BATCH_RECORDS;
	sink_config.expected_writes = sink_config.expected_writes / BATCH_RECORDS + 1;
	depth = sink_config.depth + 1; /* and the one being filled */
	batches = allocate(depth * sizeof(*batches));
	texts = allocate(depth * sink_config.max_bytes);
	sem_init(&empty, 0, depth);
	sem_init(&full, 0, 0);
	sem_init(&opened, 0, 0);
	if (!batches || !texts ||
	    rt_spawn(&thread, "netio_writer", "writer", &placement, write_batches, NULL))
		return -1;
	rt_wait(&opened);
	return 0;
}

static void take_batch(int64_t ready_ns)
{
	rt_wait(&empty);
	batches[filling] = (struct batch){ .text = texts + filling * sink_config.max_bytes,
					   .ready_ns = ready_ns };
	has_batch = true;
}

static void hand_over(void)
{
	filling = (filling + 1) % depth;
	has_batch = false;
	sem_post(&full);
}

void writer_add(const struct batch *record)
{
	struct batch *batch = &batches[filling];

	if (!has_batch)
		take_batch(record->ready_ns);
	memcpy(texts + filling * sink_config.max_bytes + batch->length, record->text,
	       record->length);
	batch->length += record->length;
	records_added++;
	if (++batch->records == BATCH_RECORDS)
		hand_over();
}

void writer_finish(void)
{
	if (has_batch)
		hand_over();
	take_batch(0); /* an empty batch ends the thread */
	hand_over();
	pthread_join(thread, NULL);
	free(batches);
	free(texts);
}
