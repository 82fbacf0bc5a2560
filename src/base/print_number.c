#include "base/print_number.h"

#include <math.h>
#include <stdio.h>

static const double LARGEST_FIXED = 1e18;

/* Exactly `count` digits, with leading zeros. */
static char *print_digits(char *to, uint64_t value, int count)
{
    for (int i = count - 1; i >= 0; i--, value /= 10)
        to[i] = (char)('0' + value % 10);
    return to + count;
}

/* For up to 2^63, which has 19 digits. */
static char *print_magnitude(char *to, uint64_t value)
{
    int count = 1;
    for (uint64_t limit = 10; value >= limit; limit *= 10)
        count++;
    return print_digits(to, value, count);
}

char *print_integer(char *to, int64_t value)
{
    if (value < 0)
        *to++ = '-';
    return print_magnitude(to, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* The whole part comes off first, exactly, so that a large value's decimals keep their digits. */
char *print_fixed(char *to, double value, int decimals)
{
    static const double scales[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    const double magnitude = fabs(value), scale = scales[decimals];
    if (!(magnitude < LARGEST_FIXED))
        return to + snprintf(to, PRINT_MOST_BYTES, "%.17g", value);
    const int64_t whole = (int64_t)magnitude;
    const int64_t fraction = llrint((magnitude - (double)whole) * scale);
    if (value < 0)
        *to++ = '-';
    to = print_magnitude(to, whole + (fraction == (int64_t)scale));
    *to++ = '.';
    return print_digits(to, fraction, decimals);
}

char *print_seconds(char *to, double seconds)
{
    char *end = print_fixed(to, seconds, 9);
    while (fabs(seconds) < LARGEST_FIXED && end[-1] == '0' && end[-2] != '.')
        end--;
    return end;
}
