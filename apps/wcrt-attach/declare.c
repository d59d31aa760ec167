#include "declare.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "libraries.h"
#include "program.h"
#include "stop.h"
#include "table.h"
#include "uprobes.h"

static void describe(const struct target *target, const char *group, int number)
{
	const struct function *function = &target->function;
	struct json json = { .out = stdout };
	char event[96];

	fputs(number ? ", " : "", stdout);
	json_open(&json, NULL, '{');
	json_string(&json, "name", target->name);
	snprintf(event, sizeof(event), "%s:probe%d", group, 2 * number);
	json_string(&json, "entry", event);
	snprintf(event, sizeof(event), "%s:probe%d", group, 2 * number + 1);
	json_string(&json, "return", event);
	json_bool(&json, "added", true);
	json_bool(&json, "inlined",
		  binary_inliners(function->binary, function->name.signature).count ||
			  function_is_split(function));
	json_close(&json, '}');
}

/* The cures for --function name options that a script's --probe does not have. */
static int refuse(void)
{
	const char *reason = stop_reason(), *cure = strrchr(reason, '(');

	if (!cure || !strstr(cure, "--"))
		return stop_report();
	warnx("%.*s(check the name, or choose another function)", (int)(cure - reason), reason);
	return EXIT_TROUBLE;
}

int declare_probes(char **words)
{
	const struct binary *binaries;

	program =
		(struct program){ .pid = atoi(words[1]), .command = *words[1] ? NULL : words + 2 };
	program_invocation_short_name = "--probe";
	for (char **name = words + 3; *name && target_count < MAX_TASKS; name++)
		targets[target_count++].name = *name;
	if (!(binaries = libraries_find(NULL)) || targets_find(binaries, true))
		return refuse();
	must(!*words[0] || !uprobes_declare(targets, target_count, words[0]));
	for (int i = 0; *words[0] && i < target_count; i++)
		describe(&targets[i], words[0], i);
	return 0;
}
