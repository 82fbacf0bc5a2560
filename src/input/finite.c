#include "input/finite.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LANES = 8, STRETCH_BYTES = 1 << 22 };
typedef uint16_t words __attribute__((vector_size(LANES * sizeof(uint16_t))));

/* The exponent's place in a value's top 16 bits, or 0 for an integer. */
static uint16_t exponent_bits(enum dtype dtype)
{
    switch (dtype) {
    case DTYPE_FLOAT16:
        return 0x7c00;
    case DTYPE_FLOAT32:
        return 0x7f80;
    case DTYPE_FLOAT64:
        return 0x7ff0;
    default:
        return 0;
    }
}

/* Whether the values fill the bytes from rows->data on, in whatever order. */
static bool is_dense(const struct rows *rows)
{
    int64_t lengths[] = {rows->count, rows->channels, rows->samples};
    const int64_t strides[] = {rows->row_stride, rows->channel_stride, rows->sample_stride};
    int64_t filled = (int64_t)dtype_size(rows->dtype);
    for (int attempt = 0; attempt < 3 * 3; attempt++)
        if (strides[attempt % 3] == filled) {
            filled *= lengths[attempt % 3];
            lengths[attempt % 3] = 1;
        }
    return lengths[0] * lengths[1] * lengths[2] == 1;
}

/* A value is not finite if its exponent is all ones. Testing the bits as they lie in the file
 * serves every type and order at the speed of memory. */
static bool surely_finite(const struct rows *rows)
{
    const uint16_t exponent = exponent_bits(rows->dtype);
    if (exponent == 0 || rows->count == 0)
        return true;
    TRY(is_dense(rows));
    const size_t size = dtype_size(rows->dtype), step = size / sizeof exponent;
    words mask = {0}, found = {0}, run;
    for (size_t lane = rows->big_endian ? 0 : step - 1; lane < LANES; lane += step)
        mask[lane] = rows->big_endian ? __builtin_bswap16(exponent) : exponent;

    const char *bytes = rows->data;
    size_t left = size * rows->count * rows->channels * rows->samples;
    for (; left >= sizeof run; bytes += sizeof run, left -= sizeof run) {
        memcpy(&run, bytes, sizeof run);
        found |= (run & mask) == mask;
    }
    words rest = {0};
    memcpy(&rest, bytes, left);
    found |= (rest & mask) == mask;
    for (int lane = 0; lane < LANES; lane++)
        if (found[lane] && mask[lane])
            return false;
    return true;
}

/* The first row and column have these numbers in the message. */
static bool check(const struct rows *rows, int64_t first, int first_column, bool frames,
                  sieve_error *error)
{
    if (surely_finite(rows))
        return true;
    const struct source source = rows_source(rows);
    AUTO(pool) pool = {0};
    const struct matrix block = matrix_take(&pool, 1, source.columns, PRECISION_DOUBLE);
    TRY(pool_check(&pool, error));
    const double *values = block.values;
    for (int64_t row = 0; row < source.rows; row++) {
        source.read(&source, row, NULL, &block);
        for (int column = 0; column < source.columns; column++)
            if (!isfinite(values[column]))
                return FAIL(error, SIEVE_BAD_INPUT,
                            "%s %" PRId64 ", %s %d (counting from 0) is %s; %s or repair the value",
                            frames ? "sample" : "row", first + row, frames ? "channel" : "column",
                            first_column + column, isnan(values[column]) ? "NaN" : "infinite",
                            frames ? "check input.dtype" : "remove that row");
    }
    return true;
}

bool finite_check(const struct rows *rows, sieve_error *error)
{
    return check(rows, 0, 0, false, error);
}

bool finite_check_stretch(const struct rows *frames, int64_t first, sieve_error *error)
{
    return check(frames, first, 0, true, error);
}

/* A stretch at a time, since a recording may be larger than the memory. */
bool finite_check_frames(const struct dataset *dataset, sieve_error *error)
{
    const struct rows *frames = &dataset->rows;
    const int64_t step = STRETCH_BYTES / (frames->samples * (int64_t)dtype_size(frames->dtype)) + 1;
    const bool by_channel = frames->row_stride < frames->sample_stride;
    for (int64_t first = 0; exponent_bits(frames->dtype) && first < frames->count; first += step) {
        struct rows stretch = *frames;
        stretch.data = (const char *)frames->data + first * frames->row_stride;
        stretch.count = smaller(step, frames->count - first);
        stretch.samples = by_channel ? 1 : frames->samples;
        for (int column = 0; column < frames->samples; column += stretch.samples) {
            TRY(check(&stretch, first, column, true, error));
            stretch.data = (const char *)stretch.data + frames->sample_stride;
        }
        segments_release(dataset, first, stretch.count);
    }
    return true;
}
