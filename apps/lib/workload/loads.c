#include "loads.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"
#include "rt.h"
#include "stop.h"
#include "units.h"

#define STRESSOR "stress-ng."
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

const char *const load_kinds[] = { "cpu",    "disk", "net",   "cache", "bandwidth",
				   "memory", "fork", "timer", NULL };

bool load_has_stress_ng(void)
{
	int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int status = process_run((char *[]){ "stress-ng", "--version", NULL }, -1, quiet, quiet);

	close(quiet);
	return !status;
}

static int find_stressor(struct load_part *part)
{
	const char *stressor = part->name + strlen(STRESSOR);
	char *command;

	if (!*stressor || stressor[strspn(stressor, NAME_LETTERS)])
		return stop_because("'%s' names no stressor (stress-ng --stressors lists them)",
				    part->name);
	if (!load_has_stress_ng())
		return stop_because("the load %s needs stress-ng (install that package)",
				    part->name);
	if (asprintf(&command,
		     "exec stress-ng --quiet --%s 1 --timeout 0 --temp-path \"$WCRT_LOAD_DIR\"",
		     stressor) < 0)
		return stop_because("no memory is left (free some)");
	part->command = command;
	return 0;
}

static int find_kind(struct load_part *part, const struct words *commands)
{
	size_t length = strlen(part->name);

	for (part->kind = 0; load_kinds[part->kind]; part->kind++)
		if (!strcmp(part->name, load_kinds[part->kind]))
			return 0;
	if (!strncmp(part->name, STRESSOR, strlen(STRESSOR)))
		return find_stressor(part);
	for (int i = 0; i < commands->count; i++)
		if (!strncmp(commands->items[i], part->name, length) &&
		    commands->items[i][length] == '=')
			part->command = commands->items[i] + length + 1;
	if (length && part->command && *part->command)
		return 0;
	return stop_because(
		"--load cannot have '%s': give none, mixed, cpu, disk, net, cache, bandwidth, memory, fork, timer, stress-ng.STRESSOR or the name of a --load-command",
		part->name);
}

static int add_part(struct load_plan *plan, char *text, const struct words *commands)
{
	struct load_part *part = plan->parts + plan->count;
	char *copies = strsep(&text, "@");
	int64_t count;

	if (plan->count++ == MOST_LOAD_PARTS)
		return stop_because("a load has at most %d parts (give fewer)", MOST_LOAD_PARTS);
	*part = (struct load_part){ .name = strsep(&copies, ":"), .cpus = cpus_allowed() };
	if (find_kind(part, commands) || (text && cpus_parse(text, &part->cpus)))
		return -1;
	count = part->kind == LOAD_CPU || part->kind == LOAD_CACHE || part->kind == LOAD_BANDWIDTH
			? min64(CPU_COUNT(&part->cpus), MOST_LOAD_COPIES)
			: 1;
	if (copies && !(parse_count(copies, &count) && count >= 1 && count <= MOST_LOAD_COPIES))
		return stop_because("the load %s cannot have '%s' copies: give 1 to %d", part->name,
				    copies, MOST_LOAD_COPIES);
	part->copies = count;
	return 0;
}

static int add_parts(struct load_plan *plan, const char *text, const struct words *commands)
{
	for (char *rest = strdup(text), *part; (part = strsep(&rest, "+"));)
		if (!strcmp(part, "mixed") ? add_parts(plan, "cpu+disk+net", commands)
					   : add_part(plan, part, commands))
			return -1;
	return 0;
}

int load_parse(struct load_plan *plan, const char *text, const struct words *commands)
{
	plan->count = 0;
	return strcmp(text, "none") ? add_parts(plan, text, commands) : 0;
}

bool load_includes(const struct load_plan *plan, enum load_kind kind)
{
	for (int i = 0; i < plan->count; i++)
		if (plan->parts[i].kind == kind)
			return true;
	return false;
}
