#include "saves.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "stop.h"

#define COUNTS "saved.json"

static const struct run *run;
static bool forces_samples, started;
static pthread_t saver;
static sem_t wanted;
static atomic_bool busy;
static int64_t due_ns;
static char counts[ARRAY_SIZE(run->tables) * 256];

static void force(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0) {
		fsync(fd);
		close(fd);
	}
}

static int force_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	force(path);
	return 0;
}

/* The log lies with the samples, so it costs no write to a medium that they do not. */
static void log_save(int64_t start_ns)
{
	char path[PATH_MAX], line[96];
	int fd = join_path(path, run->folder.spool, "saves.csv")
			 ?: open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);

	if (fd < 0)
		return;
	write_all(fd, line,
		  sprintf(line, "%s%" PRId64 ",%" PRId64 "\n",
			  lseek(fd, 0, SEEK_END) ? "" : "start_ns,duration_ns\n", start_ns,
			  now_ns() - start_ns));
	close(fd);
}

static void *save_when_wanted(void *unused)
{
	char path[PATH_MAX];

	for (rt_wait(&wanted); *counts; rt_wait(&wanted)) {
		int64_t start_ns = now_ns();

		if (forces_samples)
			nftw(run->folder.spool, force_entry, 4, FTW_PHYS);
		if (!join_path(path, run->folder.path, COUNTS) &&
		    !replace_file(path, counts, strlen(counts), DURABLE))
			force(run->folder.path);
		log_save(start_ns);
		*counts = '\0';
		busy = false;
	}
	return unused;
}

int saves_start(const struct run *recorded, bool samples)
{
	struct placement normal = { .policy = SCHED_OTHER, .cpus = recorded->config.cpus };

	run = recorded;
	forces_samples = samples;
	due_ns = now_ns() + run->config.save_every_ns;
	sem_init(&wanted, 0, 0);
	started = !rt_spawn(&saver, "saver", "recorder", &normal, save_when_wanted, NULL);
	return started ? 0 : -1;
}

/* By hand, because json_save() would take the lock of stdio's list of files. */
static void print_counts(char *out)
{
	out += sprintf(out, "{\"complete\": false, \"start_ns\": %" PRId64, run->start_ns);
	out += sprintf(out, ", \"end_ns\": %" PRId64 ", \"tables\": {", now_ns());
	for_each_table(table, run) {
		struct tally counted = table->spec.file ? table_tally(table) : table->drained;
		const struct tally *tally = &counted;

		out += sprintf(out,
			       "%s\n\"%s\": {\"rows\": %" PRId64 ", \"max_ns\": %" PRId64
			       ", \"misses\": %" PRId64 ", \"failed\": %" PRId64
			       ", \"skipped\": %" PRId64 "}",
			       table == run->tables ? "" : ",", table->name, tally->rows,
			       tally->max_ns, tally->misses, tally->by_status[SPAN_FAILED],
			       tally->by_status[SPAN_SKIPPED]);
	}
	strcpy(out, "}}\n");
}

void saves_offer(void)
{
	if (!started || busy || now_ns() < due_ns)
		return;
	due_ns = now_ns() + run->config.save_every_ns;
	print_counts(counts);
	busy = true;
	sem_post(&wanted);
}

void saves_stop(void)
{
	if (!started)
		return;
	sem_post(&wanted);
	pthread_join(saver, NULL);
	started = false;
}

void saves_discard(void)
{
	char path[PATH_MAX];

	if (run && !join_path(path, run->folder.path, COUNTS))
		unlink(path);
}
