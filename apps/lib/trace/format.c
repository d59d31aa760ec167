#include "format.h"

#include <stdlib.h>
#include <string.h>

#include "tracefs.h"

struct tep_event *format_load(struct tep_handle *formats, const char *event)
{
	char *format = tracefs_read("events/%s/format", tracefs_event_folder(event));
	char *system = strndupa(event, strcspn(event, ":"));
	struct tep_event *parsed = NULL;

	if (format)
		tep_parse_format(formats, &parsed, format, strlen(format), system);
	free(format);
	return parsed;
}
