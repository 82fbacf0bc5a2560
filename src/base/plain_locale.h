/* Numbers must be read and written in the same way whatever the caller's locale is, so every public
 * function that handles text starts with USE_PLAIN_LOCALE. It affects the calling thread until the
 * end of the scope. */
#pragma once

#include "base/memory.h"

#include <locale.h>

#define USE_PLAIN_LOCALE __attribute__((unused)) AUTO(plain_locale) locale = plain_locale_enter()

struct plain_locale {
    locale_t plain, callers;
};

static inline struct plain_locale plain_locale_enter(void)
{
    /* The "C" locale is built into the C library, so making it allocates nothing. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return (struct plain_locale){plain, uselocale(plain)};
}

static inline void plain_locale_free(struct plain_locale *locale)
{
    uselocale(locale->callers);
    if (locale->plain)
        freelocale(locale->plain);
}
