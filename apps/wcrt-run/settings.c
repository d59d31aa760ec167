#include "settings.h"

#include <fcntl.h>
#include <glob.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "notes.h"
#include "request.h"
#include "rt.h"
#include "stop.h"
#include "system.h"

#define IDLE_LIMIT "/dev/cpu_dma_latency"
#define NO_IDLE_LIMIT_US 2000000000

struct irq_wish {
	char name[64], cpus[128];
	int priority;
	int numbers[256], count;
};

static glob_t governors;
static int32_t idle_limit_us = NO_IDLE_LIMIT_US;

const char *cpufreq_folder(void)
{
	return getenv("WCRT_CPUFREQ") ?: "/sys/devices/system/cpu/cpufreq";
}

static bool lists_word(const char *list, const char *word)
{
	for (const char *at = list; (at = strstr(at, word)); at++)
		if ((at == list || at[-1] == ' ') && strchr(" ", at[strlen(word)]))
			return true;
	return false;
}

/* A governor that was asked for by name must apply, unless the clock has no governors at all. */
static int check_governor(void)
{
	const char *wanted = request.governor;
	char text[256], path[PATH_MAX];

	request.governor = "keep";
	if (wanted && !strcmp(wanted, "keep"))
		return 0;
	if (glob(path_in(cpufreq_folder(), "policy*/scaling_governor").text, 0, NULL, &governors)) {
		if (wanted)
			printf("This machine has no CPU governors: --governor %s has no effect.\n",
			       wanted);
		return 0;
	}
	if (access(*governors.gl_pathv, W_OK)) {
		if (wanted)
			return stop_because(
				"cannot set the CPU governor (run as root, or pass --governor keep)");
		read_text(*governors.gl_pathv, text, sizeof(text));
		printf("Only root can set the CPU governor: it stays %s.\n", text);
		return 0;
	}
	request.governor = wanted ?: "performance";
	snprintf(path, sizeof(path), "%.*s_available_governors",
		 (int)(strrchr(*governors.gl_pathv, '_') - *governors.gl_pathv),
		 *governors.gl_pathv);
	read_text(path, text, sizeof(text));
	return lists_word(text, request.governor)
		       ? 0
		       : stop_because("--governor cannot be '%s': give keep or one of %s",
				      request.governor, text);
}

static int read_wish(struct irq_wish *wish, const char *text)
{
	char *table = slurp("/proc/interrupts"), *rest = table, *line, colon;
	const char *cpus = strchr(text, ':');
	regex_t shape;
	bool fits;

	regcomp(&shape, "^[A-Za-z0-9_.+-]{1,63}:[0-9,-]{0,127}(:[1-9][0-9]?)?$", REG_EXTENDED);
	fits = !regexec(&shape, text, 0, NULL, 0);
	regfree(&shape);
	*wish = (struct irq_wish){ 0 };
	if (fits) {
		sscanf(text, "%63[^:]:%127[^:]", wish->name, wish->cpus);
		wish->priority = strchr(cpus + 1, ':') ? atoi(strrchr(text, ':') + 1) : 0;
	}
	while (fits && (line = strsep(&rest, "\n")) && wish->count < (int)ARRAY_SIZE(wish->numbers))
		wish->count += strstr(line, wish->name) &&
			       sscanf(line, "%d%c", &wish->numbers[wish->count], &colon) == 2;
	free(table);
	if (!fits)
		return stop_because(
			"--irq cannot be '%s': give NAME:CPUS[:PRIORITY], as in mmc0:0:90 or eth0::60",
			text);
	return wish->count ? 0
			   : stop_because("no interrupt is named %s (/proc/interrupts lists them)",
					  wish->name);
}

struct sysctl {
	char path[128];
	const char *value;
};

static int read_sysctl(struct sysctl *sysctl, const char *text)
{
	int length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_.");
	char earlier[256];

	snprintf(sysctl->path, sizeof(sysctl->path), "/proc/sys/%.*s", length, text);
	for (char *dot; (dot = strchr(sysctl->path, '.'));)
		*dot = '/';
	sysctl->value = text + length + 1;
	if (text[length] != '=' || !read_text(sysctl->path, earlier, sizeof(earlier)) ||
	    !*earlier || strpbrk(earlier, " \n"))
		return stop_because(
			"--sysctl cannot be '%s': give one that exists and has a value, as in vm.dirty_ratio=5",
			text);
	return access(sysctl->path, W_OK) ? stop_because("cannot set %s (run as root)", text) : 0;
}

int settings_check(void)
{
	struct irq_wish wish;
	struct sysctl sysctl;
	cpu_set_t cpus;

	if (request.workqueues && cpus_parse(request.workqueues, &cpus))
		return -1;
	for (int i = 0; i < request.sysctls.count; i++)
		if (read_sysctl(&sysctl, request.sysctls.items[i]))
			return -1;
	for (int i = 0; i < request.irqs.count; i++)
		if (read_wish(&wish, request.irqs.items[i]))
			return -1;
	if (request.idle_latency_ns >= 0 && access(IDLE_LIMIT, W_OK))
		return stop_because("cannot open " IDLE_LIMIT
				    ": %m (run as root, or leave out --idle-latency)");
	return check_governor();
}

static bool write_setting(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	bool written = dprintf(fd, "%s\n", value) > 0;

	close(fd);
	return written;
}

