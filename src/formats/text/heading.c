#include "formats/text/heading.h"

#include "base/memory.h"

#include <math.h>

enum { NAME_LIMIT = 32 };

/* A rate of 0 stands for the sample rate. */
static const struct unit {
    const char *names[8];
    double per_second;
} units[] = {
    {{""}, NAN},
    {{"s", "sec", "secs", "second", "seconds"}, 1},
    {{"ms", "msec", "millisecond", "milliseconds"}, 1e3},
    {{"us", "usec", "\u00b5s", "\u03bcs", "microsecond", "microseconds"}, 1e6},
    {{"ns", "nanoseconds"}, 1e9},
    {{"min", "minutes"}, 1.0 / 60},
    {{"sample", "samples", "ticks", "frames"}, 0},
};

/* Without spaces and punctuation, so that "Time (ms)" and "time_ms" are one name. */
static struct text squeeze(struct text name, char letters[NAME_LIMIT])
{
    int count = 0;
    while (!text_is_empty(name) && count < NAME_LIMIT) {
        if (text_take(&name, "\u00a0") || text_take(&name, "\uff08") || text_take(&name, "\uff09"))
            continue; /* the no-break space, and full-width brackets */
        const unsigned char character = *name.start++, letter = character | ('a' - 'A');
        if (is_digit((char)character) || (letter >= 'a' && letter <= 'z') || character > 127)
            letters[count++] = (char)character;
    }
    return (struct text){letters, letters + count};
}

static const struct unit *find_unit(struct text letters)
{
    text_take(&letters, "in");
    for (int i = 0; i < LENGTH(units); i++)
        if (text_is_one_of(letters, units[i].names))
            return &units[i];
    return NULL;
}

/* The unit of a name for time, or NULL for any other name, such as "time_12". */
static const struct unit *find_time(struct text letters)
{
    static const char *const stems[] = {"time", "times", "timestamp", "timestamps", "t", "ts"};
    if (!text_take(&letters, "spike") && !text_take(&letters, "event"))
        text_take(&letters, "peak");
    for (int i = 0; i < LENGTH(stems); i++) {
        struct text rest = letters;
        const struct unit *unit = text_take(&rest, stems[i]) ? find_unit(rest) : NULL;
        if (unit)
            return unit;
    }
    return NULL;
}

/* Whether the name is one of the stems, alone or as in "Channel No." and "unit_id". */
static bool is_label(struct text name, const char *const *stems)
{
    static const char *const endings[] = {"",    "s",      "id", "idx", "index", "no",
                                          "num", "number", "nr", "raw", NULL};
    char buffer[NAME_LIMIT];
    const struct text letters = squeeze(name, buffer);
    for (; *stems; stems++) {
        struct text rest = letters;
        if (text_take(&rest, *stems) && text_is_one_of(rest, endings))
            return true;
    }
    return false;
}

bool heading_is_channel(struct text name)
{
    static const char *const stems[] = {"channel", "channelname", "chan", "ch", "electrode",
                                        "elec",    "tetrode",     "wire", NULL};
    return is_label(name, stems);
}

bool heading_is_unit(struct text name)
{
    static const char *const stems[] = {"unit",   "cluster", "label",    "cell",
                                        "neuron", "class",   "sortcode", NULL};
    return is_label(name, stems);
}

enum role heading_role(struct text name)
{
    static const char *const labels[] = {"index", "idx",     "id",         "row",  "unnamed0",
                                         "spike", "spikeid", "spikeindex", "date", NULL};
    char buffer[NAME_LIMIT];
    const struct text letters = squeeze(name, buffer);
    if (find_time(letters))
        return ROLE_TIME;
    return heading_is_unit(name) || heading_is_channel(name) || text_is_one_of(letters, labels)
               ? ROLE_IGNORED
               : ROLE_VALUE;
}

double heading_ticks_per_second(struct text name, double sample_rate)
{
    char buffer[NAME_LIMIT];
    const struct text letters = squeeze(name, buffer);
    const struct unit *unit = find_time(letters);
    unit = unit ? unit : find_unit(letters);
    if (!unit)
        return NAN;
    return unit->per_second == 0 ? sample_rate : unit->per_second;
}
