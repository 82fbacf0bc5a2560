/* The parts of quality_assess. Each leaves what it cannot measure as it finds it: NaN. */
#pragma once

#include "stages/quality/quality.h"

/* One unit's spikes, and what the verdict needs to know of them beyond the published measures. */
struct evidence {
    int64_t *rows; /* rising; they last until the spreads are measured */
    int64_t count;

    bool varies;       /* its spikes are not all the same */
    bool misshapen;    /* its template is not that of a spike */
    bool clipped;      /* many of its spikes stop at the end of the amplifier's range */
    double violations; /* intervals shorter than the refractory period */
    double clearance;  /* of its median peak above the detection threshold, in noise levels */
};

struct assessment {
    const struct sorting *sorting;
    const struct compute_settings *compute;
    struct evidence *evidence; /* per unit */
    sieve_unit *units;
};

/* Rate, violations and presence. */
bool measure_trains(const struct assessment *assessment, sieve_error *error);

/* SNR, clearance and shape. */
bool measure_waveforms(const struct assessment *assessment, sieve_error *error);

/* Isolation distance and L-ratio. This does not read the evidence's rows. */
bool measure_isolation(const struct assessment *assessment, sieve_error *error);

/* The nearest-neighbour hit and miss rates. */
bool measure_hit_rates(const struct assessment *assessment, sieve_error *error);

/* Sets the verdict and its reason. */
void pass_verdict(const struct evidence *evidence, sieve_unit *unit);
