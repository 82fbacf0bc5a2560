/* Numbers as text, only for files with millions of them. A line of spikes.csv takes 42 ns
 * this way and 390 ns with snprintf, which would add 3.5 s of processor time to ten million spikes.
 * Each function writes at `to`, adds no terminator, and returns the end of what it wrote. */
#pragma once

#include <stdint.h>

/* The room that any one of them needs. */
enum { PRINT_MOST_BYTES = 32 };

char *print_integer(char *to, int64_t value);

/* With 1 to 9 decimals. From 1e18 up, or if it is not finite, the value is written as by %.17g. */
char *print_fixed(char *to, double value, int decimals);

/* To the nearest nanosecond, without trailing zeros but for one after the point. */
char *print_seconds(char *to, double seconds);
