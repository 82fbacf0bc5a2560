/* The one way in: any input, as rows with what the file says about them. */
#pragma once

#include "base/mapped_file.h"
#include "input/recording.h"
#include "types/intervals.h"

enum { NO_GROUP = -1, HIGHEST_GROUP = 999999 };

struct dataset {
    const char *name; /* for messages: the path or "stdin", and the label if the file has parts */
    const char *path;
    const struct format *format; /* that read it */

    /* The electrode's number and name, such as 3 and "TT3". A format that knows neither leaves
     * NO_GROUP and NULL, and input_open fills them in. */
    int group;
    const char *label;

    struct rows rows;
    bool continuous; /* a row is a frame of a recording, not a spike */
    struct segments segments;
    struct frame_callback *callback; /* supplies the frames, if `rows` has no data; else NULL */

    /* Whether the file or the settings fix which axis holds the channels. If not, a matrix is given
     * as one channel, and a 3-D array as (spikes, channels, samples). */
    bool layout_known;
    enum input_kind kind; /* if the format says */

    /* For each channel, the microvolts at the electrode that one count stands for: negative if the
     * rig inverted the signal. NULL if unknown. The rows stay in counts. */
    const double *microvolts;

    double sample_rate; /* Hz, or 0 */
    double *times;      /* seconds, one per row, or NULL */

    /* The times as the rig counted them, one per row, or NULL. */
    int64_t *timestamps;
    double timestamp_rate; /* ticks a second, or 0 if unknown */

    /* Of the recording that the spikes were cut from, or 0. */
    double duration;
    struct intervals excluded; /* what was left out of it, on the clock of `times` */
    uint64_t fingerprint;

    /* Only within the reader: the electrodes of a file that has several. */
    struct dataset *parts;
    int part_count;

    struct mapped_file contents;
    struct pool pool;
};

void dataset_free(struct dataset *dataset);

/* Either spikes, a dataset for each group, or a recording that joins the datasets. */
struct input {
    const char **paths; /* of the files that were read; ends with NULL */
    int dataset_count;
    struct dataset *datasets;
    bool continuous;
    struct recording recording;
    struct pool pool;
};

/* Opens settings->path ("-" is stdin), the later paths and, if given, settings->times. A folder
 * stands for the electrode files in it. Spikes come in the order of their groups. Every value
 * is checked to be finite. An array with a header and no rows is valid; an empty file is not. */
bool input_open(const struct input_settings *settings, const sieve_observer *observer,
                struct input *input, sieve_error *error);

/* The same for an array of the library's caller, which takes the place of the files. Its
 * settings are the given ones, less those that describe a file. */
struct input_settings caller_array_settings(const struct input_settings *given);
bool input_view(const sieve_array *array, const struct input_settings *settings,
                const sieve_observer *observer, struct input *input, sieve_error *error);
void input_free(struct input *input);

/* A view of an open input, for one more sort of it. Freeing it leaves the other as it was. */
bool input_borrow(const struct input *input, struct input *view, sieve_error *error);

/* Whether any of the input comes from stdin or a pipe, and so can be read only once. */
bool input_is_piped(const struct input_settings *settings);

/* If the table names a .npy or text file, reads its values into `pool` and forgets the path. */
bool table_read(struct table_setting *table, struct pool *pool, sieve_error *error);
