#include "tracer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "events.h"
#include "flight.h"
#include "helper.h"
#include "notes.h"
#include "perf.h"
#include "process.h"
#include "record.h"
#include "request.h"
#include "signals.h"
#include "stop.h"
#include "tracefs.h"
#include "units.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-:"
#define RELEASE_NS (30 * SECOND) /* a killed perf takes a while to let go of its probes */

static struct helper flight = { .name = "the flight recorder" };
static const char *events[MOST_EVENTS], *missing[MOST_EVENTS];
static struct flight_plan plan = { .events = events };

static const char *config_option_for(const char *event)
{
	static const char *const options[][2] = {
		{ "jbd2:", "CONFIG_EXT4_FS" },
		{ "mmc:", "CONFIG_MMC" },
		{ "syscalls:", "CONFIG_FTRACE_SYSCALLS" },
		{ "io_uring:", "CONFIG_IO_URING" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (!strncmp(event, options[i][0], strlen(options[i][0])))
			return options[i][1];
	return "CONFIG_FTRACE";
}

static bool kernel_has(const char *event)
{
	return !event[strspn(event, NAME_LETTERS)] &&
	       tracefs_has("events/%s/enable", tracefs_event_folder(event));
}

static void append(const char *list[MOST_EVENTS], const char *event)
{
	for (int i = 0; i < MOST_EVENTS - 1; i++)
		if (!strcmp(list[i] = list[i] ?: event, event))
			return;
}

static void check_event(const char *event)
{
	if (kernel_has(event) || !strchr(event, ':'))
		return;
	append(missing, event);
	printf("Going on without %s, which this kernel lacks (%s).\n", event,
	       config_option_for(event));
}

static int check_events(void)
{
	for (int i = 0; i < request.events.count; i++) {
		if (!kernel_has(request.events.items[i]))
			return stop_because(
				"this kernel has no event '%s' (/sys/kernel/tracing/available_events lists them, as SYSTEM:NAME)",
				request.events.items[i]);
		append(events, request.events.items[i]);
	}
	for (char *list = strdup(request.recorded), *event; (event = strtok(list, " "));
	     list = NULL) {
		append(events, event);
		check_event(event);
	}
	for (char *list = strdup(request.counted), *event; (event = strtok(list, " ")); list = NULL)
		check_event(event);
	for (const char *const *event = basic_events; *event; event++)
		check_event(*event);
	return 0;
}

static int check_machine(void)
{
	const char *size = getenv("WCRT_TRACE_BUFFER_KB");

	if (size && !(parse_count(size, &plan.buffer_kb) && plan.buffer_kb >= 256 &&
		      plan.buffer_kb <= 1000000))
		return stop_because(
			"WCRT_TRACE_BUFFER_KB cannot be '%s': give a whole number, from 256 to 1000000",
			size);
	if (geteuid())
		return stop_because("only root can trace (use sudo, or pass --probes none)");
	if (!tracefs_find())
		return stop_because(
			"this kernel has no tracefs (it needs CONFIG_FTRACE; or pass --probes none)");
	if (request.probed.count && !tracefs_has("uprobe_events"))
		return stop_because(
			"this kernel cannot probe functions (it needs CONFIG_UPROBE_EVENTS; or leave out --probe)");
	if (request.probes == PROBES_FUNCTIONS && !tracefs_has("uprobe_events"))
		return stop_because(
			"this kernel cannot probe functions (it needs CONFIG_UPROBE_EVENTS; or pass --probes events)");
	return check_events();
}

int tracer_check(void)
{
	if (request.probes == PROBES_NONE)
		return 0;
	return check_machine() ? stop_report() : perf_check();
}

/* It ignores the signal that tells of our death, and so lives to remove its buffers. */
static int fly(void)
{
	int64_t cost_ns;
	const char *verb;

	prctl(PR_SET_NAME, "wcrt-trace");
	for (const int *n = (int[]){ SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ, 0 }; *n; n++)
		signal(*n, SIG_IGN);
	if (!flight_start(&plan, &cost_ns) && !note("event_cost_ns", "%" PRId64, cost_ns)) {
		dprintf(flight.channel, "ready\n");
		flight_watch(flight.channel);
		flight_stop();
		for (; (verb = read_line(flight.channel, false));
		     dprintf(flight.channel, "ready\n")) {
			if (strcmp(verb, "save"))
				continue;
			printf("Kernel events cost %" PRId64
			       "ns here for each wake-up and switch. That cost is in this run's times.\n",
			       cost_ns);
			if (flight_save(path_in(request.out, "trace").text))
				printf("Warning: the kernel trace is left out: %s.\n",
				       stop_reason());
			stop_forget();
		}
	}
	flight_close();
	return stop_report();
}

int tracer_start(pid_t workload)
{
	struct path stalls = work_path("stalls"), cache = state_path(".");
	char name[32];

	/* A workload that traces by itself names its probes' group and its instances after itself.
	 */
	sprintf(name, "wcrt_%d", getpid());
	if (note("traced", "%s\nwcrt_%d\nwcrt_%d_all", name, workload, workload))
		return -1;
	if (request.probes == PROBES_NONE)
		return 0;
	plan.name = name;
	plan.stalls = request.trace == TRACE_ALL ? NULL : stalls.text;
	plan.cache = cache.text;
	if (request.scope == SCOPE_PROCESS)
		plan.pid = request.pid ? atoi(request.pid) : workload;
	return perf_start(workload) ?: helper_start(&flight, fly);
}

void tracer_stop(void)
{
	helper_stop(&flight);
	perf_stop();
}

/* A script's summary reads both traces, and comes last. */
void tracer_end(bool save)
{
	helper_end(&flight, save);
	perf_end(save);
}

void tracer_clear(void)
{
	int64_t until_ns = now_ns() + RELEASE_NS;

	for (char *names = noted("traced"), *name; names && (name = strsep(&names, "\n"));) {
		while (!tracefs_remove(name) && now_ns() < until_ns)
			usleep(100 * MS / US);
		if (!tracefs_remove(name))
			printf("Warning: %s is in use, and stays in /sys/kernel/tracing.\n", name);
	}
}

static void describe_list(struct json *json, const char *key, const char *const *items, int most)
{
	json_open(json, key, '[');
	for (int i = 0; i < most && items[i]; i++)
		json_string(json, NULL, items[i]);
	json_close(json, ']');
}

void tracer_describe(struct json *json)
{
	int64_t own_cost_ns = record_number("run.json", "probe_cost_ns");

	describe_list(json, "events", request.events.items, request.events.count);
	describe_list(json, "missing_events", missing, MOST_EVENTS);
	json_raw(json, "functions", noted("probed") ?: "[]");
	if (own_cost_ns >= 0)
		json_int(json, "probe_cost_ns", own_cost_ns);
	else
		json_raw(json, "probe_cost_ns", noted("probe_cost_ns") ?: "null");
	json_raw(json, "event_cost_ns", noted("event_cost_ns") ?: "null");
}
