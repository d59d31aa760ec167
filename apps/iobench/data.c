#include "data.h"

#include <string.h>
#include <unistd.h>

#include "job.h"
#include "stop.h"

#define SECTOR 512
#define MAGIC "wcrt iobench\n"

struct stamp {
	char magic[16];
	uint64_t offset, author;
};

_Static_assert(sizeof(struct stamp) == STAMP_BYTES, "the least block is one stamp");

static char *noise, *expected;
static uint32_t *order;

static void shuffle(uint64_t *state)
{
	for (int64_t i = 0; i < job.blocks; i++) {
		int64_t other = random_between(state, 0, i);

		order[i] = order[other];
		order[other] = i;
	}
}

int data_init(void)
{
	uint64_t state = job.seed;

	noise = allocate(job.block);
	expected = allocate(job.block);
	order = job.random ? allocate(job.blocks * sizeof(*order)) : NULL;
	if (!noise || !expected || (job.random && !order))
		return -1;
	for (int64_t i = 0; i < job.block; i++)
		noise[i] = next_random(&state);
	if (job.random)
		shuffle(&state);
	return 0;
}

void data_move(char *block, off_t offset)
{
	for (int64_t at = 0, last = job.block - STAMP_BYTES; at <= last; at += SECTOR)
		memcpy(block + at + offsetof(struct stamp, offset), &(uint64_t){ offset + at },
		       sizeof(uint64_t));
}

void data_fill(char *block, off_t offset, enum author author)
{
	memcpy(block, noise, job.block);
	for (int64_t at = 0; at + STAMP_BYTES <= job.block; at += SECTOR)
		memcpy(block + at, &(struct stamp){ MAGIC, offset + at, author }, STAMP_BYTES);
}

int data_check(const char *path, const char *block, off_t offset, enum author author)
{
	int64_t at = 0;

	data_fill(expected, offset, author);
	if (!memcmp(block, expected, job.block))
		return 0;
	while (block[at] == expected[at])
		at++;
	return stop_because(
		"byte %lld of %s is not what was written (check the medium, and that nothing else writes there)",
		(long long)(offset + at), path);
}

bool data_is_ours(int fd)
{
	char start[sizeof(MAGIC)];

	return pread(fd, start, sizeof(start), 0) == sizeof(start) &&
	       !memcmp(start, MAGIC, sizeof(start));
}

off_t data_offset(int64_t index)
{
	return (order ? order[index] : index) * job.block;
}
