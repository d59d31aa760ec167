/*
 * File access for everything but the measured work. None of it uses stdio, whose list of open
 * files has one lock, which the task takes in fopen.
 */
#pragma once

#include <limits.h>

#include "base.h"

int join_path(char out[PATH_MAX], const char *dir, const char *name);
int make_directories(const char *path);

/* Reads up to size - 1 bytes, without the last line end. Gives "" and false if it cannot. */
bool read_text(const char *path, char *out, size_t size);

/* The whole file, to be freed; NULL if it is empty or cannot be read. */
char *slurp(const char *path);

/*
 * Whether a file has nothing to lose, or its first and last whole lines match a regular
 * expression. So a workload knows its own output.
 */
bool is_new_or_like(const char *path, const char *line_pattern);

/* Returns how much was written. If that is less than length, errno says why. */
size_t write_all(int fd, const void *data, size_t length);

enum durability { CACHED, DURABLE };

/* Writes a temporary file and renames it, so that readers see the old or the new one. */
int replace_file(const char *path, const void *data, size_t length, enum durability durability);

/* Moves a folder's files and subfolders into another, on any file system. Safe to repeat. */
int move_tree(const char *from, const char *to);

/* Gives the reason to stop after a failed write, from errno, with a cure that fits. */
int cannot_write(const char *path);
