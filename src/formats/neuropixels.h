/* The geometry of a Neuropixels probe by its part number, for headers that do not give it. */
#pragma once

#include "formats/dataset.h"

struct neuropixels_model {
    const char *parts; /* with a space before and after each */
    int columns, rows; /* on one shank */

    /* In micrometres. The first column lies at the one offset in even rows, and the other in
     * odd. */
    float column_pitch, row_pitch, offsets[2];

    int slots; /* the channels that one converter samples in turn, or 0 if their order is unknown */
};

enum { NEUROPIXELS_1_SLOTS = 12 };

/* NULL for an unknown part. */
const struct neuropixels_model *neuropixels_find(const char *part);

struct contact neuropixels_contact(const struct neuropixels_model *model, int shank, int column,
                                   int row);

/* The slot in which a channel is usually sampled. */
int neuropixels_slot(int slots, int channel);

/* The share of a frame by which a slot is late. */
float neuropixels_delay(int slots, int slot);
