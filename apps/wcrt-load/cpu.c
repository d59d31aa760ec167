/* What a busy build does to a kernel: processes are born, fault memory in, talk, compute and exit.
 */
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "load.h"
#include "stop.h"

#define MESSAGE_BYTES 4096

static void touch_memory(size_t bytes)
{
	volatile char *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; memory != MAP_FAILED && i < bytes; i += 4096)
		memory[i] = 1;
}

static void compute_and_send(int fd, uint64_t random)
{
	uint64_t message[MESSAGE_BYTES / sizeof(uint64_t)];

	touch_memory(random_between(&random, 64 << 10, 2 << 20));
	for (int64_t left = random_between(&random, 50, 200); left; left--) {
		for (size_t i = 0; i < ARRAY_SIZE(message); i++)
			message[i] = next_random(&random);
		write_all(fd, message, sizeof(message));
	}
}

static int cpu_burst(struct worker *worker)
{
	static char sink[1 << 16];
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
		return stop_because("cannot make a socket pair: %m (raise ulimit -n)");
	for (int64_t children = random_between(&worker->random, 8, 24); children; children--) {
		uint64_t own_random = next_random(&worker->random);
		pid_t child = fork_bound();

		if (child < 0)
			return -1;
		if (!child) {
			compute_and_send(pair[1], own_random);
			_exit(0);
		}
	}
	close(pair[1]);
	while (read(pair[0], sink, sizeof(sink)) > 0)
		;
	close(pair[0]);
	while (wait(NULL) > 0)
		;
	return 0;
}

const struct load load_cpu = { .burst = cpu_burst };
