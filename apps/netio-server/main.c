/* netio's server on its own, for another machine. */
#include "echo.h"
#include "options.h"
#include "stop.h"

static const char *listen_on = "127.0.0.1:7007", *cpus = "all";
static int64_t priority = 79;
static int policy, backend;

static const char *const policies[] = { "fifo", "rr", "other", NULL };
static const char *const backend_names[] = { "epoll", "uring", NULL };
static echo_backend *const backends[] = { echo_epoll, echo_uring };

static const struct option_spec options[] = {
	TEXT("listen", &listen_on, "HOST:PORT", "0.0.0.0:7007 serves other machines"),
	CHOICE("backend", &backend, backend_names, "how it waits for its sockets"),
	CHOICE("policy", &policy, policies, "scheduling policy"),
	COUNT("priority", &priority, 1, 99, "real-time priority"),
	TEXT("cpu", &cpus, "LIST", "where it runs"),
	{ 0 },
};

int main(int argc, char **argv)
{
	struct placement placement;
	struct address address;

	options_add(options);
	options_parse(argc, argv, "A TCP echo server for netio and echobench.");
	placement.policy = (int[]){ SCHED_FIFO, SCHED_RR, SCHED_OTHER }[policy];
	placement.priority = placement.policy == SCHED_OTHER ? 0 : priority;
	must(!cpus_parse(cpus, &placement.cpus) && !address_parse(listen_on, &address));
	must(!rt_try(&placement) && (!placement.priority || !rt_lock_memory()));
	stop_on_signals();
	must(!echo_start_with(backends[backend], &address, &placement));
	printf("Listening on %s\n", address_format(&address).text);
	fflush(stdout);
	echo_answer_questions(&address, &placement);
	return stop_report();
}
