/* NumPy's .npy, versions 1 to 3: a signature, two bytes of version, the header's length in two
 * bytes (four from version 2 on), a Python dictionary as the header, and then the values. */
#include "formats/npy.h"

#include "formats/format.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SIGNATURE "\x93NUMPY"
enum { VERSION_AT = 6, LENGTH_AT = 8, HEADER_LIMIT = 1 << 20, HEADER_ALIGNMENT = 64 };

static const char *const type_codes[] = {
    [DTYPE_INT8] = "i1",    [DTYPE_UINT8] = "u1",   [DTYPE_INT16] = "i2",   [DTYPE_UINT16] = "u2",
    [DTYPE_INT32] = "i4",   [DTYPE_UINT32] = "u4",  [DTYPE_INT64] = "i8",   [DTYPE_UINT64] = "u8",
    [DTYPE_FLOAT16] = "f2", [DTYPE_FLOAT32] = "f4", [DTYPE_FLOAT64] = "f8",
};

struct header {
    size_t size; /* of all that comes before the values */
    bool fortran_order;
    struct strided_array array;
};

static bool damaged(sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT, "its .npy header is damaged; save the array again");
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* The text after `'key':`, or an empty string. */
static const char *find_value(const char *dictionary, const char *key)
{
    const char *place = strstr(dictionary, key);
    if (!place)
        return "";
    place += strlen(key);
    place = skip_spaces(place + strspn(place, "'\""));
    return *place == ':' ? skip_spaces(place + 1) : "";
}

static bool parse_type(const char *text, struct header *header, sieve_error *error)
{
    char name[16];
    if (*text == '[')
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds records with named fields; save the waveforms' field alone");
    if (sscanf(text, "%*1['\"]%15[]<>|=[0-9A-Za-z]", name) != 1)
        return damaged(error);
    header->array.big_endian = name[0] == '>';
    for (int dtype = DTYPE_INT8; dtype < LENGTH(type_codes); dtype++)
        if (strcmp(name + strspn(name, "<>|="), type_codes[dtype]) == 0)
            header->array.dtype = dtype;
    if (header->array.dtype == DTYPE_UNKNOWN)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has the type '%s', not integers or floats of up to 64 bits; save "
                    "array.astype(float), with rows of equal length",
                    name);
    return true;
}

static bool parse_shape(const char *text, struct header *header, sieve_error *error)
{
    if (*text != '(')
        return damaged(error);
    for (text = skip_spaces(text + 1); *text != ')'; header->array.rank++) {
        if (!isdigit((unsigned char)*text))
            return damaged(error);
        char *end = NULL;
        const int64_t length = strtoll(text, &end, 10);
        if (header->array.rank < LENGTH(header->array.shape))
            header->array.shape[header->array.rank] = length;
        text = skip_spaces(end + (*end == 'L')); /* as Python 2 wrote long integers */
        text = skip_spaces(text + (*text == ','));
    }
    return true;
}

static bool parse_header(const struct mapped_file *contents, struct header *header,
                         sieve_error *error)
{
    const unsigned char *bytes = contents->bytes;
    const int version = contents->size > VERSION_AT ? bytes[VERSION_AT] : 1;
    if (version < 1 || version > 3)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is a .npy file of version %d; save it as version 1, 2 or 3", version);
    const size_t start = LENGTH_AT + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    if (contents->size >= start)
        memcpy(&length, bytes + LENGTH_AT, start - LENGTH_AT);
    if (length > HEADER_LIMIT)
        return damaged(error);
    header->size = start + length;
    if (contents->size < header->size)
        return FAIL(error, SIEVE_BAD_INPUT, "is cut short in its header; copy or save it again");

    AUTO(pool) pool = {0};
    const char *dictionary = pool_print(&pool, "%.*s", (int)length, bytes + start);
    TRY(pool_check(&pool, error));
    TRY(parse_type(find_value(dictionary, "descr"), header, error));
    const char *order = find_value(dictionary, "fortran_order");
    header->fortran_order = strncmp(order, "True", 4) == 0;
    if (!header->fortran_order && strncmp(order, "False", 5) != 0)
        return damaged(error);
    return parse_shape(find_value(dictionary, "shape"), header, error);
}

