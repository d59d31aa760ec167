#include "record.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "arguments.h"
#include "load.h"
#include "notes.h"
#include "request.h"
#include "settings.h"
#include "tracer.h"

static const char *const outcomes[] = { "running", "done", "interrupted", "failed" };

/* Another program's arguments follow its name after --, and may hold secrets. */
static void describe_command(struct json *json)
{
	static struct concealed digest;
	char **word = request.typed, **arguments = NULL;
	bool keep = false;

	json_open(json, "command", '[');
	json_string(json, NULL, request.script);
	for (; *word && (keep || word != arguments); word++) {
		json_string(json, NULL, *word);
		keep |= !arguments && !strcmp(*word, "--keep-args");
		if (!arguments && !strcmp(*word, "--"))
			arguments = word + 2;
	}
	if (*word && !*digest.word)
		digest = arguments_digest(word);
	if (*word)
		json_string(json, NULL, digest.word);
	json_close(json, ']');
}

/* The words that start the script as it was started, from any shell on this board. */
static void describe_launch(struct json *json)
{
	static const char *const names[] = { "WCRT_BIN", "WCRT_SCRATCH", "WCRT_DEDICATED",
					     "WCRT_USER", "WCRT_TRACE_BUFFER_KB" };
	bool has_settings = false;
	char word[PATH_MAX + 32];

	json_open(json, "launch", '[');
	if (getenv("SUDO_USER"))
		json_string(json, NULL, "sudo");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!getenv(names[i]))
			continue;
		if (!has_settings)
			json_string(json, NULL, "env");
		has_settings = true;
		snprintf(word, sizeof(word), "%s=%s", names[i], getenv(names[i]));
		json_string(json, NULL, word);
	}
	json_string(json, NULL, path_in(request.folder, request.script).text);
	json_close(json, ']');
}

static struct json *inventory;

/* Lines, not bytes: they stay the same on a computer that changes the line ends. */
static int list_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	const char *name = path + strlen(request.out) + 1;
	char *text = kind == FTW_F && !strstr(path + place->base, ".gz") ? slurp(path) : NULL;
	int64_t lines = 0;

	(void)status;
	for (char *end = text; end && (end = strchr(end, '\n')); end++)
		lines++;
	if (kind == FTW_F)
		json_int(inventory, name, lines);
	free(text);
	return 0;
}

static void describe(struct json *json, void *outcome)
{
	struct rusage children;

	json_string(json, "outcome", outcomes[*(enum run_outcome *)outcome]);
	json_string(json, "script", request.script);
	describe_command(json);
	describe_launch(json);
	json_string(json, "probes", probe_levels[request.probes]);
	json_string(json, "scope", scopes[request.scope]);
	settings_describe(json);
	getrusage(RUSAGE_CHILDREN, &children);
	json_int(json, "written_bytes", 512 * (int64_t)children.ru_oublock);
	load_describe(json);
	tracer_describe(json);
	json_open(inventory = json, "files", '{');
	nftw(path_in(request.out, "system").text, list_file, 4, FTW_PHYS);
	nftw(path_in(request.out, "trace").text, list_file, 4, FTW_PHYS);
	json_close(json, '}');
}

int record_save(enum run_outcome outcome)
{
	return json_save(request.out, "probe.json", describe, &outcome, DURABLE);
}

/* Our own files have each key at the start of a line, where no string can put one. */
static const char *value_of(const char *text, const char *key)
{
	char quoted[64];
	int length = snprintf(quoted, sizeof(quoted), "  \"%s\": ", key);
	const char *found = text ? strstr(text, quoted) : NULL;

	return found ? found + length + (found[length] == '"') : NULL;
}

enum run_outcome record_outcome(const char *run)
{
	char *text = slurp(path_in(run, "probe.json").text);
	const char *value = value_of(text, "outcome") ?: "";
	enum run_outcome outcome = ARRAY_SIZE(outcomes);

	while (--outcome && strncmp(value, outcomes[outcome], strlen(outcomes[outcome])))
		;
	free(text);
	return outcome;
}

int64_t record_number(const char *file, const char *key)
{
	char *text = slurp(path_in(request.out, file).text);
	int64_t number = atoll(value_of(text, key) ?: "-1");

	free(text);
	return number;
}
