#include "types/rows.h"

#include "base/wide_vectors.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a little-endian machine is assumed");

/* Values are converted in runs short enough to stay in the first-level cache. */
enum { RUN = 256 };

size_t dtype_size(enum dtype dtype)
{
    static const size_t sizes[] = {
        [DTYPE_INT8] = 1,    [DTYPE_UINT8] = 1,   [DTYPE_INT16] = 2,   [DTYPE_UINT16] = 2,
        [DTYPE_INT32] = 4,   [DTYPE_UINT32] = 4,  [DTYPE_INT64] = 8,   [DTYPE_UINT64] = 8,
        [DTYPE_FLOAT16] = 2, [DTYPE_FLOAT32] = 4, [DTYPE_FLOAT64] = 8,
    };
    return sizes[dtype];
}

const char *dtype_name(enum dtype dtype)
{
    static const char *const names[] = {
        [DTYPE_INT8] = "int8",       [DTYPE_UINT8] = "uint8",     [DTYPE_INT16] = "int16",
        [DTYPE_UINT16] = "uint16",   [DTYPE_INT32] = "int32",     [DTYPE_UINT32] = "uint32",
        [DTYPE_INT64] = "int64",     [DTYPE_UINT64] = "uint64",   [DTYPE_FLOAT16] = "float16",
        [DTYPE_FLOAT32] = "float32", [DTYPE_FLOAT64] = "float64",
    };
    return names[dtype];
}

struct rows rows_packed(const void *data, enum dtype dtype, int64_t count, int channels,
                        int samples)
{
    const int64_t size = (int64_t)dtype_size(dtype);
    return (struct rows){.data = data,
                         .dtype = dtype,
                         .count = count,
                         .channels = channels,
                         .samples = samples,
                         .row_stride = size * samples * channels,
                         .channel_stride = size * samples,
                         .sample_stride = size};
}

struct rows rows_interleaved(const void *data, enum dtype dtype, int64_t count, int channels,
                             int samples)
{
    struct rows rows = rows_packed(data, dtype, count, channels, samples);
    rows.channel_stride = rows.sample_stride;
    rows.sample_stride *= channels;
    return rows;
}

struct rows rows_of_matrix(const struct matrix *matrix)
{
    const enum dtype dtype = matrix->precision == PRECISION_DOUBLE ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    return rows_packed(matrix->values, dtype, matrix->rows, 1, matrix->columns);
}

/* IEEE 754 binary16: a sign, five bits of exponent biased by 15, ten bits of fraction. */
static double from_half(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double special = fraction ? NAN : INFINITY;
    const double finite = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return (bits >> 15 ? -1 : 1) * (exponent == 31 ? special : finite);
}

#define CONVERT_TO(target, type, widen)                                                            \
    for (int i = 0; i < count; i++) {                                                              \
        type value;                                                                                \
        memcpy(&value, bytes + i * sizeof value, sizeof value);                                    \
        ((target *)to)[i] = (target)(widen(value) - centre[i]);                                    \
    }
#define CONVERT(type, widen)                                                                       \
    if (precision == PRECISION_DOUBLE)                                                             \
        CONVERT_TO(double, type, widen)                                                            \
    else                                                                                           \
        CONVERT_TO(float, type, widen)                                                             \
    break

WIDE_VECTORS static void convert(enum dtype dtype, const char *restrict bytes, int count,
                                 const double *restrict centre, enum precision precision,
                                 void *restrict to)
{
    /* clang-format off */
    switch (dtype) {
    case DTYPE_INT8:    CONVERT(int8_t, (double));
    case DTYPE_UINT8:   CONVERT(uint8_t, (double));
    case DTYPE_INT16:   CONVERT(int16_t, (double));
    case DTYPE_UINT16:  CONVERT(uint16_t, (double));
    case DTYPE_INT32:   CONVERT(int32_t, (double));
    case DTYPE_UINT32:  CONVERT(uint32_t, (double));
    case DTYPE_INT64:   CONVERT(int64_t, (double));
    case DTYPE_UINT64:  CONVERT(uint64_t, (double));
    case DTYPE_FLOAT16: CONVERT(uint16_t, from_half);
    case DTYPE_FLOAT32: CONVERT(float, (double));
    default:            CONVERT(double, (double));
    }
    /* clang-format on */
}

