#include "formats/neuralynx/header.h"

#include "base/plain_locale.h"
#include "formats/text/line.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PADDING " \t\""

bool neuralynx_recognise(const struct mapped_file *contents)
{
    return mapped_file_starts_with(contents, "######## Neuralynx");
}

bool neuralynx_header_read(const struct mapped_file *contents, struct neuralynx_header *header,
                           sieve_error *error)
{
    if (contents->size < NEURALYNX_HEADER_SIZE)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %zu bytes, but a Neuralynx header alone has %d; copy it again",
                    contents->size, NEURALYNX_HEADER_SIZE);
    char *lines = memcpy(header->lines, contents->bytes, NEURALYNX_HEADER_SIZE);
    lines[NEURALYNX_HEADER_SIZE] = '\0';
    for (int i = NEURALYNX_HEADER_SIZE - 1; i >= 0; i--)
        if (strchr(lines[i + 1] ? "\r\n" : "\r\n" PADDING, lines[i]))
            lines[i] = '\0';
    return true;
}

const char *neuralynx_text(const struct neuralynx_header *header, const char *key)
{
    const size_t length = strlen(key);
    for (const char *line = header->lines; line < header->lines + NEURALYNX_HEADER_SIZE;
         line += strlen(line) + 1) {
        const char *word = line + strspn(line, PADDING);
        if (*word++ == '-' && strncasecmp(word, key, length) == 0 && strchr(PADDING, word[length]))
            return word + length + strspn(word + length, PADDING);
    }
    return "";
}

int neuralynx_numbers(const struct neuralynx_header *header, const char *key, double *numbers,
                      int most)
{
    USE_PLAIN_LOCALE;
    const char *text = neuralynx_text(header, key);
    int count = 0;
    for (char *end = NULL; count < most; text = end) {
        const double number = strtod(text, &end);
        if (end == text || !strchr(PADDING, *end) || !isfinite(number))
            break;
        numbers[count++] = number;
    }
    return count;
}

static bool read_gains(const struct neuralynx_header *header, int channels, double *microvolts)
{
    const int count = neuralynx_numbers(header, "ADBitVolts", microvolts, channels);
    TRY(count == 1 || count == channels);
    const bool inverted = strcasecmp(neuralynx_text(header, "InputInverted"), "True") == 0;
    for (int i = channels - 1; i >= 0; i--) {
        const double volts = microvolts[count == 1 ? 0 : i];
        TRY(volts >= 1e-15 && volts <= 1);
        microvolts[i] = (inverted ? -1e6 : 1e6) * volts;
    }
    return true;
}

bool neuralynx_describe(const struct neuralynx_header *header, int channels,
                        struct dataset *dataset, sieve_error *error)
{
    const char *name = neuralynx_text(header, "AcqEntName");
    name = *name ? name : neuralynx_text(header, "NLX_Base_Class_Name");
    char plain[129];
    if (sscanf(name, "%128[ -~]", plain) == 1)
        dataset->label = pool_print(&dataset->pool, "%s", plain);
    const char *created = neuralynx_text(header, "TimeCreated");
    struct text rest = {created, strchr(created, '\0')};
    double date[6];
    for (int i = 0; i < LENGTH(date); i++)
        date[i] = text_number(text_take_until(&rest, "/ :"));
    dataset_set_start(dataset, date, false);
    double *microvolts = TAKE(&dataset->pool, double, channels);
    TRY(pool_check(&dataset->pool, error));
    dataset->microvolts = read_gains(header, channels, microvolts) ? microvolts : NULL;
    return true;
}

int neuralynx_stem(const char *name, int *sequel)
{
    const char *end = strrchr(name, '.') ? strrchr(name, '.') : strchr(name, '\0');
    const bool numbered = end - name >= 5 && end[-5] == '_' && strspn(end - 4, "0123456789") == 4;
    *sequel = numbered ? (int)strtol(end - 4, NULL, 10) : 0;
    return (int)(end - name) - (numbered ? 5 : 0);
}
