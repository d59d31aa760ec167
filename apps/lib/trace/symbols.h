/* The names of the kernel's functions. A shared run must not show where the kernel lies. */
#pragma once

#include "base.h"

/* The kernel is slow to list them, so a copy in this folder serves until a module comes or goes. */
void symbols_keep_in(const char *folder);

/* The function that holds an address, which becomes that of its start. NULL if there is none. */
const char *symbols_name(uint64_t *address);

/* Events name kernel objects by address. This puts a serial number in the place of each. */
void symbols_conceal(char *text);
