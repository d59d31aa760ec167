/* Every engine must finish a request that the kernel takes in pieces, or interrupts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine.h"
#include "stop.h"

#define BLOCK 5000
#define BLOCKS 23
#define MOST_AT_ONCE 777

static const struct engine_ops *real;
static char wanted[BLOCKS * BLOCK], got[BLOCKS * BLOCK];
static unsigned attempts;

/* Undoes all but the start of a transfer, as if the kernel had stopped there. */
static ssize_t cut_short(struct engine *engine, struct extent asked, ssize_t moved)
{
	static const char zeros[BLOCK];
	size_t kept = ++attempts % 5 ? min64(moved, MOST_AT_ONCE) : 0;

	assert_int_equal(moved, asked.length);
	if (engine->writing)
		assert_int_equal(pwrite(engine->fd, zeros, moved - kept, asked.offset + kept),
				 moved - kept);
	else
		memset(asked.data + kept, 0, moved - kept);
	return kept ? (ssize_t)kept : -EINTR;
}

static ssize_t short_transfer(struct engine *engine, char *data, size_t length, off_t offset)
{
	return cut_short(engine, (struct extent){ data, length, offset },
			 real->transfer(engine, data, length, offset));
}

static int short_exchange(struct engine *engine, unsigned least)
{
	int count = real->exchange(engine, least);

	for (int i = 0; i < count; i++) {
		struct request *request = engine->finished[i];

		request->result = cut_short(engine, request_rest(request), request->result);
	}
	return count;
}

static void move_all(struct engine *engine, char *memory)
{
	for (off_t offset = 0; offset < BLOCKS * BLOCK; offset += BLOCK) {
		struct request *request;

		while (!(request = engine_take(engine)))
			assert_true(engine_turn(engine, 2) >= 0);
		request->data = memory + offset;
		request->length = BLOCK;
		request->offset = offset;
		engine_queue(engine, request);
	}
	assert_int_equal(engine_drain(engine), 0);
}

static void run_in_pieces(int fd, bool writing, char *memory)
{
	struct engine_ops ops = *real;
	struct engine engine = { .ops = &ops,
				 .path = "the test file",
				 .fd = fd,
				 .writing = writing,
				 .depth = 4,
				 .file_bytes = sizeof(wanted) };

	if (ops.transfer)
		ops.transfer = short_transfer;
	else
		ops.exchange = short_exchange;
	attempts = 0;
	assert_int_equal(engine_open(&engine), 0);
	move_all(&engine, memory);
	engine_close(&engine);
	assert_true(attempts > BLOCKS * (BLOCK / MOST_AT_ONCE));
	assert_false(stopping());
}

static void short_transfers_are_finished(void **state)
{
	int fd = memfd_create("engine", 0);
	uint64_t seed = 1;

	real = *state;
	for (size_t i = 0; i < sizeof(wanted); i++)
		wanted[i] = next_random(&seed) | 1;
	assert_int_equal(ftruncate(fd, sizeof(wanted)), 0);

	run_in_pieces(fd, true, wanted);
	assert_int_equal(pread(fd, got, sizeof(got), 0), sizeof(got));
	assert_memory_equal(got, wanted, sizeof(got));

	memset(got, 0, sizeof(got));
	run_in_pieces(fd, false, got);
	assert_memory_equal(got, wanted, sizeof(got));
	close(fd);
}

#define FOR_ENGINE(ops) { #ops, short_transfers_are_finished, NULL, NULL, (void *)&ops }

int main(void)
{
	const struct CMUnitTest tests[] = {
		FOR_ENGINE(engine_sync),     FOR_ENGINE(engine_uring), FOR_ENGINE(engine_libaio),
		FOR_ENGINE(engine_posixaio), FOR_ENGINE(engine_mmap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
