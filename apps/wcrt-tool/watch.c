/* Watches a run without the forks that a shell loop would disturb it with. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "files.h"
#include "stop.h"
#include "tool.h"

#define EVERY_MS 2000 /* the firmware refreshes the under-voltage alarm this often */

static const char *const sensors[] = {
	"/sys/class/thermal/thermal_zone0/temp",
	"/sys/devices/system/cpu/cpu[0-9]*/cpufreq/scaling_cur_freq",
	"/sys/class/hwmon/hwmon*/in0_lcrit_alarm",
};

static void log_sensors(int fd, const glob_t *found)
{
	char line[256], value[32];
	int length = sprintf(line, "%" PRId64, now_ns() / SECOND);

	for (size_t i = 0; i < ARRAY_SIZE(sensors); i++) {
		read_text(found[i].gl_pathc ? found[i].gl_pathv[found[i].gl_pathc - 1] : "", value,
			  sizeof(value));
		length += sprintf(line + length, ",%s", value);
	}
	line[length++] = '\n';
	write_all(fd, line, length);
}

void watch_board(char **words)
{
	struct pollfd output = { .fd = STDOUT_FILENO }; /* no events: only errors and hang-ups */
	int fd = open(words[0], O_WRONLY | O_CREAT | O_TRUNC, 0666);
	glob_t found[ARRAY_SIZE(sensors)] = { 0 };
	size_t sensor_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sensors); i++)
		sensor_count += !glob(sensors[i], 0, NULL, &found[i]);
	dprintf(fd, "uptime_s,temperature_mc,clock_khz,undervoltage\n");
	do
		if (sensor_count)
			log_sensors(fd, found);
	while (poll(&output, 1, sensor_count ? EVERY_MS : -1) <= 0);
	/* Without a terminal, sshd sends no signal when the user leaves: it only closes our output.
	 */
	kill(getppid(), SIGHUP);
}
