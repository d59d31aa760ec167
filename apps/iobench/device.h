/* What sysfs says of the block device that a descriptor is, or is on. */
#pragma once

#include "base.h"

bool device_can_poll(int fd);

/* The time that requests, anyone's, have spent at the device, summed. -1 if there is no device. */
int64_t device_queue_ns(int fd);
