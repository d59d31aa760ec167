#include "instructions.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORD ((int64_t)sizeof(uint32_t))

static int machine_of(const struct binary *binary)
{
	GElf_Ehdr header;

	return gelf_getehdr(binary->elf, &header) ? header.e_machine : EM_NONE;
}

bool instructions_are_words(const struct binary *binary)
{
	return machine_of(binary) == EM_AARCH64;
}

static int64_t signed_field(uint32_t word, int lowest, int bits)
{
	return (int32_t)(word << (32 - lowest - bits)) >> (32 - bits);
}

static struct instruction decode_arm64(int64_t offset, uint32_t word)
{
	struct instruction found = { FLOW_JUMP, offset, offset };

	if ((word & 0xfc000000) == 0x14000000) /* b */
		found.target += signed_field(word, 0, 26) * WORD;
	else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		found.target += signed_field(word, 5, 19) * WORD; /* b.cc, cbz */
	else if ((word & 0x7e000000) == 0x36000000)		  /* tbz */
		found.target += signed_field(word, 5, 14) * WORD;
	else if ((word & 0xfffffc1f) == 0xd65f0000)
		found.flow = FLOW_RETURN;
	else if ((word & 0xfffffc1f) == 0xd61f0000) /* br */
		found.flow = FLOW_COMPUTED_JUMP;
	else if ((word & 0xfe200000) == 0xd6000000) /* authenticated, which cannot be probed */
		found.flow = FLOW_UNKNOWN;
	else
		found.flow = FLOW_ON;
	return found;
}

/* `text` is objdump's, as in "notrack jmp *%rax". */
static struct instruction decode_x86(int64_t offset, const char *text)
{
	static const char *const prefixes[] = { "repz ", "rep ", "bnd ", "notrack ", "cs ", "ds " };
	struct instruction found = { FLOW_ON, offset, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(text, prefixes[i], strlen(prefixes[i])))
			text += strlen(prefixes[i]);
	if (!strncmp(text, "ret", 3))
		found.flow = FLOW_RETURN;
	else if (strstr(text, "(bad)") || *text == '.' || (*text == 'j' && strstr(text, "(%rip)")))
		found.flow = FLOW_UNKNOWN; /* the last is a tail call into a library */
	else if (*text == 'j')
		found.flow = sscanf(text, "%*s 0x%" SCNx64, &found.target) == 1
				     ? FLOW_JUMP
				     : FLOW_COMPUTED_JUMP;
	return found;
}

/* x86's instructions vary in length, and a probe in the middle of one would corrupt it. */
static bool walk_x86(const struct binary *binary, const struct place *place,
		     bool (*take)(void *, const struct instruction *), void *context)
{
	char line[256], text[128];
	bool going = true;
	FILE *listing;

	snprintf(
		line, sizeof(line),
		"objdump -D -z -b binary -m i386:x86-64 --no-show-raw-insn --start-address=%" PRId64
		" --stop-address=%" PRId64 " /proc/%d/fd/%d 2>/dev/null",
		place->offset, place->offset + place->size, getpid(), binary->fd);
	listing = popen(line, "re");
	while (listing && fgets(line, sizeof(line), listing)) {
		struct instruction instruction;
		int64_t offset;

		if (going && sscanf(line, " %" SCNx64 ": %127[^\n]", &offset, text) == 2) {
			instruction = decode_x86(offset, text);
			going = take(context, &instruction);
		}
	}
	return listing && !pclose(listing) && going;
}

bool instructions_walk(const struct binary *binary, const struct place *place,
		       bool (*take)(void *, const struct instruction *), void *context)
{
	if (place->size <= 0)
		return false;
	if (!instructions_are_words(binary))
		return machine_of(binary) == EM_X86_64 && walk_x86(binary, place, take, context);
	for (int64_t at = place->offset; at < place->offset + place->size; at += WORD) {
		struct instruction instruction;
		uint32_t word;

		if (pread(binary->fd, &word, WORD, at) != WORD)
			return false;
		instruction = decode_arm64(at, le32toh(word));
		if (!take(context, &instruction))
			return false;
	}
	return true;
}
