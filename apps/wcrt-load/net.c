/* Bulk TCP over loopback, a new connection for each burst. It loads the stack, not the hardware. */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files.h"
#include "load.h"
#include "net.h"
#include "stop.h"

#define PATIENCE_NS (600 * SECOND)

static char block[16 << 10];

static void send_blocks(const struct address *address, int64_t blocks)
{
	int fd = tcp_connect(address, PATIENCE_NS);

	while (fd >= 0 && blocks--)
		write_all(fd, block, sizeof(block));
}

static int receive_all(int listener)
{
	int fd;

	poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, PATIENCE_NS / MS);
	fd = accept(listener, NULL, NULL);
	if (fd < 0)
		return stop_because("cannot connect over loopback: %m (bring the interface lo up)");
	while (read(fd, block, sizeof(block)) > 0)
		;
	return close(fd);
}

static int net_burst(struct worker *worker)
{
	static struct address address;
	static int listener = -1;
	int64_t blocks = random_between(&worker->random, 32, 256);
	pid_t child;

	if (listener < 0 &&
	    (address_parse("127.0.0.1:0", &address) || (listener = tcp_listen(&address)) < 0))
		return -1;
	child = fork_bound();
	if (!child) {
		send_blocks(&address, blocks);
		_exit(0);
	}
	if (child < 0 || receive_all(listener))
		return -1;
	waitpid(child, NULL, 0);
	return 0;
}

const struct load load_net = { .burst = net_burst };
