/* Numbers as people type and read them. */
#pragma once

#include "base.h"

bool parse_count(const char *text, int64_t *value); /* 10000 */
bool parse_duration(const char *text, int64_t *ns); /* 250us, 1.5ms, 24h */
bool parse_size(const char *text, int64_t *bytes);  /* 64, 4K, 128M */

/* Returned by value, so that a call can stand among printf's arguments as f(x).text. */
struct label {
	char text[32];
};

struct label format_duration(int64_t ns); /* rounded up: a worst case is never understated */
struct label format_size(int64_t bytes);
