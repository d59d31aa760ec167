#include "doubts.h"

#include <stdarg.h>
#include <stdio.h>

#include "manifest.h"

#define MORE " The output has more."

static struct fact kept;
static bool overflowed;

void doubt(const char *format, ...)
{
	char text[sizeof(kept.value)];
	size_t length = strlen(kept.value);
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printf("Warning: %s\n", text);
	if (length + 1 + strlen(text) + sizeof(MORE) > sizeof(kept.value))
		overflowed = true;
	else
		stpcpy(stpcpy(kept.value + length, length ? " " : ""), text);
}

void doubts_record(void)
{
	if (*kept.value)
		recorder_fact("warning", "%s%s", kept.value, overflowed ? MORE : "");
}
