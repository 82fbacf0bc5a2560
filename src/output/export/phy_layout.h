/* How the groups of a result are put together as the one array of channels, the one series of
 * clusters and the one train of spikes that phy expects.
 *
 * phy drops every axis of length 1 as it loads. So there are always two clusters and two channels,
 * if need be empty ones, and there must be two spikes. */
#pragma once

#include "output/export/timeline.h"

enum { PHY_FEWEST = 2 };

struct phy_group {
    const struct export_group *group;
    struct export_means means;
    int first_cluster; /* that of its unassigned spikes. A unit's is this plus its label */
    int first_channel;
};

struct phy_spike {
    int64_t sample, row;
    const struct phy_group *part;
};

struct phy_cluster {
    const struct phy_group *part; /* NULL for one that only pads */
    int label;
};

struct phy_layout {
    struct timeline timeline;
    struct phy_group *parts;
    int part_count;

    int64_t spike_count;
    struct phy_spike *spikes; /* by time */

    int cluster_count;
    struct phy_cluster *clusters;
    int32_t *cluster_channels; /* clusters x width, padded with -1 */

    int channel_count;
    int32_t *columns; /* each channel's place in the recording */
    int32_t *shanks;
    float *positions; /* channels x 2, all different */

    /* Every waveform is padded to this shape, with the peaks at one sample. */
    int width, samples, peak;
    int feature_width; /* the first of a cluster's channels, on which its spikes have features */
    bool has_probe;

    struct pool pool;
};

bool phy_layout_make(const struct export_job *job, struct phy_layout *layout, sieve_error *error);
void phy_layout_free(struct phy_layout *layout);
