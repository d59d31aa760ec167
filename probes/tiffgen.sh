#!/bin/sh
# tiffgen under perf: libtiff writes an image through write or io_uring.

# shellcheck source=probes/lib/probe.sh
. "$(dirname "$(readlink -f "$0")")/lib/probe.sh"

workload tiffgen

probe_functions write_image tiff_write
probe_lines_of write_image

record_events jbd2:jbd2_start_commit io_uring:io_uring_create io_uring:io_uring_queue_async_work

main "$@"
