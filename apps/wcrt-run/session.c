#include "session.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "folder.h"
#include "host.h"
#include "notes.h"
#include "process.h"
#include "record.h"
#include "request.h"
#include "settings.h"
#include "stop.h"
#include "tidy.h"
#include "tracer.h"

#define GLANCE_NS (100 * MS) /* a follower holds the lock for an instant when it looks */
#define ORPHANS_NS (20 * SECOND)

enum { FOLLOW_DONE = 0, FOLLOW_FAILED = 2, FOLLOW_ABSENT = 3, FOLLOW_DIED = 4 };

static struct path scratch;
static bool is_open;

static bool lock(int fd, int64_t patience_ns)
{
	int64_t until_ns = now_ns() + patience_ns;

	while (flock(fd, LOCK_EX | LOCK_NB)) {
		if (fd < 0 || now_ns() > until_ns)
			return false;
		usleep(20 * MS / US);
	}
	return true;
}

static bool is_under_way(void)
{
	int fd = open(state_path("lock").text, O_RDONLY | O_CLOEXEC);
	bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB);

	close(fd);
	return locked;
}

/* The locks last as long as the process, and so are never closed. */
static int take_lock(void)
{
	struct path state = state_path(".");
	const char *holder = noted("pid");
	bool was_killed = holder && kill(atoi(holder), 0) && errno == ESRCH;
	struct stat status;

	*strrchr(state.text, '/') = '\0';
	if (mkdir(state.text, 0700) && errno != EEXIST)
		return stop_because("cannot make %s: %m (mount a tmpfs on /dev/shm)", state.text);
	if (lstat(state.text, &status) || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return stop_because(
			"%s is another user's (remove it, or name another folder in WCRT_STATE)",
			state.text);
	if (!lock(open(state_path("lock").text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600),
		  was_killed ? ORPHANS_NS : GLANCE_NS))
		return stop_because(
			"another probe script is running, and two would disturb each other (wait, or end it with --stop)");
	/* The one thing that every user can lock, and none can replace. */
	if (!getenv("WCRT_STATE") && !lock(open("/dev/shm", O_RDONLY | O_CLOEXEC), SECOND))
		return stop_because(
			"another user's probe script is running, and two would disturb each other (wait for it)");
	return 0;
}

/* A killed script's children take a moment to save and end. All of them inherit this lock. */
static void wait_for_orphans(void)
{
	struct path family = state_path("family");
	int fd = open(family.text, O_RDONLY);

	if (exists(state_path("work")))
		lock(fd, ORPHANS_NS);
	close(fd);
	unlink(family.text);
	lock(open(family.text, O_WRONLY | O_CREAT, 0600), 0);
}

static void undo_what_is_noted(void)
{
	tracer_clear();
	settings_restore();
	/* First the scratch files: on a full disk they hold the room that the samples need. */
	if (noted("scratch"))
		remove_tree(noted("scratch"));
	if (noted("run"))
		tidy_run(noted("run"));
	remove_tree(state_path("work").text);
}

static int make_scratch(void)
{
	const char *medium = request.file ? dirname(strdup(request.file)) : getenv("WCRT_SCRATCH") ?: ".";
	char absolute[PATH_MAX], name[64];
	uint64_t seed = now_ns() ^ (uint64_t)getpid() << 40;

	scratch = state_path("work");
	if (request.file && !load_includes(&request.load_plan, LOAD_DISK) &&
	    !load_includes(&request.load_plan, LOAD_COMMAND))
		return 0;
	if (!request.file && make_directories(medium))
		return -1;
	if (!request.file && host_is_dedicated()) /* after a power cut there are no notes */
		remove_matching(medium, "wcrt-scratch.*");
	snprintf(name, sizeof(name), "wcrt-scratch.%08x", (unsigned)next_random(&seed));
	if (realpath(medium, absolute)) {
		scratch = path_in(absolute, name);
		if (!exists(scratch) && !note("scratch", "%s", scratch.text) &&
		    !mkdir(scratch.text, 0700))
			return 0;
	}
	return stop_because(
		"cannot write in %s: %m (free some space, or give --file a path on another disk)",
		medium);
}

static int make_run_folder(void)
{
	if (!*request.out && folder_make_next(request.out, request.runs, request.workload))
		return -1;
	if (make_directories(request.out))
		return -1;
	if (access(request.out, W_OK))
		return cannot_write(request.out);
	if (!is_empty_folder(request.out))
		return stop_because("%s is not empty (choose another --out, or remove it)",
				    request.out);
	return note("run", "%s", request.out);
}

int session_open(void)
{
	if (take_lock())
		return -1;
	wait_for_orphans();
	undo_what_is_noted();
	tidy_after_power_cut();
	stop_forget(); /* an earlier run's trouble is no reason to refuse this one */
	if (mkdir(state_path("work").text, 0700))
		return cannot_write(state_path("work").text);
	is_open = true;
	return note("pid", "%d", getpid()) ?: make_scratch() ?: make_run_folder();
}

void session_close(void)
{
	if (is_open)
		undo_what_is_noted();
}

const char *session_scratch(void)
{
	return scratch.text;
}

int session_detach(void)
{
	struct path path = state_path("log");
	char pid[16];
	int log, child, told[2];

	unlink(path.text);
	log = open(path.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (log < 0 ||
	    replace_file(state_path("log-of").text, request.out, strlen(request.out), CACHED))
		return cannot_write(path.text);
	fflush(stdout);
	signal(SIGHUP, SIG_IGN);
	if (pipe2(told, O_CLOEXEC) || (child = fork()) < 0)
		return stop_because("cannot start a process: %m (raise ulimit -u)");
	if (child) {
		replace_file(work_path("pid").text, pid, sprintf(pid, "%d\n", child), CACHED);
		printf("Detached. Watch it with: probes/%s --follow %s\n", request.script,
		       request.out);
		printf("Run folder: %s\n", request.out);
		exit(stop_report());
	}
	/* The parent must have noted our id before we may clear the notes away. */
	close(told[1]);
	while (read(told[0], pid, 1) > 0)
		;
	close(told[0]);
	setsid();
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	return 0;
}

static bool has_the_log(const char *run)
{
	char owner[PATH_MAX];

	return read_text(state_path("log-of").text, owner, sizeof(owner)) && !strcmp(owner, run);
}

static void print_log(const char *path, bool until_the_end)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[4096];
	ssize_t length;

	for (bool growing = true; growing; usleep(growing * 200 * MS / US)) {
		growing = until_the_end && is_under_way();
		while ((length = read(fd, text, sizeof(text))) > 0)
			write_all(STDOUT_FILENO, text, length);
	}
}

int session_follow(const char *run)
{
	if (has_the_log(run)) {
		print_log(state_path("log").text, true);
	} else if (!access(run, F_OK)) {
		print_log(path_in(run, "log.txt").text, false);
	} else {
		warnx("there is no run %s (give the folder that --detach printed)", run);
		return FOLLOW_ABSENT;
	}
	if (record_outcome(run) == OUTCOME_DONE)
		return FOLLOW_DONE;
	return !access(run, F_OK) && record_outcome(run) == OUTCOME_RUNNING ? FOLLOW_DIED
									    : FOLLOW_FAILED;
}

int session_export(const char *run)
{
	static const char empty_archive[10240];

	if (isatty(STDOUT_FILENO))
		errx(EXIT_TROUBLE, "--export writes an archive (send it to a file or a pipe)");
	if (is_under_way() && noted("run") && !strcmp(noted("run"), run))
		errx(EXIT_TROUBLE, "%s is still under way (wait for it with --follow)", run);
	if (access(run, F_OK) && !has_the_log(run))
		errx(EXIT_TROUBLE, "there is no run %s", run);
	/* A run that measured nothing has removed its folder. */
	if (access(run, F_OK))
		return write_all(STDOUT_FILENO, empty_archive, sizeof(empty_archive))
			       ? 0
			       : EXIT_TROUBLE;
	if (folder_recover(run))
		return stop_report();
	process_exec((char *[]){ "tar", "-C", (char *)run, "-cf", "-", ".", NULL });
}

int session_stop(void)
{
	pid_t pid = noted("pid") ? atoi(noted("pid")) : 0;

	if (pid <= 0 || !is_under_way() ||
	    (*request.out && strcmp(request.out, noted("run") ?: ""))) {
		puts("No such run is under way.");
		return 0;
	}
	kill(pid, SIGTERM);
	print_log("/dev/null", true);
	return 0;
}
