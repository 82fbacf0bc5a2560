/* Decimal numbers, with either decimal mark and in any locale. */
#include "formats/text/line.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The largest double, written out by %f, has 315 digits. 19 always fit in 64 bits. */
enum { DIGIT_LIMIT = 400, WORD_DIGITS = 19, POWER_LIMIT = 27, EXPONENT_LIMIT = 100000 };

/* The digits, without leading zeros, times ten to the exponent. */
struct decimal {
    char digits[DIGIT_LIMIT + 32];
    int count;
    uint64_t word; /* the digits as an integer, if they fit */
    int64_t exponent;
};

static bool take_minus(struct text *text)
{
    if (text_is_empty(*text) || is_digit(*text->start) || text_take(text, "+"))
        return false;
    return text_take(text, "-") || text_take(text, "\u2212");
}

/* Returns how many digits it took. */
static int64_t take_digits(struct text *text, struct decimal *number)
{
    const char *const start = text->start, *const end = text->end, *place = start;
    int count = number->count;
    uint64_t word = number->word;
    for (; place < end && is_digit(*place) && count < DIGIT_LIMIT; place++) {
        number->digits[count] = *place;
        word = 10 * word + (uint64_t)(*place - '0');
        count += count > 0 || *place != '0';
    }
    number->count = count;
    number->word = word;
    text->start = place;
    return place - start;
}

static bool take_exponent(struct text *text, int64_t *exponent)
{
    const bool negative = take_minus(text);
    const char *start = text->start;
    int64_t magnitude = 0;
    for (; !text_is_empty(*text) && is_digit(*text->start); text->start++)
        if (magnitude < EXPONENT_LIMIT)
            magnitude = 10 * magnitude + (*text->start - '0');
    *exponent += negative ? -magnitude : magnitude;
    return text->start > start;
}

/* Most numbers need one operation in long double, whose result stands if its own error cannot
 * change the rounding to double. The rest go to strtod, with no decimal mark for a locale to
 * misread. */
static double round_to_double(struct decimal *number)
{
    static const long double powers[POWER_LIMIT + 1] = {
        1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
        1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
        1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};
    if (number->count == 0)
        return 0;
    if (number->count <= WORD_DIGITS && llabs(number->exponent) <= POWER_LIMIT) {
        const long double word = number->word, power = powers[llabs(number->exponent)];
        const long double value = number->exponent < 0 ? word / power : word * power;
        const long double doubt = 2 * LDBL_EPSILON * value;
        if ((double)(value - doubt) == (double)(value + doubt))
            return (double)value;
    }
    snprintf(number->digits + number->count, sizeof number->digits - number->count, "e%lld",
             (long long)number->exponent);
    return strtod(number->digits, NULL);
}

static bool parse_special(struct text field, double *value)
{
    const bool infinite = text_is_one_of(field, (const char *const[]){"inf", "infinity", NULL});
    *value = infinite ? INFINITY : NAN;
    return infinite || text_is_one_of(field, (const char *const[]){"nan", NULL});
}

bool field_to_number(struct text field, char decimal, double *value)
{
    const bool negative = take_minus(&field);
    const struct text unsigned_field = field;
    struct decimal number; /* clearing its digits would cost more than all the rest */
    number.count = 0;
    number.word = 0;
    number.exponent = 0;

    const int64_t whole_digits = take_digits(&field, &number);
    if (!text_is_empty(field) && *field.start == decimal) {
        field.start++;
        number.exponent = -take_digits(&field, &number);
    }
    if (whole_digits == 0 && number.exponent == 0)
        return parse_special(unsigned_field, value);
    if (!text_is_empty(field) && !(text_take(&field, "e") &&
                                   take_exponent(&field, &number.exponent) && text_is_empty(field)))
        return false;
    *value = negative ? -round_to_double(&number) : round_to_double(&number);
    return true;
}
