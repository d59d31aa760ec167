/*
 * What iobench's files hold. Every block is the same random bytes, with a stamp at the start of
 * each sector that says whose file this is, where the sector belongs and who wrote it last.
 */
#pragma once

#include <sys/types.h>

#include "base.h"

#define STAMP_BYTES 32

enum author { BY_LAYOUT, BY_ENGINE };

int data_init(void);

/* Makes a whole block. To move it to another offset after that, data_move() is enough. */
void data_fill(char *block, off_t offset, enum author author);
void data_move(char *block, off_t offset);

/* Gives the reason to stop if the block is not what data_fill() makes. */
int data_check(const char *path, const char *block, off_t offset, enum author author);

bool data_is_ours(int fd);

/* The offset of an operation, by its place in the pass. A pass visits every block once. */
off_t data_offset(int64_t index);