static bool remember(const char *path)
{
	char earlier[256];

	return read_text(path, earlier, sizeof(earlier)) &&
	       !note("settings", "%s %s", earlier, path);
}

static bool change(const char *path, const char *value)
{
	return remember(path) && write_setting(path, value);
}

/* Setting a limit in bytes zeroes the same limit as a ratio, and the other way round. */
static int apply_sysctl(const struct sysctl *sysctl)
{
	char twin[sizeof(sysctl->path)], *unit = strrchr(strcpy(twin, sysctl->path), '_'),
					 value[32];

	if (unit && (!strcmp(unit, "_bytes") || !strcmp(unit, "_ratio"))) {
		strcpy(unit, unit[1] == 'b' ? "_ratio" : "_bytes");
		if (read_text(twin, value, sizeof(value)) && strcmp(value, "0"))
			remember(twin);
	}
	return change(sysctl->path, sysctl->value)
		       ? 0
		       : stop_because("%s does not take '%s' (see the kernel's sysctl documents)",
				      sysctl->path, sysctl->value);
}

static int confine_workqueues(void)
{
	uint32_t mask = 0;
	cpu_set_t cpus;
	char text[16];

	cpus_parse(request.workqueues, &cpus);
	for (int cpu = 0; cpu < 32; cpu++)
		mask |= (uint32_t)!!CPU_ISSET(cpu, &cpus) << cpu;
	sprintf(text, "%x", mask);
	return change("/sys/devices/virtual/workqueue/cpumask", text)
		       ? 0
		       : stop_because(
				 "cannot keep the workqueues to CPU %s (it needs root, and CPUs below 32 that exist)",
				 request.workqueues);
}

struct irq_threads {
	char prefix[32];
	int priority, count;
};

static void set_irq_priority(void *context, pid_t tid, const struct placement *had,
			     const char *name)
{
	struct irq_threads *wanted = context;

	if (strncmp(name, wanted->prefix, strlen(wanted->prefix)))
		return;
	wanted->count++;
	if (!note("settings", "%d %d", had->priority, tid) &&
	    sched_setparam(tid, &(struct sched_param){ wanted->priority }))
		stop_because("cannot give %s priority %d: %m (run as root)", name,
			     wanted->priority);
}

static int apply_wish(const struct irq_wish *wish, int irq)
{
	struct irq_threads threads = { .priority = wish->priority };
	char path[64];

	sprintf(path, "/proc/irq/%d/smp_affinity_list", irq);
	if (*wish->cpus && !change(path, wish->cpus))
		return stop_because(
			"cannot move interrupt %d to CPU %s (it needs root and a CPU that exists; a Pi 3 cannot move any)",
			irq, wish->cpus);
	if (!wish->priority)
		return 0;
	sprintf(threads.prefix, "irq/%d-", irq);
	for_each_real_time_thread(set_irq_priority, &threads);
	if (!threads.count)
		stop_because(
			"interrupt %d has no thread to give a priority (boot PREEMPT_RT, or add threadirqs to the command line)",
			irq);
	return stopping() ? -1 : 0;
}

/* A request lasts as long as its descriptor. Reading gives the strictest of all programs'. */
static int limit_idle_states(void)
{
	int fd = open(IDLE_LIMIT, O_RDWR | O_CLOEXEC);
	int32_t wanted_us = request.idle_latency_ns / US;

	if (request.idle_latency_ns >= 0 && write(fd, &wanted_us, sizeof(wanted_us)) < 0)
		return cannot_write(IDLE_LIMIT);
	if (pread(fd, &idle_limit_us, sizeof(idle_limit_us), 0) < 0)
		idle_limit_us = NO_IDLE_LIMIT_US;
	return 0;
}

void settings_describe(struct json *json)
{
	json_string(json, "governor", request.governor);
	if (idle_limit_us < NO_IDLE_LIMIT_US)
		json_int(json, "idle_latency_ns", idle_limit_us * US);
}

int settings_apply(void)
{
	struct irq_wish wish;
	struct sysctl sysctl;

	if (limit_idle_states() || (request.workqueues && confine_workqueues()))
		return -1;
	for (int i = 0; i < request.sysctls.count; i++)
		if (read_sysctl(&sysctl, request.sysctls.items[i]) || apply_sysctl(&sysctl))
			return -1;
	for (size_t i = 0; strcmp(request.governor, "keep") && i < governors.gl_pathc; i++)
		if (!change(governors.gl_pathv[i], request.governor))
			return stop_because("cannot set the CPU governor (pass --governor keep)");
	for (int i = 0; i < request.irqs.count && !read_wish(&wish, request.irqs.items[i]); i++)
		for (int j = 0; j < wish.count; j++)
			if (apply_wish(&wish, wish.numbers[j]))
				return -1;
	return stopping() ? -1 : 0;
}

/* Lines of "VALUE PATH" and "PRIORITY TID". Last first, in case one was changed twice. */
void settings_restore(void)
{
	for (char *text = noted("settings"), *line = NULL; text && line != text;) {
		char *end = strrchr(text, '\n'), *place;

		place = line = end ? end + 1 : text;
		strsep(&place, " ");
		if (place && *place == '/')
			write_setting(place, line);
		else if (place)
			sched_setparam(atoi(place), &(struct sched_param){ atoi(line) });
		if (end)
			*end = '\0';
	}
}
