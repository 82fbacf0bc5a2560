/* Opens any input, and gives it as rows together with what the file says about them. */
#pragma once

#include "formats/format.h"
#include "input/recording.h"

/* Either spikes, a dataset for each group, or a recording that joins the datasets. */
struct input {
    const char **paths; /* of the files that were read; ends with NULL */
    int dataset_count;
    struct dataset *datasets;
    int session_file_count;
    struct dataset *session_files; /* that the datasets join, or NULL */
    int piece_count;
    struct dataset *pieces; /* files that were joined to those that continue them, or NULL */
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

/* Read settings->path into the dataset, and then settings->times, one for each of its rows. */
bool read_request_open(const struct read_request *request, sieve_error *error);
bool read_request_add_times(const struct read_request *spikes, sieve_error *error);
