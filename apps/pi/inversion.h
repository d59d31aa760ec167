/* The classic priority inversion, staged in every run: three threads on one CPU. */
#pragma once

#include "base.h"

enum { LOW, MIDDLE, HIGH, INVERSION_THREADS };

/* Gives the team its work, and declares the table "urgent": the high thread's response times. */
int inversion_init(int64_t hog_ns);
