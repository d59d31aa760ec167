/* The times around the recorder's stalls, and the files that hold their events. */
#pragma once

#include "instance.h"
#include "rings.h"
#include "shelf.h"
#include "stalls.h"

struct windows {
	struct range all[MOST_WINDOWS]; /* the most wanted first */
	int64_t cycle_ns[MOST_WINDOWS]; /* when the cycle began that each is for */
	int count, stall_count;		/* the rest are ordinary cycles */
	int64_t until_ns;		/* the end of the last */
	pid_t recorder;			/* the thread that lists them */
};

struct recording {
	const struct instance *instance;
	const struct rings *rings;
	const struct shelf *shelf; /* sorted */
	bool sees_all;
	struct range lasted;
};

/* From the list that stalls_save() writes. */
void windows_read(struct windows *windows, const char *path);

int windows_save(const struct windows *windows, const char *folder, const struct recording *from);
