/*
 * The kernel's return probe swaps the return address for its own, and a C++ exception that meets
 * that address ends the program. A probe on each return instruction has no such flaw. On arm64
 * those can be found without a disassembler, as every instruction is one word.
 */
#include "exits.h"

#include <endian.h>
#include <unistd.h>

#define WORD ((int64_t)sizeof(uint32_t))

static bool is_return(uint32_t word)
{
	return (word & 0xfffffc1f) == 0xd65f0000;
}

/* A jump through a register, or an authenticated return, which the kernel cannot probe. */
static bool is_obscure(uint32_t word)
{
	bool links = word & (1 << 21);

	return (word & 0xfe000000) == 0xd6000000 && !links && !is_return(word);
}

static int64_t signed_field(uint32_t word, int lowest, int bits)
{
	return (int32_t)(word << (32 - lowest - bits)) >> (32 - bits);
}

/* In bytes; 0 for anything but a jump. */
static int64_t jump_distance(uint32_t word)
{
	if ((word & 0xfc000000) == 0x14000000) /* b */
		return signed_field(word, 0, 26) * WORD;
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cc, cbz */
		return signed_field(word, 5, 19) * WORD;
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return signed_field(word, 5, 14) * WORD;
	return 0;
}

static bool add_exits(struct function *exits, int64_t start, int64_t size)
{
	for (int64_t at = 0; at < size; at += WORD) {
		int64_t target;
		uint32_t word;

		if (pread(exits->binary->fd, &word, WORD, start + at) != WORD)
			return false;
		word = le32toh(word);
		target = at + jump_distance(word);
		if (is_obscure(word) || target < 0 || target >= size)
			return false;
		if (!is_return(word))
			continue;
		/* Two probes on one instruction fire in no set order. */
		if (!at || exits->count == (int)ARRAY_SIZE(exits->places))
			return false;
		exits->places[exits->count++] = (struct place){ .offset = start + at };
	}
	return size > 0;
}

bool exits_find(struct function *exits, const struct function *function)
{
	GElf_Ehdr header;

	*exits = (struct function){ .name = function->name, .binary = function->binary };
	if (!gelf_getehdr(function->binary->elf, &header) || header.e_machine != EM_AARCH64)
		return false;
	for (int i = 0; i < function->count; i++)
		if (!add_exits(exits, function->places[i].offset, function->places[i].size))
			return false;
	return exits->count > 0;
}
