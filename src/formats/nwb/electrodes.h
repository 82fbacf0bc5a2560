/* What an NWB file says about each channel of a series. */
#pragma once

#include "formats/nwb/series.h"
#include "types/channel_group.h"

/* A number that the file does not give is NaN. */
struct nwb_electrode {
    double microvolts; /* of one count */
    double x, y;       /* on its probe, in micrometres */
    double delay;      /* the share of a frame by which it is sampled late */
    int group;         /* from 0, in the order in which the series meets the groups */
};

struct nwb_electrodes {
    int count, group_count; /* both 0 if the series lists none */
    double microvolts;      /* of one count, before each channel's own factor */
    struct nwb_electrode list[RECORDING_MOST_CHANNELS];
};

bool nwb_electrodes_read(const char *file, const struct nwb_series *series,
                         struct nwb_electrodes *electrodes, sieve_error *error);
