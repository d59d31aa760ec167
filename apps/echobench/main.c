/* Measures a TCP echo server: its throughput, and every round trip. */
#include <sys/resource.h>

#include "app.h"
#include "client.h"
#include "echo.h"
#include "units.h"

#define MOST_ROWS_WAITING (1 << 18)

static struct client_config config = { .connections = 16, .payload = 64, .timeout_ns = 5 * SECOND };
static const char *server, *server_cpus;
static int backend = -1;

static const char *const backend_names[] = { "epoll", "uring", NULL };
static echo_backend *const backends[] = { echo_epoll, echo_uring };

static const struct option_spec options[] = {
	ENGINE("backend", &backend, backend_names, "of its own server; unset, epoll"),
	COUNT("connections", &config.connections, 1, 16384, "each has one message under way"),
	SIZE("payload", &config.payload, 1, 16 << 20, "bytes in a message"),
	COUNT("round-trips", &config.round_trips, 1, INT64_C(1) << 40, "in all; unset, 100000"),
	DURATION("duration", &config.duration_ns, MS, 365 * DAY,
		 "how long, instead of --round-trips"),
	DURATION("timeout", &config.timeout_ns, MS, 3600 * SECOND,
		 "the run fails when an answer takes this long"),
	TEXT("server", &server, "HOST:PORT", "a TCP echo server; unset, its own, on loopback"),
	TEXT("server-cpu", &server_cpus, "LIST",
	     "where its own server runs; unset, on the other CPUs"),
	{ 0 },
};

static int settle_options(void)
{
	if (config.round_trips && config.duration_ns)
		return stop_because("--round-trips and --duration both set the length (give one)");
	if (server && (backend >= 0 || server_cpus))
		return stop_because(
			"--backend and --server-cpu are for echobench's own server (give netio-server its --backend and --cpu)");
	if (!config.duration_ns && !config.round_trips)
		config.round_trips = 100000;
	if (!server && backend < 0)
		backend = 0;
	return 0;
}

/* Both ends of every connection may be ours, and the usual soft limit is 1,024. */
static void allow_all_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int find_server(struct address *address)
{
	struct placement placement;

	if (server)
		return echo_enrol_remote(address);
	placement = app_helper(app.priority, server_cpus, cpus_except(&app.task.cpus));
	return echo_start_with(backends[backend], address, &placement);
}

static struct stream *open_table(void)
{
	struct table_spec spec = {
		.name = "round_trips",
		.measures = "round-trip time",
		.expected_rows = config.round_trips,
		.columns = { { "status", COLUMN_STATUS, NULL },
			     { "connection", COLUMN_COUNTER, NULL } },
	};

	return recorder_stream(recorder_table(&spec),
			       min64(config.round_trips ?: INT64_MAX, MOST_ROWS_WAITING));
}

static int64_t server_cpu_ns(void)
{
	int64_t client_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	return recorder_workload_cpu_ns() - client_ns;
}

/* The client can be the bottleneck. The server's CPU time tells the back ends apart even then. */
static void measure(struct stream *stream)
{
	int64_t cpu_ns = server_cpu_ns(), start_ns = now_ns();
	int64_t done = client_run(stream);
	double rate = (double)done * SECOND / (now_ns() - start_ns);

	cpu_ns = max64(server_cpu_ns() - cpu_ns, 0);
	if (!done)
		return;
	recorder_fact("round_trips_per_s", "%.1f", rate);
	recorder_fact("bytes_per_s", "%.0f", rate * config.payload);
	printf("%.0f round trips a second, %s/s each way.\n", rate,
	       format_size(rate * config.payload).text);
	if (server)
		return;
	recorder_fact("server_cpu_ns_per_round_trip", "%.1f", (double)cpu_ns / done);
	printf("Each took %s of the server's CPU time.\n", format_duration(cpu_ns / done).text);
}

static void *echobench_thread(void *address)
{
	struct stream *stream = open_table();

	must(stream && !client_open(&config, address));
	app_start(NULL);
	measure(stream);
	client_close();
	return NULL;
}

int main(int argc, char **argv)
{
	struct address address;
	pthread_t thread;

	app.policy = POLICY_BY_PRIORITY; /* with many connections it never sleeps */
	options_add(options);
	app_parse(argc, argv, "echobench", "Times round trips to a TCP echo server.");
	must(!settle_options() && !address_parse(server ?: "127.0.0.1:0", &address));
	app_prepare();
	allow_all_descriptors();
	must(!find_server(&address));
	must(!rt_spawn(&thread, "echo_client", "task", &app.task, echobench_thread, &address));
	pthread_join(thread, NULL);
	return app_finish();
}
