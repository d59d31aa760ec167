#include "symbols.h"

#include <ctype.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"
#include "stop.h"

#define HEX_DIGITS "0123456789abcdef"

struct symbol {
	uint64_t address;
	const char *name;
};

struct numbered {
	uint64_t address, number;
};

static const char *cache;
static struct symbol *symbols;
static size_t count, ordered; /* the kernel lists its own in order, then those of modules in none */

void symbols_keep_in(const char *folder)
{
	cache = folder;
}

static char *parse_hex(char *text, uint64_t *value)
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

/* It changes with the boot, and with any module's address. */
static uint64_t layout_digest(void)
{
	char *modules = slurp("/proc/modules"), boot_id[64];
	uint64_t digest, address;

	read_text("/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id));
	parse_hex(boot_id, &digest);
	for (char *at = modules; at && (at = strstr(at, " 0x")); digest = next_random(&address)) {
		at = parse_hex(at + 3, &address);
		address ^= digest;
	}
	free(modules);
	return digest;
}

static char *read_list(void)
{
	char path[PATH_MAX], key_path[PATH_MAX], key[24], kept[24], *list;

	if (!cache)
		return slurp("/proc/kallsyms");
	sprintf(key, "%" PRIx64, layout_digest());
	if (join_path(path, cache, "symbols") || join_path(key_path, cache, "symbols-of"))
		return NULL;
	if (read_text(key_path, kept, sizeof(kept)) && !strcmp(key, kept) && (list = slurp(path)))
		return list;
	list = slurp("/proc/kallsyms");
	if (list && (replace_file(path, list, strlen(list), CACHED) ||
		     replace_file(key_path, key, strlen(key), CACHED)))
		stop_forget(); /* it only takes longer next time */
	return list;
}

/* Lines of "ADDRESS TYPE NAME". Where the kernel hides its addresses they are all 0. */
static void load(void)
{
	char *line = read_list() ?: "", *next;

	must((symbols = malloc((strlen(line) / sizeof("0 t a") + 1) * sizeof(*symbols))));
	for (; (next = strchr(line, '\n')); line = next + 1) {
		char *rest = parse_hex(line, &symbols[count].address);

		if (symbols[count].address && next - rest > 3 && strchr("tTwW", rest[1]) &&
		    rest[3] != '$')
			symbols[count++].name = rest + 3;
	}
	for (ordered = min64(count, 1); ordered < count; ordered++)
		if (symbols[ordered].address < symbols[ordered - 1].address)
			break;
	qsort(symbols + ordered, count - ordered, sizeof(*symbols), by_address);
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

const char *symbols_name(uint64_t *address)
{
	const struct symbol *own, *module, *nearest;

	if (!symbols)
		load();
	own = last_up_to(0, ordered, *address);
	module = last_up_to(ordered, count, *address);
	nearest = module && (!own || module->address > own->address) ? module : own;
	if (!nearest)
		return NULL;
	*address = nearest->address;
	*(char *)(nearest->name + strcspn(nearest->name, "\t\n")) = '\0';
	return nearest->name;
}

void symbols_conceal(char *text)
{
	static void *known;
	static uint64_t next;

	for (char *at = text; (at = strstr(at, "ff")); at += strspn(at, HEX_DIGITS)) {
		struct numbered wanted, **found;
		char number[17];

		/* The last page holds error numbers. */
		if (parse_hex(at, &wanted.address) != at + 16 || wanted.address > -4096ULL ||
		    (at > text && isxdigit((unsigned char)at[-1])))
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
