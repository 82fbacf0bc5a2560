/* A series lists its channels as row numbers in the file's one table of electrodes. */
#include "formats/nwb/electrodes.h"

#include "formats/nwb/values.h"

#include <math.h>
#include <string.h>

enum { MOST_TABLE_ROWS = 1 << 20 };

struct request {
    const char *file;
    const struct nwb_series *series;
};

/* The table, and the rows of it that the series names. */
struct selection {
    hid_t table;
    int64_t table_rows;
    int count;
    double *rows;
    bool damaged; /* a column is there, but cannot be read */
    struct pool pool;
};

static void selection_free(struct selection *selection)
{
    pool_free(&selection->pool);
}

/* NULL if the pool fails. */
static const double *select_numbers(struct selection *selection, const char *name)
{
    double *all = TAKE(&selection->pool, double, selection->table_rows);
    double *own = TAKE(&selection->pool, double, selection->count);
    const hid_t column = nwb_dataset(selection->table, name);
    const bool present = all && nwb_numbers(column, selection->table_rows, all);
    selection->damaged |= column >= 0 && !present;
    for (int i = 0; own && i < selection->count; i++)
        own[i] = present ? all[(int64_t)selection->rows[i]] : NAN;
    return own;
}

static bool varies(const double *values, int count)
{
    for (int i = 1; i < count; i++)
        if (fabs(values[i] - values[0]) > 0)
            return true;
    return false;
}

static bool read_columns(struct selection *selection, struct nwb_electrodes *electrodes,
                         sieve_error *error)
{
    const double *x = select_numbers(selection, "rel_x"), *y = select_numbers(selection, "rel_y");
    const double *z = select_numbers(selection, "rel_z");
    const double *delays = select_numbers(selection, "inter_sample_shift");
    const char **names = TAKE(&selection->pool, const char *, selection->table_rows);
    TRY(pool_check(&selection->pool, error));
    /* A flat probe may lie in any two of the three axes. */
    if (varies(z, selection->count) && !varies(y, selection->count))
        y = z;
    else if (varies(z, selection->count) && !varies(x, selection->count))
        x = z;
    const hid_t column = nwb_dataset(selection->table, "group_name");
    const bool named = nwb_texts(column, selection->table_rows, names);
    if (selection->count > 0 && (selection->damaged || (column >= 0 && !named)))
        return nwb_refuse_damaged("the table of electrodes", error);
    for (int i = 0; i < selection->count; i++) {
        int first = 0; /* of its group */
        while (named && strcmp(names[(int64_t)selection->rows[first]],
                               names[(int64_t)selection->rows[i]]) != 0)
            first++;
        const int group = first == i ? electrodes->group_count++ : electrodes->list[first].group;
        electrodes->list[i] = (struct nwb_electrode){NAN, x[i], y[i], delays[i], group};
    }
    return true;
}

static bool select_rows(hid_t series, struct selection *selection, sieve_error *error)
{
    const hid_t region = nwb_dataset(series, "electrodes");
    const int64_t count = larger(0, nwb_count(region));
    if (count > RECORDING_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_INPUT, "has over %d electrodes; save fewer in a series",
                    RECORDING_MOST_CHANNELS);
    selection->table = hdf5.H5Oopen(series, "/general/extracellular_ephys/electrodes", H5P_DEFAULT);
    selection->table_rows = larger(0, nwb_count(nwb_dataset(selection->table, "id")));
    selection->count = (int)count;
    selection->rows = TAKE(&selection->pool, double, count);
    TRY(pool_check(&selection->pool, error));
    bool sound = selection->table_rows <= MOST_TABLE_ROWS &&
                 (count == 0 || nwb_numbers(region, count, selection->rows));
    for (int i = 0; sound && i < count; i++)
        sound = selection->rows[i] >= 0 && selection->rows[i] < (double)selection->table_rows;
    return sound || nwb_refuse_damaged("its list of electrodes", error);
}

static bool read_electrodes(const void *context, void *answer, sieve_error *error)
{
    const struct request *request = context;
    struct nwb_electrodes *electrodes = answer;
    AUTO(selection) selection = {0};
    hid_t series;
    TRY(nwb_open_series(request->file, request->series->path, &series, error) &&
        select_rows(series, &selection, error));
    double *factors = TAKE(&selection.pool, double, selection.count);
    TRY(read_columns(&selection, electrodes, error));
    electrodes->count = selection.count;

    const double volts = nwb_number(nwb_attribute(nwb_dataset(series, "data"), "conversion"), 1);
    const hid_t own = nwb_dataset(series, "channel_conversion");
    if (own >= 0 && !nwb_numbers(own, selection.count, factors))
        return nwb_refuse_damaged("channel_conversion", error);
    /* A conversion of 1 is NWB's default and means that it is unknown, since no converter has a
     * step of one volt. */
    const bool unset = volts == 1 && own < 0 && request->series->dtype < DTYPE_FLOAT16;
    electrodes->microvolts = unset ? NAN : 1e6 * volts;
    for (int i = 0; i < selection.count; i++)
        electrodes->list[i].microvolts = electrodes->microvolts * (own >= 0 ? factors[i] : 1);
    return true;
}

bool nwb_electrodes_read(const char *file, const struct nwb_series *series,
                         struct nwb_electrodes *electrodes, sieve_error *error)
{
    memset(electrodes, 0, sizeof *electrodes);
    return nwb_ask(file, read_electrodes, &(struct request){file, series}, electrodes,
                   sizeof *electrodes, 0, error);
}