static bool check_length(const struct strided_array *array, size_t held, sieve_error *error)
{
    const int64_t channels = array->rank > 1 ? array->shape[1] : 1;
    const int64_t samples = array->rank > 2 ? array->shape[2] : 1;
    const size_t size = dtype_size(array->dtype), rows = (size_t)array->shape[0];
    const double promised = (double)rows * (double)channels * (double)samples * (double)size;
    if (promised == (double)held && held > 0)
        return true;
    if (array->rank == 1 || (array->rank == 2 && channels > COLUMN_LIMIT))
        return promised == (double)held ||
               FAIL(error, SIEVE_BAD_INPUT,
                    "its header promises %.0f bytes of values, and it holds %zu; copy or save it "
                    "again",
                    promised, held);
    TRY(rows_check_size(channels, samples, error));
    const size_t row_size = size * channels * samples;
    if (held / row_size < rows)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is cut short: its header promises %zu rows, and it holds the bytes of %zu; "
                    "copy or save it again",
                    rows, held / row_size);
    if (held > rows * row_size)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %zu bytes after the %zu rows that its header promises; save all the "
                    "rows as one array",
                    held - rows * row_size, rows);
    return true;
}

static bool recognise(const struct read_request *request)
{
    return mapped_file_starts_with(&request->dataset->contents, SIGNATURE);
}

static bool read_npy(const struct read_request *request, sieve_error *error)
{
    const struct mapped_file *contents = &request->dataset->contents;
    if (!recognise(request))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "does not begin like a .npy file; write it with numpy.save, or set "
                    "input.format to what it is");
    struct header header = {0};
    TRY(parse_header(contents, &header, error));
    struct strided_array *array = &request->dataset->array;
    *array = header.array;
    if (array->rank < 1 || array->rank > 3)
        return FAIL(error, SIEVE_BAD_INPUT, "holds a %d-D array; save %s", array->rank,
                    request->purpose == READ_SPIKES
                        ? "a 2-D (spikes, samples) or a 3-D (spikes, channels, samples) one"
                        : "a vector or a matrix");
    array->data = (const char *)contents->bytes + header.size;
    array->convention = ARRAY_ROWS_FIRST;
    strided_array_pack(array, header.fortran_order);
    return check_length(array, contents->size - header.size, error);
}

const struct format npy_format = {
    .name = "NumPy array",
    .key = FORMAT_NPY,
    .extensions = (const char *const[]){".npy", NULL},
    .recognise = recognise,
    .read = read_npy,
};

bool npy_values(const struct mapped_file *contents, struct rows *values, sieve_error *error)
{
    struct header header = {0};
    TRY(mapped_file_starts_with(contents, SIGNATURE) ? parse_header(contents, &header, error)
                                                     : damaged(error));
    const size_t count = (contents->size - header.size) / dtype_size(header.array.dtype);
    *values = rows_packed((const char *)contents->bytes + header.size, header.array.dtype,
                          (int64_t)count, 1, 1);
    values->big_endian = header.array.big_endian;
    return true;
}

bool npy_waveforms(const struct mapped_file *contents, struct rows *rows, sieve_error *error)
{
    struct header header = {0};
    TRY(npy_values(contents, rows, error) && parse_header(contents, &header, error));
    const int64_t *shape = header.array.shape;
    if (header.array.rank != 3 || header.fortran_order)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is not (spikes, channels, samples) in C's order; set input.format=npy");
    TRY(rows_check_size(shape[1], shape[2], error));
    *rows = rows_packed(rows->data, rows->dtype, rows->count / (shape[1] * shape[2]), (int)shape[1],
                        (int)shape[2]);
    rows->big_endian = header.array.big_endian;
    return true;
}

size_t npy_write_header(FILE *file, const struct array *array)
{
    char shape[LENGTH(array->shape) * sizeof "9223372036854775807,"] = "";
    size_t count = 1;
    for (int axis = 0, used = 0; axis < array->rank; axis++) {
        used += snprintf(shape + used, sizeof shape - used, "%" PRId64 ",", array->shape[axis]);
        count *= (size_t)array->shape[axis];
    }

    /* The longest dictionary fits, so one length serves, padded with spaces. */
    char dictionary[2 * HEADER_ALIGNMENT - LENGTH_AT - 2];
    const int length = sizeof dictionary;
    snprintf(dictionary, sizeof dictionary, "{'descr':'<%.2s','fortran_order':False,'shape':(%s)}",
             type_codes[array->dtype], shape);
    fprintf(file, SIGNATURE "%c%c%c%c%-*s\n", 1, 0, length, 0, length - 1, dictionary);
    return count;
}

bool npy_fill(FILE *file, const void *content)
{
    const struct array *array = content;
    const size_t count = npy_write_header(file, array);
    if (count > 0)
        fwrite(array->values, dtype_size(array->dtype), count, file);
    return true;
}
