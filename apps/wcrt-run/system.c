#include "system.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/klog.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "notes.h"
#include "process.h"
#include "request.h"
#include "settings.h"

enum { KLOG_READ_ALL = 3, KLOG_SIZE = 10 };

#define TEMPERATURES "/sys/class/thermal/thermal_zone*/temp"
#define VOLTAGE_ALARMS "/sys/class/hwmon/hwmon*/in0_lcrit_alarm"

void for_each_real_time_thread(void (*visit)(void *, pid_t, const struct placement *, const char *),
			       void *context)
{
	glob_t names;

	if (glob("/proc/[0-9]*/task/[0-9]*/comm", GLOB_NOSORT, NULL, &names))
		return;
	for (size_t i = 0; i < names.gl_pathc; i++) {
		pid_t tid = atoi(strstr(names.gl_pathv[i], "task/") + strlen("task/"));
		struct placement granted = rt_granted(tid);
		char name[64];

		if ((granted.priority || granted.policy == SCHED_DEADLINE) &&
		    read_text(names.gl_pathv[i], name, sizeof(name)))
			visit(context, tid, &granted, strtok(name, "\n") ?: "");
	}
	globfree(&names);
}

static void print_thread(void *fd, pid_t tid, const struct placement *granted, const char *name)
{
	dprintf(*(int *)fd, "%d %s %d %s %s\n", tid, rt_policy_name(granted->policy),
		granted->priority, cpus_format(&granted->cpus).text, name);
}

static void print_tasks(int fd)
{
	for_each_real_time_thread(print_thread, &fd);
}

static bool print_file(int fd, const char *path)
{
	int in = open(path, O_RDONLY | O_CLOEXEC);
	char block[1 << 14];
	ssize_t length;

	while ((length = read(in, block, sizeof(block))) > 0)
		write_all(fd, block, length);
	return in >= 0 && !close(in);
}

static void print_output(int fd, char *const *command)
{
	int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);

	process_run(command, -1, fd, quiet);
	close(quiet);
}

static void print_kernel_name(int fd)
{
	print_output(fd, (char *[]){ "wcrt-kernel", "current", NULL });
}

static void print_config(int fd)
{
	struct utsname host;
	char path[128];

	if (print_file(fd, "/proc/config.gz") || print_file(fd, "/boot/config.gz"))
		return;
	uname(&host);
	sprintf(path, "/lib/modules/%s/config", host.release);
	if (access(path, R_OK))
		sprintf(path, "/boot/config-%s", host.release);
	print_output(fd, (char *[]){ "gzip", "-c", path, NULL });
}

static void print_sensors(int fd)
{
	glob_t found = { 0 };
	char value[64];

	glob(path_in(cpufreq_folder(), "policy*/scaling_{governor,cur_freq}").text, GLOB_BRACE,
	     NULL, &found);
	glob("{" TEMPERATURES "," VOLTAGE_ALARMS "}", GLOB_BRACE | GLOB_APPEND, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (read_text(found.gl_pathv[i], value, sizeof(value)))
			dprintf(fd, "%s:%s\n", found.gl_pathv[i], value);
	globfree(&found);
}

static void print_voltage_log(int fd)
{
	bool is_a_pi = !access("/sys/devices/platform/soc/soc:firmware", F_OK);
	int size = is_a_pi ? 2 * klogctl(KLOG_SIZE, NULL, 0) : 0; /* each line gains a time */
	char *log = size > 0 ? calloc(size + 1, 1) : NULL, *rest = log, *line;

	if (log && klogctl(KLOG_READ_ALL, log, size) > 0)
		while ((line = strsep(&rest, "\n")))
			if (strcasestr(line, "voltage"))
				dprintf(fd, "%s\n", strchrnul(line, '['));
	free(log);
}

static const struct fact {
	const char *name, *path;
	void (*print)(int fd);
	bool only_before;
} facts[] = {
	{ "config.gz", .print = print_config, .only_before = true },
	{ "cmdline", "/proc/cmdline", .only_before = true },
	{ "cpuinfo", "/proc/cpuinfo", .only_before = true },
	{ "mounts", "/proc/mounts", .only_before = true },
	{ "kernel", .print = print_kernel_name },
	{ "preempt", .path = "/sys/kernel/debug/sched/preempt" },
	{ "interrupts", .path = "/proc/interrupts" },
	{ "netdev", .path = "/proc/net/dev" },
	{ "tasks", .print = print_tasks },
	{ "sensors", .print = print_sensors },
	{ "voltage-log", .print = print_voltage_log },
};

static void keep(const char *folder, const struct fact *fact)
{
	struct path path = path_in(folder, fact->name);
	int fd = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	if (fd < 0)
		return;
	if (fact->print)
		fact->print(fd);
	else
		print_file(fd, fact->path);
	if (lseek(fd, 0, SEEK_END) <= 0)
		unlink(path.text);
	close(fd);
}

void system_collect(const char *when)
{
	struct path system = path_in(request.out, "system"), folder = path_in(system.text, when);
	bool is_before = !strcmp(when, "before");

	mkdir(system.text, 0777);
	mkdir(folder.text, 0777);
	for (const struct fact *fact = facts; fact < facts + ARRAY_SIZE(facts); fact++)
		if (is_before || !fact->only_before)
			keep(folder.text, fact);
	if (!is_before)
		keep(system.text,
		     &(struct fact){ "watch.csv", .path = work_path("watch.csv").text });
}

/* The firmware slows the cores behind cpufreq's back. Only the vendor's kernel lets us ask it. */
static bool read_throttling(char *text)
{
	enum { GET_THROTTLED = 0x30046, VALUE = 5 };
	const uint32_t answered = 1u << 31;
	uint32_t message[] = { 7 * sizeof(uint32_t), 0, GET_THROTTLED, sizeof(uint32_t), 0, 0, 0 };
	int fd = open("/dev/vcio", O_RDONLY | O_CLOEXEC);
	bool is_read = fd >= 0 && !ioctl(fd, _IOWR(100, 0, char *), message) &&
		       message[1] == answered && message[VALUE - 1] & answered;

	if (is_read)
		sprintf(text, "%" PRIu32, message[VALUE]);
	close(fd);
	return is_read;
}

void system_log_sensors(void)
{
	static const char *const patterns[] = {
		"/sys/class/thermal/thermal_zone0/temp",
		"/sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_cur_freq",
		VOLTAGE_ALARMS,
	};
	static glob_t found[ARRAY_SIZE(patterns)];
	static int count = -1;
	static bool has_mailbox;
	char values[ARRAY_SIZE(patterns)][32] = { 0 }, throttled[16] = "";

	if (count < 0) {
		count = has_mailbox = read_throttling(throttled);
		for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
			count += !glob(patterns[i], 0, NULL, &found[i]);
		if (count)
			note("watch.csv",
			     "uptime_s,temperature_mc,clock_khz,undervoltage,throttled");
	}
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (found[i].gl_pathc)
			read_text(found[i].gl_pathv[found[i].gl_pathc - 1], values[i],
				  sizeof(*values));
	if (has_mailbox)
		read_throttling(throttled);
	if (count)
		note("watch.csv", "%" PRId64 ",%s,%s,%s,%s", now_ns() / SECOND, values[0],
		     values[1], values[2], throttled);
}
