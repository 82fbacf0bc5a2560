/* The files of web/ that meson.build lists, which embed.sh makes part of the library. */
#pragma once

struct asset {
    const char *name, *text;
};

/* Ends with a NULL name. */
extern const struct asset assets[];
