/* Sets of CPUs, and the kernel's list notation for them. Declared in rt.h. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "rt.h"
#include "stop.h"

static cpu_set_t allowed;

__attribute__((constructor)) static void remember_allowed(void)
{
	sched_getaffinity(0, sizeof(allowed), &allowed);
}

cpu_set_t cpus_allowed(void)
{
	return allowed;
}

cpu_set_t cpus_except(const cpu_set_t *taken)
{
	cpu_set_t others;

	CPU_XOR(&others, &allowed, taken);
	CPU_AND(&others, &others, &allowed);
	return CPU_COUNT(&others) ? others : allowed;
}

static bool parse_cpu(const char **text, unsigned long *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 10);
	*text = end;
	return *cpu < CPU_SETSIZE;
}

static bool parse_range(const char **text, cpu_set_t *cpus)
{
	unsigned long first, last;

	if (!parse_cpu(text, &first))
		return false;
	last = first;
	if (**text == '-' && (++*text, !parse_cpu(text, &last)))
		return false;
	for (unsigned long cpu = first; cpu <= last; cpu++)
		CPU_SET(cpu, cpus);
	return first <= last;
}

int cpus_parse(const char *list, cpu_set_t *cpus)
{
	const char *text = list;

	if (!strcmp(list, "all")) {
		*cpus = allowed;
		return 0;
	}
	CPU_ZERO(cpus);
	while (parse_range(&text, cpus)) {
		if (!*text)
			return 0;
		if (*text++ != ',')
			break;
	}
	return stop_because("'%s' is not a list of CPUs (write 3, 0-2,5 or all)", list);
}

struct cpu_list cpus_format(const cpu_set_t *cpus)
{
	struct cpu_list list = { "" };
	size_t length = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE && length < sizeof(list.text) - 16; cpu++) {
		int first = cpu;

		if (!CPU_ISSET(cpu, cpus))
			continue;
		while (CPU_ISSET(cpu + 1, cpus))
			cpu++;
		length += sprintf(list.text + length, "%s%d", length ? "," : "", first);
		if (cpu > first)
			length += sprintf(list.text + length, "-%d", cpu);
	}
	return list;
}
