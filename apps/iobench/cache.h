/* The page cache's state before a run: set, then measured, then recorded. */
#pragma once

int cache_prepare(void);

/* Writes back and evicts one file's pages, and no other's. */
void cache_drop(int fd);
