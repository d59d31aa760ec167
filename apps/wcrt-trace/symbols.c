/*
 * Names the addresses in perf script's call chains, and leaves them out: a shared run must not show
 * where the kernel lies. perf can do so itself, but it has the kernel
 * print every symbol and builds a tree of them on each call, which takes longer than all the rest.
 */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "stop.h"

#define HEX_DIGITS "0123456789abcdef"

struct symbol {
	uint64_t address;
	const char *name; /* ends at a tab or a line end */
};

struct numbered {
	uint64_t address, number;
};

static struct symbol *symbols;
static size_t count;

static const char *parse_hex(const char *text, uint64_t *value)
{
	for (*value = 0; isxdigit((unsigned char)*text); text++)
		*value = *value << 4 | (*text <= '9' ? *text - '0' : (*text | ' ') - 'a' + 10);
	return text;
}

static int by_address(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

/* Lines of "ADDRESS TYPE NAME". Where the kernel hides its addresses they are all 0. */
static void read_symbols(const char *path)
{
	int fd = open(path, O_RDONLY);
	const char *line, *end, *next;
	struct stat file;

	if (fd < 0 || fstat(fd, &file))
		return;
	line = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	symbols = malloc((file.st_size / sizeof("0 t a") + 1) * sizeof(*symbols));
	if (line == MAP_FAILED || !symbols)
		return;
	for (end = line + file.st_size; (next = memchr(line, '\n', end - line)); line = next + 1) {
		const char *rest = parse_hex(line, &symbols[count].address);

		if (symbols[count].address && next - rest > 3 && strchr("tTwW", rest[1]) &&
		    rest[3] != '$')
			symbols[count++].name = rest + 3;
	}
}

/* The kernel lists its own symbols in order, then those of modules in none. */
static size_t sort_modules(void)
{
	size_t ordered = min64(count, 1);

	while (ordered < count && symbols[ordered].address >= symbols[ordered - 1].address)
		ordered++;
	if (ordered < count)
		qsort(symbols + ordered, count - ordered, sizeof(*symbols), by_address);
	return ordered;
}

static const struct symbol *last_up_to(size_t first, size_t end, uint64_t address)
{
	const struct symbol *found = NULL;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if (symbols[middle].address <= address) {
			found = &symbols[middle];
			first = middle + 1;
		} else {
			end = middle;
		}
	}
	return found;
}

static void print_frame(const char *line, size_t ordered)
{
	const struct symbol *own, *module, *nearest;
	uint64_t address;

	parse_hex(line + strspn(line, "\t "), &address);
	/* A return address follows its call, which may be the last thing in a function. */
	own = last_up_to(0, ordered, address - 1);
	module = last_up_to(ordered, count, address - 1);
	nearest = module && (!own || module->address > own->address) ? module : own;
	fputs("\t0 ", stdout);
	if (nearest)
		fwrite(nearest->name, 1, strcspn(nearest->name, "\t\n"), stdout);
	puts(nearest ? "" : "[unknown]");
}

/* Events name kernel objects by address. A number for each tells them apart as well. */
static void number_addresses(char *line)
{
	static void *known;
	static uint64_t next;

	for (char *at = line; (at = strstr(at, "ff")); at += strspn(at, HEX_DIGITS)) {
		struct numbered wanted, **found;
		char number[17];

		/* The last page holds error numbers. */
		if (parse_hex(at, &wanted.address) != at + 16 || wanted.address > -4096ULL ||
		    (at > line && isxdigit((unsigned char)at[-1])))
			continue;
		if (!(found = tfind(&wanted, &known, by_address))) {
			struct numbered *new = malloc(sizeof(*new));

			must(new);
			*new = (struct numbered){ wanted.address, ++next };
			must((found = tsearch(new, &known, by_address)));
		}
		sprintf(number, "%016" PRIx64, (*found)->number);
		memcpy(at, number, 16);
	}
}

/* Asked for addresses, perf also ends each event that has no call chain with " ADDRESS [unknown]".
 */
static void print_event(char *line, size_t length)
{
	static const char unknown[] = " [unknown]\n";
	char *end = length >= sizeof(unknown) ? line + length - strlen(unknown) : line;

	if (!strcmp(end, unknown)) {
		while (end > line && isxdigit((unsigned char)end[-1]))
			end--;
		while (end > line && end[-1] == ' ')
			end--;
		strcpy(end, "\n");
	}
	number_addresses(line);
	fputs(line, stdout);
}

void name_symbols(char **words)
{
	size_t size = 0, ordered;
	char *line = NULL;
	ssize_t length;

	read_symbols(words[0]);
	ordered = sort_modules();
	while ((length = getline(&line, &size, stdin)) > 0)
		if (line[0] == '\t')
			print_frame(line, ordered);
		else
			print_event(line, length);
	free(line);
}

/* perf record reads them all too, for nothing, unless it sees that it may not. */
void run_without_symbols(char **words)
{
	char shim[PATH_MAX] = "", *slash;

	/* By descriptor, because the loader cannot take a path with a space. */
	if (readlink("/proc/self/exe", shim, sizeof(shim) - 32) > 0 &&
	    (slash = strrchr(shim, '/'))) {
		strcpy(slash, "/perf-poll.so");
		sprintf(shim, "/proc/self/fd/%d", open(shim, O_RDONLY));
		setenv("LD_PRELOAD", shim, 1);
	}
	prctl(PR_CAPBSET_DROP, CAP_SYSLOG);
	execvp(words[0], words);
	stop_because("cannot run %s: %m", words[0]);
}
