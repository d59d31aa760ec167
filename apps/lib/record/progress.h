/* What the recorder prints: a line while it runs, and each table's figures at the end. */
#pragma once

#include "manifest.h"

void progress_show(const struct run *run);
void progress_print_end(const struct run *run);
