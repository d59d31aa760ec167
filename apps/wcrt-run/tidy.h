/* Putting a run folder in order, after a run, a kill or a power cut. */
#pragma once

#include "base.h"

/* Brings its spool home and removes what is half written. One that measured nothing goes. */
void tidy_run(const char *run);

/* The same for runs that no note tells of any more. Once in a boot. */
void tidy_after_power_cut(void);

void compress_samples(const char *run);

void remove_matching(const char *folder, const char *pattern);
bool is_empty_folder(const char *folder);
