#include "formats/nwb/choice.h"

#include <string.h>

/* In Hz. A series below this holds field potentials. */
static const double LOWEST_WIDEBAND_RATE = 7000;

typedef bool series_test(const struct nwb_series *series, const char *name);

/* By its own name, or by as much of its path as tells it from others. */
static bool is_named(const struct nwb_series *series, const char *name)
{
    name += *name == '/';
    const ptrdiff_t start = (ptrdiff_t)strlen(series->path) - (ptrdiff_t)strlen(name);
    return start >= 0 && strcmp(series->path + start, name) == 0 &&
           (start == 0 || series->path[start - 1] == '/');
}

static bool is_wideband(const struct nwb_series *series, const char *folder)
{
    return !series->holds_spikes && series->rate >= LOWEST_WIDEBAND_RATE && series->shape[0] > 0 &&
           strncmp(series->path, folder, strlen(folder)) == 0;
}

static bool holds_spikes(const struct nwb_series *series, const char *unused)
{
    (void)unused;
    return series->holds_spikes;
}

static int count_passing(const struct nwb_catalogue *catalogue, series_test *test, const char *name)
{
    int count = 0;
    for (int i = 0; i < catalogue->count; i++)
        count += test(&catalogue->series[i], name);
    return count;
}

static bool refuse(const struct nwb_catalogue *catalogue, const char *problem, sieve_error *error)
{
    char list[2048] = "";
    for (const struct nwb_series *series = catalogue->series;
         series < catalogue->series + catalogue->count; series++) {
        const size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%.255s (%.71s)", used ? ", " : "",
                 series->path, shape_to_text((int)smaller(series->rank, 3), series->shape).text);
    }
    return FAIL(error, SIEVE_BAD_INPUT, "%s; set input.variable to one of %s", problem, list);
}

/* Acquired series are preferred to processed ones, and a recording to cut spikes. */
bool nwb_choice_make(const struct read_request *request, struct nwb_catalogue *catalogue,
                     sieve_error *error)
{
    const int total = catalogue->count;
    if (total == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds no ElectricalSeries or SpikeEventSeries that can be read; name the NWB "
                    "2 file with the recording or its spikes");
    if (total > NWB_MOST_SERIES)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %d series, and the limit is %d; save them in several files", total,
                    NWB_MOST_SERIES);
    const char *given = request->settings->variable, *name = given;
    series_test *test = is_named;
    if (!given) {
        name = count_passing(catalogue, is_wideband, "acquisition/") ? "acquisition/" : "";
        test = count_passing(catalogue, is_wideband, name) ? is_wideband : holds_spikes;
    }
    const int count = count_passing(catalogue, test, name);
    if (count == 0)
        return refuse(catalogue,
                      given ? "has no such series as input.variable names"
                            : "has no recording that is sampled fast enough for spikes",
                      error);
    if (count > 1 && test != holds_spikes)
        return refuse(catalogue, "has several series that could be meant", error);
    catalogue->count = 0;
    for (int i = 0; i < total; i++)
        if (test(&catalogue->series[i], name))
            catalogue->series[catalogue->count++] = catalogue->series[i];
    if (!given && count < total)
        observer_note(request->observer, "%s: of its %d series, read %s%s (input.variable)",
                      request->dataset->name, total, catalogue->series->path,
                      count > 1 ? " and the others that hold spikes" : "");
    return true;
}
