/* After its header, a version 5 file is a tree of elements, each a type, a length and that many
 * bytes. An array's elements are its flags, its sizes, its name and then its values or members. */
#include "formats/matlab/check.h"

#include "formats/format.h"
#include "types/matrix.h"

#include <matio.h>
#include <string.h>
#include <zlib.h>

enum { HEADER_SIZE = 128, VERSION_AT = 124, TAG_SIZE = 8, DEEPEST = 64 };

struct element {
    uint32_t type;
    const unsigned char *bytes;
    size_t size;
    bool swapped;
};

static uint32_t word_at(const struct element *element, size_t index)
{
    uint32_t word = 0;
    if (sizeof word * (index + 1) <= element->size)
        memcpy(&word, element->bytes + sizeof word * index, sizeof word);
    return element->swapped ? __builtin_bswap32(word) : word;
}

/* Takes the next element off `rest`. One of up to 4 bytes may share 8 with its tag. */
static bool take(struct element *rest, struct element *next)
{
    TRY(rest->size >= TAG_SIZE);
    const uint32_t first = word_at(rest, 0), small = first >> 16;
    const size_t start = small ? TAG_SIZE / 2 : TAG_SIZE;
    *next = (struct element){first & 0xffff, rest->bytes + start, small ? small : word_at(rest, 1),
                             rest->swapped};
    TRY(next->size <= (small ? start : rest->size - start));
    size_t whole = start + next->size;
    if (next->type != MAT_T_COMPRESSED)
        whole = smaller((int64_t)((whole + 7) / 8 * 8), (int64_t)rest->size);
    rest->bytes += whole;
    rest->size -= whole;
    return true;
}

static bool holds_values(const struct element *values, double count)
{
    static const int sizes[] = {
        [MAT_T_INT8] = 1,  [MAT_T_UINT8] = 1,  [MAT_T_INT16] = 2,  [MAT_T_UINT16] = 2,
        [MAT_T_INT32] = 4, [MAT_T_UINT32] = 4, [MAT_T_SINGLE] = 4, [MAT_T_DOUBLE] = 8,
        [MAT_T_INT64] = 8, [MAT_T_UINT64] = 8};
    return (int)values->type < LENGTH(sizes) && sizes[values->type] > 0 &&
           count * sizes[values->type] == (double)values->size;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it */
static bool is_sound_array(struct element rest, int depth)
{
    struct element flags, sizes, part;
    TRY(rest.type == MAT_T_MATRIX && depth < DEEPEST);
    if (rest.size == 0)
        return true;
    TRY(take(&rest, &flags) && take(&rest, &sizes) && take(&rest, &part));
    const uint32_t class = word_at(&flags, 0) & 0xff;
    double count = 1;
    for (size_t axis = 0; axis < sizes.size / sizeof(uint32_t); axis++)
        count *= word_at(&sizes, axis);
    if (class >= MAT_C_DOUBLE && class <= MAT_C_UINT64)
        return count == 0 || (take(&rest, &part) && holds_values(&part, count));
    if (class == MAT_C_STRUCT) {
        struct element name_length, names;
        TRY(take(&rest, &name_length) && take(&rest, &names));
        const size_t fields = names.size / larger(word_at(&name_length, 0), 1);
        count *= (double)fields;
    } else if (class != MAT_C_CELL) {
        return class != MAT_C_CHAR || count <= (double)rest.size;
    }
    for (size_t member = 0; (double)member < count; member++)
        TRY(take(&rest, &part) && is_sound_array(part, depth + 1));
    return true;
}

static bool check_variable(struct element variable, bool *sound, sieve_error *error)
{
    AUTO(pool) pool = {0};
    if (variable.type == MAT_T_COMPRESSED) {
        unsigned char tag[TAG_SIZE] = {0};
        uLongf size = sizeof tag;
        uncompress(tag, &size, variable.bytes, variable.size);
        struct element inflated = {0, tag, sizeof tag, variable.swapped};
        size = smaller(2L * TAG_SIZE + word_at(&inflated, 1),
                       DEFLATE_BEST_RATIO * (int64_t)variable.size);
        unsigned char *room = TAKE(&pool, unsigned char, (int64_t)size);
        TRY(pool_check(&pool, error));
        const bool whole = uncompress(room, &size, variable.bytes, variable.size) == Z_OK;
        inflated = (struct element){0, room, size, variable.swapped};
        *sound = whole && take(&inflated, &variable) && is_sound_array(variable, 0);
    } else {
        *sound = is_sound_array(variable, 0);
    }
    return true;
}

static bool has_version(const struct mapped_file *contents, const char mark[4])
{
    return contents->size >= HEADER_SIZE &&
           memcmp((const char *)contents->bytes + VERSION_AT, mark, 4) == 0;
}

bool matlab_check(const struct mapped_file *contents, sieve_error *error)
{
    if (has_version(contents, "\0\2IM"))
        return true;
    const bool swapped = has_version(contents, "\1\0MI");
    if (!swapped && !has_version(contents, "\0\1IM"))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is no MATLAB file of version 5 to 7.3; save it with -v7, or set input.format "
                    "to what it is");
    struct element rest = {0, (const unsigned char *)contents->bytes + HEADER_SIZE,
                           contents->size - HEADER_SIZE, swapped};
    for (int number = 1; rest.size > 0; number++) {
        struct element variable;
        bool sound = false;
        TRY(!take(&rest, &variable) || check_variable(variable, &sound, error));
        if (!sound)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "its variable number %d is cut short or damaged; copy or save it again",
                        number);
    }
    return true;
}