/* Values that lie a sample's stride apart, as they would lie packed and little-endian. */
static const char *pack_run(const struct rows *rows, const char *bytes, int count, char *packed)
{
    const int size = (int)dtype_size(rows->dtype), flip = rows->big_endian ? size - 1 : 0;
    if (!rows->big_endian && rows->sample_stride == size)
        return bytes;
    for (int i = 0; i < count; i++)
        for (int byte = 0; byte < size; byte++)
            packed[i * size + (byte ^ flip)] = bytes[i * rows->sample_stride + byte];
    return packed;
}

/* Short rows without gaps are converted several to a run, against copies of the centre. */
static void read_short_rows(const struct rows *rows, int64_t first, const double *centre,
                            const struct matrix *block)
{
    const int columns = block->columns, each = RUN / columns;
    double centres[RUN];
    for (int i = 0; i < each * columns; i++)
        centres[i] = i >= columns ? centres[i - columns] : centre ? centre[i] : 0;
    for (int64_t row = 0; row < block->rows; row += each)
        convert(rows->dtype, (const char *)rows->data + (first + row) * rows->row_stride,
                (int)smaller(each, block->rows - row) * columns, centres, block->precision,
                matrix_slice(block, row, 1).values);
}

static void read_rows(const struct source *source, int64_t first, const double *centre,
                      const struct matrix *block)
{
    static const double zeros[RUN];
    const struct rows *rows = source->context;
    const bool one_line = rows->channel_stride == rows->samples * rows->sample_stride;
    const int64_t size = (int64_t)dtype_size(rows->dtype);
    if (block->rows >= RUN / 4 && source->columns <= RUN / 4 && one_line && !rows->big_endian &&
        rows->sample_stride == size && rows->row_stride == source->columns * size) {
        read_short_rows(rows, first, centre, block);
        return;
    }
    const int line_length = one_line ? source->columns : rows->samples;
    char packed[RUN * sizeof(double)], *to = block->values;
    for (int64_t row = 0; row < block->rows; row++) {
        const char *line = (const char *)rows->data + (first + row) * rows->row_stride;
        for (int start = 0; start < source->columns; start += line_length) {
            for (int done = 0; done < line_length; done += RUN) {
                const int count = (int)smaller(RUN, line_length - done);
                convert(rows->dtype,
                        pack_run(rows, line + done * rows->sample_stride, count, packed), count,
                        centre ? centre + start + done : zeros, block->precision, to);
                to += count * precision_size(block->precision);
            }
            line += rows->channel_stride;
        }
    }
}

struct source rows_source(const struct rows *rows)
{
    const bool single = dtype_size(rows->dtype) <= 2 || rows->dtype == DTYPE_FLOAT32;
    return (struct source){rows->count, rows->channels * rows->samples, read_rows, rows, single};
}

bool rows_copy(const struct rows *rows, enum precision precision, struct pool *pool,
               struct matrix *copy, sieve_error *error)
{
    const struct source source = rows_source(rows);
    *copy = matrix_take(pool, source.rows, source.columns, precision);
    TRY(pool_check(pool, error));
    source.read(&source, 0, NULL, copy);
    return true;
}

bool rows_check_size(int64_t channels, int64_t samples, sieve_error *error)
{
    if (channels == 0 || samples == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "its rows hold no values; save one spike per row");
    if (samples > COLUMN_LIMIT / channels)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "a row has %.0f values, and the limit is %d; if each column is a spike, "
                    "save the transpose",
                    (double)channels * (double)samples, COLUMN_LIMIT);
    return true;
}
