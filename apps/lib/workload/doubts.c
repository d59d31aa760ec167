#include "doubts.h"

#include <stdarg.h>
#include <stdio.h>

#include "manifest.h"
#include "recorder.h"

static struct fact kept;

void doubt(const char *format, ...)
{
	char text[sizeof(kept.value)];
	size_t length = strlen(kept.value);
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printf("Warning: %s\n", text);
	snprintf(kept.value + length, sizeof(kept.value) - length, length ? " %s" : "%s", text);
}

void doubts_record(void)
{
	if (*kept.value)
		recorder_fact("warning", "%s", kept.value);
}
