# Turns a one-thread cyclictest histogram into "NS COUNT" lines, in rising order.
# Of the overflows only the largest is known, so all are drawn there: never too small.

/^[0-9]/ && $2 + 0 { printf "%d000 %.0f\n", $1 + 0, $2 + 0 }
/^# Max Latencies:/ { max_us = $4 + 0 }
/^# Histogram Overflows:/ && $4 + 0 { printf "%d000 %.0f\n", max_us, $4 + 0 }
