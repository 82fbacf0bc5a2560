/* What a bare array holds and how it is laid out, read from its values: see
 * docs/reference/arrays.md. */
#pragma once

#include "settings/settings.h"

/* A way to read a row of channels * samples values. */
struct layout {
    int channels, samples;
    bool interleaved; /* sample after sample, rather than channel after channel */
};

struct layout_verdict {
    struct layout layout;
    bool waveforms; /* whether the rows, so read, look like spikes */
    bool ambiguous; /* whether the other axis of a square array does so as well */
};

/* For rows of one channel: the channels within them, in the given order or in either. */
bool layout_of_matrix(const struct rows *rows, enum input_layout order,
                      struct layout_verdict *verdict, sieve_error *error);

/* For rows with two axes: which of them is time. */
bool layout_of_array(const struct rows *rows, struct layout_verdict *verdict, sieve_error *error);

/* Whether the rows look like spikes as they stand. */
bool layout_holds_waveforms(const struct rows *rows, bool *waveforms, sieve_error *error);
