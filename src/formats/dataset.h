/* What one file holds, as its format describes it. */
#pragma once

#include "base/mapped_file.h"
#include "formats/segments.h"
#include "types/channel_group.h"
#include "types/spikes.h"

enum { NO_GROUP = -1, HIGHEST_GROUP = 999999 };

/* An array of one to three axes that comes with no word of what it holds. Strides are in bytes. */
struct strided_array {
    const void *data;
    enum dtype dtype;
    bool big_endian;
    int rank;
    int64_t shape[3], strides[3]; /* a vector has the shape of a single column */

    enum array_convention {
        ARRAY_TABLE,      /* a row is a spike, and never a frame of a recording */
        ARRAY_ROWS_FIRST, /* the first axis counts the spikes, unless it is a recording */
        ARRAY_ANY_ORDER,  /* any axis may count them */
    } convention;
    int samples;      /* on each channel, if the file says; else 0 */
    const char *name; /* for messages, if the file has several arrays; else NULL */
};

/* Gives the array the strides of values that lie without gaps, in C's order or in Fortran's. */
void strided_array_pack(struct strided_array *array, bool column_major);

/* As in "4 x 40 x 2491". */
struct shape_text {
    char text[72];
};
struct shape_text shape_to_text(int rank, const int64_t *shape);

struct dataset {
    const char *name; /* for messages: the path or "stdin", and the label if the file has parts */
    const char *path;
    const struct format *format; /* that read it */

    /* The electrode's number and name, such as 3 and "TT3". A format that knows neither leaves
     * NO_GROUP and NULL, and input_open fills them in. */
    int group;
    const char *label;

    /* A format fills in one of the two, and input/infer makes rows of an array. */
    struct strided_array array;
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
    int timestamp_bits;    /* of a clock that is short enough to run over, or 0 */

    /* When the rig began, in ISO 8601, with a Z only if the format says that it is UTC; or NULL. */
    const char *start_time;

    /* Of the recording that the spikes were cut from, or 0. */
    const int64_t *frames; /* at which they lie in it */
    double duration;
    struct intervals excluded; /* what was left out of it, on the clock of `times` */

    /* Only within the reader: the electrodes of a file that has several. */
    struct dataset *parts;
    int part_count;

    struct mapped_file contents;
    struct pool pool;
};

void dataset_free(struct dataset *dataset);

/* Makes room for `count` parts, which then stand for the file. Each must own its values. */
bool dataset_divide(struct dataset *file, int count, sieve_error *error);

/* The dataset's path with `ending` in place of all from `cut` on: in capitals, if only such a file
 * exists. It is taken from the dataset's pool. */
const char *dataset_companion(struct dataset *dataset, const char *cut, const char *ending);

/* Takes the header's sample rate, if it is a possible one and input.sample_rate gives none. */
void dataset_set_rate(struct dataset *dataset, double rate);

/* Gives every channel the same gain, if it is a possible one. */
bool dataset_set_gain(struct dataset *dataset, double microvolts, sieve_error *error);

/* A dataset of spikes as the pipeline takes it. The view lasts as long as the dataset. */
static inline struct spikes dataset_spikes(const struct dataset *dataset)
{
    return (struct spikes){.name = dataset->name,
                           .rows = dataset->rows,
                           .times = dataset->times,
                           .microvolts = dataset->microvolts,
                           .sample_rate = dataset->sample_rate,
                           .excluded = dataset->excluded,
                           .duration = dataset->duration};
}
