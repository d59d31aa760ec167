/* The files that a program's functions can be in. */
#pragma once

#include "binary.h"

/* The program's executable and then its libraries, or only the file `only`. NULL on failure. */
struct binary *libraries_find(const char *only);

/* Whether these files, or any that they may load or start, could catch an exception. */
bool binaries_may_catch(const struct binary *binaries);
