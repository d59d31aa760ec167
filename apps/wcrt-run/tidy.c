#include "tidy.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folder.h"
#include "notes.h"
#include "process.h"
#include "record.h"
#include "request.h"

/* The folder's own name may hold what a pattern would act on. */
static void for_each_match(const char *folder, const char *pattern, void (*visit)(const char *))
{
	char quoted[3 * PATH_MAX], *end = quoted;
	glob_t found;

	for (; *folder; folder++)
		end += sprintf(end, strchr("*?[\\", *folder) ? "\\%c" : "%c", *folder);
	sprintf(end, "/%s", pattern);
	if (glob(quoted, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		visit(found.gl_pathv[i]);
	globfree(&found);
}

void remove_matching(const char *folder, const char *pattern)
{
	for_each_match(folder, pattern, remove_tree);
}

bool is_empty_folder(const char *folder)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, NULL);

	for (int i = 0; i < count; i++)
		free(entries[i]);
	if (count >= 0)
		free(entries);
	return count >= 0 && count <= 2;
}

static struct path with_ending(const char *path, const char *old, const char *new)
{
	struct path other;

	snprintf(other.text, PATH_MAX, "%.*s%s", (int)(strlen(path) - strlen(old)), path, new);
	return other;
}

/* A window's JSON is written last, and a plain chunk is removed last. */
static void remove_unfinished_window(const char *text)
{
	struct path record = with_ending(text, ".txt.gz", ".json");
	struct stat status;

	if (stat(record.text, &status) || !status.st_size) {
		unlink(text);
		unlink(record.text);
	}
}

static void remove_unfinished_chunk(const char *packed)
{
	if (exists(with_ending(packed, ".gz", "")))
		unlink(packed);
}

static void remove_if_empty(const char *folder)
{
	rmdir(folder);
}

void tidy_run(const char *folder)
{
	const char *run = strdupa(folder);

	folder_recover(run);
	remove_matching(run, "*.tmp");
	remove_matching(run, "trace/*.tmp");
	remove_matching(run, "samples/*/*.tmp");
	for_each_match(run, "trace/*.txt.gz", remove_unfinished_window);
	for_each_match(run, "samples/*/*.csv.gz", remove_unfinished_chunk);
	if (exists(path_in(run, "run.json")))
		return;
	/* Nothing was measured, and the folder was empty when we took it. */
	remove_matching(run, "system");
	remove_matching(run, "probe.json");
	remove_matching(run, "samples/*/peaks.csv");
	for_each_match(run, "samples/*", remove_if_empty);
	for_each_match(run, "samples", remove_if_empty);
	rmdir(run);
}

/* With WCRT_STATE we do not hold the machine's lock, so a run of this boot may be under way. */
static void tidy_if_abandoned(const char *facts)
{
	struct path run = with_ending(facts, "/system/before", "");
	char boot_id[64], *manifest;

	if (access(facts, W_OK) || record_outcome(run.text) != OUTCOME_RUNNING)
		return;
	manifest = slurp(path_in(run.text, "run.json").text);
	read_text("/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id));
	if (!getenv("WCRT_STATE") || (manifest && !strstr(manifest, boot_id)))
		tidy_run(run.text);
	free(manifest);
}

void tidy_after_power_cut(void)
{
	if (exists(state_path("tidied")))
		return;
	for_each_match(request.runs, "*/system/before", tidy_if_abandoned);
	replace_file(state_path("tidied").text, "", 0, CACHED);
}

/* Not even a power cut can cost the copy once the original goes. On a full disk that stays. */
static void compress(const char *chunk)
{
	struct path packed = with_ending(chunk, "", ".gz");
	int in = open(chunk, O_RDONLY | O_CLOEXEC), quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int out = open(packed.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	bool done = in >= 0 && out >= 0 &&
		    !process_run((char *[]){ "gzip", "-1", NULL }, in, out, quiet) && !fsync(out);

	unlink(done ? chunk : packed.text);
	close(in);
	close(out);
	close(quiet);
}

void compress_samples(const char *run)
{
	/* A killed run's last chunk is not closed. */
	if (exists(path_in(run, "end.json")))
		for_each_match(run, "samples/*/[0-9]*.csv", compress);
}
