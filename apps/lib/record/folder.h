/* The run folder on disk: claiming it, making room for the samples, and bringing the spool home. */
#pragma once

#include "files.h"
#include "json.h"

enum spool_kind { SPOOL_DIRECTORY, SPOOL_MEMORY, SPOOL_SUMMARY };

struct folder {
	char path[PATH_MAX];
	char spool[PATH_MAX]; /* where the tables' folders are while the run lasts */
	enum spool_kind kind;
};

enum spool_kind spool_kind_of(const char *option);

/* Fails if out already holds a run. Changes nothing. */
int folder_check_unused(const char *out);

/* Creates and names the first of parent/NNNN-workload that comes after all others there. */
int folder_make_next(char path[PATH_MAX], const char *parent, const char *workload);

/* Claims out, which no other run can then have, with a spool that has room for this many bytes. */
int folder_create(struct folder *folder, const char *out, const char *spool_option, int64_t bytes);

/* Gives up the space that was held back so that a run can end properly on a full disk. */
void folder_release_reserve(const char *path);

/* Moves the spool into the run folder, after a run or after a kill. Safe to repeat. */
int folder_recover(const char *path);

void folder_describe_spool(struct json *json, const struct folder *folder, const char *under_test);
