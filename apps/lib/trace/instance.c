#include "instance.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"
#include "tracefs.h"

#define FIRST_PID_NAMESPACE 0xEFFFFFFC /* the kernel's PROC_PID_INIT_INO */

static int set(const struct instance *instance, const char *file, const char *value)
{
	if (tracefs_tell(value, "instances/%s/%s", instance->name, file))
		return 0;
	return stop_because("the kernel's tracer refuses '%s' in %s: %m (%s)", value, file,
			    instance->way_out);
}

static int set_of_event(const struct instance *instance, const char *event, const char *file,
			const char *value)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "events/%s/%s", tracefs_event_folder(event), file);
	return set(instance, path, value);
}

int instance_make(struct instance *instance, int64_t kb_per_cpu)
{
	static const char *const options[] = { "overwrite", "event-fork", "nostacktrace",
					       "nouserstacktrace" };
	char size[24];

	if (!tracefs_make_instance(instance->name))
		return stop_because("cannot make a trace buffer: %m (%s)", instance->way_out);
	instance_switch(instance, false);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (set(instance, "trace_options", options[i]))
			return -1;
	/* The kernel's list of names costs a third of each switch's event, but others may need it.
	 */
	if (!tracefs_is_in_use() && set(instance, "trace_options", "norecord-cmd"))
		return -1;
	sprintf(size, "%" PRId64, kb_per_cpu);
	if (!tracefs_tell(size, "instances/%s/buffer_size_kb", instance->name))
		return stop_because("no memory for the trace: %m (lower %s)",
				    instance->size_setting);
	return set(instance, "trace_clock", "mono");
}

void instance_switch(const struct instance *instance, bool on)
{
	tracefs_tell(on ? "1" : "0", "instances/%s/tracing_on", instance->name);
}

int instance_record(struct instance *instance, const char *event)
{
	for (int i = 0; i < instance->event_count; i++)
		if (!strcmp(instance->events[i], event))
			return 0;
	if (!tracefs_has("events/%s/id", tracefs_event_folder(event)))
		return 0;
	if (instance->event_count == MOST_EVENTS)
		return stop_because("more than %d events (ask for fewer)", MOST_EVENTS);
	instance->events[instance->event_count++] = event;
	return set_of_event(instance, event, "enable", "1");
}

int instance_filter(const struct instance *instance, const char *event, const char *filter)
{
	return set_of_event(instance, event, "filter", filter);
}

int instance_record_chains(const struct instance *instance, const char *event, const char *filter)
{
	char trigger[256];

	if (!tracefs_has("events/%s/id", tracefs_event_folder(event)))
		return 0;
	snprintf(trigger, sizeof(trigger), filter ? "stacktrace if %s" : "stacktrace", filter);
	return set_of_event(instance, event, "trigger", trigger);
}

int instance_confine(const struct instance *instance, const pid_t *kernel_tids, int count)
{
	int fd = tracefs_open(O_WRONLY | O_TRUNC, "instances/%s/set_event_pid", instance->name);
	FILE *list = fdopen(fd, "w");
	int listed = 0;

	/* Each write replaces the kernel's list and waits for its readers, so it takes many. */
	for (int i = 0; list && i < count; i++) {
		if (kernel_tids[i])
			fprintf(list, "%d ", kernel_tids[i]);
		if (kernel_tids[i] && ++listed % 256 == 0)
			fflush(list);
	}
	/* An empty list would mean everyone. */
	if (list && !fclose(list) && listed)
		return 0;
	return stop_because("cannot confine the trace to the workload (pass --scope system)");
}

bool in_pid_namespace(void)
{
	struct stat space;

	return !stat("/proc/self/ns/pid", &space) && space.st_ino != FIRST_PID_NAMESPACE;
}

/* No file tells it. But setting a thread's OOM score, even to what it was, makes an event. */
pid_t instance_kernel_tid(const struct instance *instance, pid_t pid, pid_t tid)
{
	static const char event[] = "oom:oom_score_adj_update";
	char path[64], text[512] = "";
	const char *field;
	int fd;

	if (!in_pid_namespace())
		return tid;
	snprintf(path, sizeof(path), "/proc/%d/task/%d/oom_score_adj", pid, tid);
	if (!read_text(path, text, sizeof(text)) || set_of_event(instance, event, "enable", "1"))
		return 0;
	fd = open(path, O_WRONLY | O_CLOEXEC);
	instance_switch(instance, true);
	write_all(fd, text, strlen(text));
	instance_switch(instance, false);
	close(fd);
	set_of_event(instance, event, "enable", "0");
	fd = tracefs_open(O_RDONLY | O_NONBLOCK, "instances/%s/trace_pipe", instance->name);
	text[max64(read(fd, text, sizeof(text) - 1), 0)] = '\0';
	close(fd);
	field = strstr(text, ": pid=");
	return field ? atoi(field + strlen(": pid=")) : 0;
}

static int64_t counted(const struct instance *instance, int cpu, const char *key)
{
	char *stats = tracefs_read("instances/%s/per_cpu/cpu%d/stats", instance->name, cpu);
	const char *line = stats ? strstr(stats, key) : NULL;
	int64_t count = line ? atoll(line + strlen(key)) : 0;

	free(stats);
	return count;
}

int64_t instance_dropped(const struct instance *instance, int cpu)
{
	return counted(instance, cpu, "commit overrun:") +
	       counted(instance, cpu, "dropped events:");
}

int64_t instance_overwritten(const struct instance *instance, int cpu)
{
	return counted(instance, cpu, "\noverrun:");
}
