#include "json.h"

#include <inttypes.h>
#include <stdlib.h>

/* The length of the well-formed UTF-8 sequence at s, or 0. A path can hold any bytes. */
static int utf8_length(const unsigned char *s)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int length = __builtin_clz(~((uint32_t)s[0] << 24));
	uint32_t code;

	if (s[0] < 0x80)
		return 1;
	if (length < 2 || length > 4)
		return 0;
	code = s[0] & (0x7f >> length);
	for (int i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

static void put_quoted(FILE *out, const char *text)
{
	const unsigned char *s = (const unsigned char *)text;

	fputc('"', out);
	while (*s) {
		int length = utf8_length(s);

		if (!length)
			fputs("\\ufffd", out);
		else if (*s == '"' || *s == '\\')
			fprintf(out, "\\%c", *s);
		else if (*s < ' ')
			fprintf(out, "\\u%04x", *s);
		else
			fwrite(s, 1, length, out);
		s += length ?: 1;
	}
	fputc('"', out);
}

static void put_key(struct json *json, const char *key)
{
	if (json->depth)
		fprintf(json->out, "%s\n%*s", json->needs_comma ? "," : "", 2 * json->depth, "");
	if (key) {
		put_quoted(json->out, key);
		fputs(": ", json->out);
	}
	json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
	put_key(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	json->depth--;
	if (json->needs_comma)
		fprintf(json->out, "\n%*s", 2 * json->depth, "");
	fputc(bracket, json->out);
	json->needs_comma = true;
	if (!json->depth)
		fputc('\n', json->out);
}

void json_raw(struct json *json, const char *key, const char *text)
{
	put_key(json, key);
	fputs(text, json->out);
}

void json_string(struct json *json, const char *key, const char *value)
{
	put_key(json, key);
	if (value)
		put_quoted(json->out, value);
	else
		fputs("null", json->out);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	put_key(json, key);
	fprintf(json->out, "%" PRId64, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	json_raw(json, key, value ? "true" : "false");
}

int json_save(const char *dir, const char *name, void (*fill)(struct json *, void *), void *context,
	      enum durability durability)
{
	char path[PATH_MAX], *text = NULL;
	struct json json = { 0 };
	size_t length;
	int result;

	if (join_path(path, dir, name))
		return -1;
	json.out = open_memstream(&text, &length);
	if (!json.out)
		return cannot_write(path);
	json_open(&json, NULL, '{');
	fill(&json, context);
	json_close(&json, '}');
	result = fclose(json.out) ? cannot_write(path)
				  : replace_file(path, text, length, durability);
	free(text);
	return result;
}
