#include "binary.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };

struct binary *binary_open(const char *path, const char *through)
{
	struct binary found = { .fd = open(through, O_RDONLY | O_NONBLOCK | O_CLOEXEC) }, *binary;

	if (found.fd < 0)
		return NULL;
	found.session = dwfl_begin(&callbacks);
	found.module = dwfl_report_elf(found.session, path, path, found.fd, 0, true);
	dwfl_report_end(found.session, NULL, NULL);
	if (!found.module)
		close(found.fd); /* otherwise the session owns it */
	found.elf = dwfl_module_getelf(found.module, &found.bias);
	binary = found.elf ? malloc(sizeof(*binary)) : NULL;
	if (!binary) {
		dwfl_end(found.session);
		return NULL;
	}
	found.path = strdup(path);
	*binary = found;
	return binary;
}

bool binary_next_function(const struct binary *binary, int *index, struct symbol *symbol)
{
	if (!*index)
		symbol->source = 0;
	while (++*index < dwfl_module_getsymtab(binary->module)) {
		GElf_Sym entry;

		symbol->name = dwfl_module_getsym_info(binary->module, *index, &entry,
						       &symbol->address, NULL, NULL, NULL);
		if (!symbol->name || entry.st_shndx == SHN_UNDEF)
			continue;
		symbol->is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;
		/* A file's local symbols follow its name. */
		if (!symbol->is_local)
			symbol->source = 0;
		else if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
			symbol->source = *symbol->name ? *index : 0;
		symbol->size = entry.st_size;
		symbol->is_indirect = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC;
		if (symbol->is_indirect || GELF_ST_TYPE(entry.st_info) == STT_FUNC)
			return true;
	}
	return false;
}

int64_t binary_file_offset(const struct binary *binary, GElf_Addr address)
{
	GElf_Phdr segment;

	address -= binary->bias;
	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return -1;
}

struct inlining {
	const char *wanted;
	struct shortlist inliners;
};

/* Returns whether the name is whole: a function of internal linkage has only its last word here. */
static bool read_described_name(struct name *name, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *linked =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));

	name_read(name, linked ?: dwarf_diename(function) ?: "");
	return linked;
}

static int add_inliner(Dwarf_Die *copy, void *context)
{
	struct inlining *inlining = context;
	Dwarf_Die *scopes = NULL;
	int depth = dwarf_getscopes_die(copy, &scopes);
	struct name name;

	for (int i = 0; i < depth; i++) {
		if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram) {
			read_described_name(&name, &scopes[i]);
			shortlist_add(&inlining->inliners, name.signature, 0);
			break;
		}
	}
	free(scopes);
	return inlining->inliners.count < (int)ARRAY_SIZE(inlining->inliners.names)
		       ? DWARF_CB_OK
		       : DWARF_CB_ABORT;
}

static int add_inliners(Dwarf_Die *function, void *context)
{
	struct inlining *inlining = context;
	char word[NAME_BYTES];
	struct name name;

	if (dwarf_func_inline(function) <= 0)
		return DWARF_CB_OK;
	name_last_word(word, inlining->wanted);
	if (name_fits(&name, read_described_name(&name, function) ? inlining->wanted : word))
		dwarf_func_inline_instances(function, add_inliner, inlining);
	return DWARF_CB_OK;
}

struct shortlist binary_inliners(const struct binary *binary, const char *wanted)
{
	struct inlining inlining = { .wanted = wanted };
	Dwarf_Die *unit = NULL;
	Dwarf_Addr bias;

	while ((unit = dwfl_module_nextcu(binary->module, unit, &bias)))
		dwarf_getfuncs(unit, add_inliners, &inlining, 0);
	return inlining.inliners;
}

const char *binary_interpreter(const struct binary *binary)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		Elf_Data *path;

		if (segment.p_type != PT_INTERP)
			continue;
		path = elf_getdata_rawchunk(binary->elf, segment.p_offset, segment.p_filesz,
					    ELF_T_BYTE);
		return path && memchr(path->d_buf, '\0', path->d_size) ? path->d_buf : NULL;
	}
	return NULL;
}

static bool has_section(Elf *elf, const char *name)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header))
		if (!strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name))
			return true;
	return false;
}

bool binary_has_section(const struct binary *binary, const char *name)
{
	return has_section(binary->elf, name);
}

bool binary_has_debug_information(const struct binary *binary)
{
	Dwarf_Addr bias;

	return dwfl_module_getdwarf(binary->module, &bias);
}

bool binary_imports(const struct binary *binary, const char *prefix)
{
	for (int index = 1; index < dwfl_module_getsymtab(binary->module); index++) {
		GElf_Addr address;
		GElf_Sym entry;
		const char *name = dwfl_module_getsym_info(binary->module, index, &entry, &address,
							   NULL, NULL, NULL);

		if (name && entry.st_shndx == SHN_UNDEF && !strncmp(name, prefix, strlen(prefix)))
			return true;
	}
	return false;
}

bool binary_is_library(const struct binary *binary)
{
	GElf_Ehdr header;

	return gelf_getehdr(binary->elf, &header) && header.e_type == ET_DYN &&
	       (!binary_interpreter(binary) || strstr(basename(binary->path), ".so"));
}

bool binary_is_stripped(const struct binary *binary)
{
	Elf *holder = NULL;
	GElf_Addr address;
	GElf_Sym entry;

	dwfl_module_getsym_info(binary->module, 1, &entry, &address, NULL, &holder, NULL);
	return !holder || !has_section(holder, ".symtab");
}

bool binary_is_native(const struct binary *binary)
{
	extern const Elf64_Ehdr __ehdr_start; /* our own; e_machine lies alike in both classes */
	GElf_Ehdr header;

	return gelf_getehdr(binary->elf, &header) && header.e_machine == __ehdr_start.e_machine;
}
