#include "output/report/page.h"

#include "base/memory.h"
#include "output/report/assets.h"

#include <math.h>
#include <string.h>

static const char *const LIBRARY[] = {"page.js", "palette.js", "axis.js",    "layers.js", "zoom.js",
                                      "plot.js", "table.js",   "scatter.js", NULL};

static const char HEAD[] =
    "<!DOCTYPE html>\n"
    "<html lang=\"en\">\n"
    "<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
    "<title>spikesieve</title>\n";

static const char DATA_START[] = "<script type=\"application/json\" id=\"data\">";

static json_t *base64(const unsigned char *bytes, size_t size)
{
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    AUTO(pool) pool = {0};
    char *text = TAKE(&pool, char, (int64_t)(size / 3 + 1) * 4), *end = text;
    if (!text)
        return NULL;
    for (size_t i = 0; i < size; i += 3) {
        const int bits = bytes[i] << 16 | (i + 1 < size ? bytes[i + 1] << 8 : 0) |
                         (i + 2 < size ? bytes[i + 2] : 0);
        for (int shift = 18; shift >= 0; shift -= 6)
            *end++ = DIGITS[bits >> shift & 63];
    }
    return json_stringn_nocheck(text, (4 * size + 2) / 3); /* without padding */
}

/* web/page.js turns this back into a `type`. */
static json_t *pack_bytes(const char *type, const void *bytes, size_t size)
{
    return json_pack("{s:s, s:o}", "type", type, "base64", base64(bytes, size));
}

json_t *page_text(const char *text)
{
    return pack_bytes("text", text, strlen(text));
}

json_t *page_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *page_floats(const float *values, int64_t count)
{
    return pack_bytes("float32", values, (size_t)count * sizeof *values);
}

json_t *page_counts(const int32_t *values, int64_t count)
{
    int32_t most = 0;
    for (int64_t i = 0; i < count; i++)
        most = values[i] > most ? values[i] : most;
    const int64_t size = most <= UINT8_MAX ? 1 : most <= UINT16_MAX ? 2 : 4;
    AUTO(pool) pool = {0};
    unsigned char *bytes = TAKE(&pool, unsigned char, (count * size));
    if (!bytes)
        return NULL;
    for (int64_t i = 0; i < count * size; i++)
        bytes[i] = (unsigned char)(values[i / size] >> 8 * (i % size));
    return pack_bytes(size == 1   ? "uint8"
                      : size == 2 ? "uint16"
                                  : "int32",
                      bytes, (size_t)(count * size));
}

/* In JSON a '<' can only be within a string. Without any, nothing can end the script element. */
static int write_json(const char *text, size_t size, void *file)
{
    for (const char *angle; (angle = memchr(text, '<', size)); text = angle + 1) {
        fwrite(text, 1, (size_t)(angle - text), file);
        fputs("\\u003c", file);
        size -= (size_t)(angle + 1 - text);
    }
    fwrite(text, 1, size, file);
    return 0;
}

static bool dump_scalar(const json_t *value, FILE *file)
{
    return json_dump_callback(value, write_json, file, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10)) ==
           0;
}

/* Nearly all of a page is base64, which Jansson would search for escapes a letter at a time. */
static bool dump(json_t *value, FILE *file) /* NOLINT(misc-no-recursion) */
{
    const bool array = json_is_array(value);
    if (!array && !json_is_object(value))
        return dump_scalar(value, file);
    fputc(array ? '[' : '{', file);
    for (size_t i = 0; i < json_array_size(value); i++) {
        fputs(i > 0 ? "," : "", file);
        TRY(dump(json_array_get(value, i), file));
    }
    const char *key, *separator = "";
    json_t *member;
    json_object_foreach(value, key, member)
    {
        json_auto_t *name = json_string(key);
        fputs(separator, file);
        TRY(dump_scalar(name, file));
        fputc(':', file);
        if (strcmp(key, "base64") == 0)
            fprintf(file, "\"%s\"", json_string_value(member));
        else
            TRY(dump(member, file));
        separator = ",";
    }
    fputc(array ? ']' : '}', file);
    return true;
}

static void write_asset(FILE *file, const char *tag, const char *name)
{
    for (const struct asset *asset = assets; asset->name; asset++)
        if (strcmp(asset->name, name) == 0)
            fprintf(file, "<%s>\n%s</%s>\n", tag, asset->text, tag);
}

static void write_scripts(FILE *file, const char *const *names)
{
    for (; *names; names++)
        write_asset(file, "script", *names);
}

bool page_write(FILE *file, const char *title, const char *const *scripts, json_t *data)
{
    data = json_merged(
        data, json_pack("{s:o, s:s}", "title", page_text(title), "version", SIEVE_VERSION));
    fputs(HEAD, file);
    write_asset(file, "style", "style.css");
    fputs("<body>\n<noscript>This page is drawn by JavaScript.</noscript>\n", file);
    fputs(DATA_START, file);
    const bool dumped = data && dump(data, file);
    json_decref(data);
    fputs("</script>\n", file);
    write_scripts(file, LIBRARY);
    write_scripts(file, scripts);
    fputs("</body>\n</html>\n", file);
    return dumped;
}

bool page_rewrite(FILE *file, const char *page, size_t size,
                  bool (*edit)(json_t *data, const void *context), const void *context)
{
    const char *start = size > 0 ? memmem(page, size, DATA_START, strlen(DATA_START)) : NULL;
    TRY(start);
    start += strlen(DATA_START);
    const char *end = memchr(start, '<', (size_t)(page + size - start));
    json_auto_t *data = end ? json_loadb(start, (size_t)(end - start), 0, NULL) : NULL;
    TRY(data && edit(data, context));
    fwrite(page, 1, (size_t)(start - page), file);
    TRY(dump(data, file));
    fwrite(end, 1, (size_t)(page + size - end), file);
    return true;
}
