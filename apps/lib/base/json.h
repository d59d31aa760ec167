/* A JSON writer. Pass a NULL key for the root and for the items of an array. */
#pragma once

#include <stdio.h>

#include "files.h"

struct json {
	FILE *out;
	int depth;
	bool needs_comma;
};

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_string(struct json *json, const char *key, const char *value); /* NULL gives null */
void json_int(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_raw(struct json *json, const char *key, const char *text);

/* Writes one object, whose members come from fill(), durably and by rename. */
int json_save(const char *dir, const char *name, void (*fill)(struct json *, void *), void *context,
	      enum durability durability);
