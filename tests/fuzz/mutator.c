/* Most changes of bytes only spoil the syntax of a text, so every other mutation puts an extreme in
 * the place of a number instead. */
#include "base/memory.h"
#include "base/random.h"
#include "formats/text/line.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static bool is_in_number(uint8_t character)
{
    return is_digit((char)character) || character == '.' || character == '-';
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static const char *const extremes[] = {
        "0",     "1",      "2",    "3",     "-1",    "17",     "4096",       "65536",
        "1e-30", "1e-320", "1e30", "-3e38", "1e308", "-1e308", "2147483647", "9223372036854775807"};
    struct random random = random_start(seed, 0);
    const char *extreme = extremes[random_below(&random, LENGTH(extremes))];
    size_t start = random_below(&random, 2 * (int64_t)size + 1);
    while (start < size && !is_digit((char)data[start]))
        start++;
    const size_t length = strlen(extreme);
    if (start >= size || size + length > room)
        return LLVMFuzzerMutate(data, size, room);
    size_t end = start;
    while (start > 0 && is_in_number(data[start - 1]))
        start--;
    while (end < size && is_in_number(data[end]))
        end++;
    memmove(data + start + length, data + end, size - end);
    for (size_t i = 0; i < length; i++)
        data[start + i] = (uint8_t)extreme[i];
    return size - (end - start) + length;
}
