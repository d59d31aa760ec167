/* A periodic task that talks TCP, encrypts what it hears and writes it to a file. */
#include <inttypes.h>

#include "app.h"
#include "cipher.h"
#include "echo.h"
#include "link.h"
#include "periodic.h"
#include "sink.h"
#include "writer.h"

enum write_mode { WRITE_INLINE, WRITE_OPEN, WRITE_BUFFERED };

#define MOST_CYCLES 10000000000LL

static struct periodic periodic = { .period_ns = 100 * MS };
static int64_t duration_ns, payload = 64, timeout_ns = SECOND, server_priority = -1;
static const char *server, *server_cpus;
static int write_mode;

static unsigned char *request, *reply;
static char *record;

static const char *const write_modes[] = { "inline", "open", "buffered", NULL };
static const char *const overruns[] = { "catch-up", "skip", NULL };

static const struct option_spec options[] = {
	COUNT("cycles", &periodic.cycles, 1, MOST_CYCLES, "how many; unset, 10000"),
	DURATION("duration", &duration_ns, 1, 365 * DAY, "how long, instead of --cycles"),
	DURATION("period", &periodic.period_ns, 10 * US, DAY, "time between releases"),
	DURATION("deadline", &periodic.deadline_ns, 1, DAY,
		 "a longer response is a miss; unset, the period"),
	CHOICE("overrun", &periodic.overrun, overruns,
	       "what becomes of a release that passes during a cycle"),
	SIZE("payload", &payload, 1, ECHO_BUFFER_BYTES, "bytes sent and received in a cycle"),
	TEXT("server", &server, "HOST:PORT", "a TCP echo server; unset, netio's own, on loopback"),
	COUNT("server-priority", &server_priority, 0, 99,
	      "of its own server, 0 for normal; unset, just under the task's"),
	TEXT("server-cpu", &server_cpus, "LIST", "where its own server runs; unset, with the task"),
	DURATION("timeout", &timeout_ns, MS, 3600 * SECOND,
		 "a cycle fails when the server is silent this long"),
	CHOICE("write", &write_mode, write_modes,
	       "open the file in each cycle, keep it open, or use a writer thread"),
	REMEDY("writer-thread", "a writer thread", "write=buffered", ""),
	{ 0 },
};

static const struct column phases[] = {
	{ "send_ns", COLUMN_PHASE, "send" },
	{ "receive_ns", COLUMN_PHASE, "receive" },
	{ "encrypt_ns", COLUMN_PHASE, "encrypt" },
	{ "write_ns", COLUMN_PHASE, "write" },
	{ 0 },
};

static void make_request(uint64_t cycle_number)
{
	for (int64_t i = 0; i < payload; i += sizeof(uint64_t)) {
		uint64_t word = next_random(&cycle_number);

		memcpy(request + i, &word, min64(sizeof(word), payload - i));
	}
}

PROBE_POINT bool netio_task(struct cycle *cycle)
{
	struct batch batch = { .text = record, .records = 1 };
	bool ok;

	make_request(cycle->number);
	ok = link_send(request, payload, cycle->release_ns);
	cycle_mark(cycle);
	if (!ok)
		return false;

	ok = link_receive(reply, request, payload);
	cycle_mark(cycle);
	if (!ok)
		return false;

	batch.length = encrypt_now(cycle->number, reply, payload, record);
	batch.ready_ns = cycle_mark(cycle);
	if (!batch.length)
		return false;

	if (write_mode == WRITE_BUFFERED)
		writer_add(&batch);
	else
		ok = !sink_write(&batch);
	cycle_mark(cycle);
	return ok;
}

PROBE_POINT void *netio_thread(void *address)
{
	must(!link_open(address, timeout_ns));
	must(write_mode == WRITE_BUFFERED ? !writer_start() : !sink_open());
	app_start(sink_config.path);

	periodic_run(&periodic, netio_task);

	if (write_mode == WRITE_BUFFERED)
		writer_finish();
	else
		sink_close();
	link_close();
	return NULL;
}

static int settle_options(void)
{
	if (duration_ns && periodic.cycles)
		return stop_because("--cycles and --duration both set the length (give one)");
	if (server && (server_cpus || server_priority >= 0))
		return stop_because(
			"--server-priority and --server-cpu place netio's own server (give netio-server its --priority and --cpu)");
	if (!periodic.cycles)
		periodic.cycles = duration_ns ? (duration_ns - 1) / periodic.period_ns + 1 : 10000;
	if (periodic.cycles > min64(MOST_CYCLES, 3650 * DAY / periodic.period_ns))
		return stop_because("%" PRId64
				    " cycles are too many at this period (make the run shorter)",
				    periodic.cycles);
	if (!periodic.deadline_ns)
		periodic.deadline_ns = periodic.period_ns;
	if (!server && server_priority < 0)
		server_priority = app.priority - 1;
	sink_config.reopen = write_mode != WRITE_OPEN;
	sink_config.max_bytes = record_bytes(payload);
	sink_config.expected_writes = periodic.cycles;
	return 0;
}

static int find_server(struct address *address)
{
	struct placement placement;

	if (server)
		return echo_enrol_remote(address);
	placement = app_helper(server_priority, server_cpus, app.task.cpus);
	return echo_start(address, &placement);
}

int main(int argc, char **argv)
{
	struct address address;
	pthread_t thread;

	sink_config.path = "netio.out";
	app.period_ns = &periodic.period_ns;
	options_add(options);
	options_add(sink_options);
	app_parse(argc, argv, "netio", "A periodic task: send, receive, encrypt, write.");
	must(!settle_options() && !address_parse(server ?: "127.0.0.1:0", &address));
	must(!sink_check_file("^[0-9]+ [0-9a-f]{24} [0-9a-f]+ [0-9a-f]{32}$"));
	app_prepare();

	request = allocate(payload);
	reply = allocate(payload);
	record = allocate(record_bytes(payload));
	must(request && reply && record && !cipher_init(payload) &&
	     !periodic_init(&periodic, phases));
	must(!find_server(&address));
	must(!rt_spawn(&thread, "netio_thread", "task", &app.task, netio_thread, &address));
	pthread_join(thread, NULL);
	return app_finish();
}
