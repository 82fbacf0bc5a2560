/* The parts of quality_assess. Each leaves what it cannot measure as it finds it. */
#pragma once

#include "stages/quality/members.h"
#include "stages/quality/quality.h"

/* The spikes of each unit whose waveforms and features are read. */
enum { UNIT_SAMPLE = 400 };

/* The median magnitude of a standard normal value. */
#define MEDIAN_MAGNITUDE 0.6744897501960817

/* A share of a unit's spikes that are wrong for one cause. Both are 0 where nothing shows it. */
struct error_share {
    double likely;
    double cautious; /* an upper estimate, which allows for the number of spikes */
};

/* What a unit's short intervals say about its source. */
enum firing {
    FIRING_UNCLEAR,
    FIRING_REFRACTORY, /* they begin after a few milliseconds, as a neuron's do */
    FIRING_SPACED,     /* there are none, as between stimuli */
};

/* Whether a unit is one signal that all the wires pick up. */
enum common_signal { COMMON_NO, COMMON_PERHAPS, COMMON_YES };

/* What the verdict needs to know of a unit, beyond its published measures. */
struct findings {
    bool identical;  /* its spikes are all the same */
    bool misshapen;  /* its template is not that of a spike */
    bool faint;      /* it is too small to be told from the many like it */
    bool clock_like; /* its intervals repeat as only a machine's do */
    enum firing firing;
    enum common_signal common_signal;

    struct error_share contamination; /* other neurons' spikes, by the refractory period */
    struct error_share undetected;    /* its neuron's spikes that stayed under the threshold */

    double foreign_neighbours; /* 1 less the hit rate, if enough of its spikes were sampled */

    int32_t other_part;  /* a unit that seems to hold more of its neuron's spikes, or 0 */
    double other_spikes; /* how many all such units hold */
};

/* The units' mean waveforms about their baselines, each on `width` channels. */
struct unit_templates {
    int width, samples;
    const float *values;     /* units x width x samples, or NULL if the rows were features */
    const int32_t *channels; /* units x width on a probe; NULL if all have the same channels */
};

struct assessment {
    const struct sorting *sorting;
    const struct compute_settings *compute;
    int threads;
    const struct members *members; /* by label, so from 0 */
    struct findings *findings;     /* by unit */
    struct unit_templates templates;
    sieve_unit *units;
    struct pool *reasons; /* owns the units' reasons that are not constants */

    /* If the spikes have times that differ. */
    struct valid_time valid;
    double blind_time; /* after a spike, in which a second one of its unit is not found reliably */
    bool fine_clock;   /* false if all the spikes keep to one grid, which is then the timestamps' */
};

/* ---- spike_trains.c ---- */

/* Sets the valid time and the blind time. Measures rate, violations, presence and contamination,
 * and judges the intervals. */
bool measure_trains(struct assessment *assessment, struct period period, struct pool *pool,
                    sieve_error *error);

/* ---- contamination.c ---- */

/* The share of a unit's spikes that are not its neuron's. `rate` is the unit's, in Hz. */
struct error_share contamination_estimate(const struct members *unit, double rate,
                                          double blind_time);

/* ---- waveforms.c ---- */

/* Measures SNR and the undetected share, and judges the shape. */
bool measure_waveforms(const struct assessment *assessment, sieve_error *error);

/* ---- probe.c ---- */

/* The same, on a dense probe. */
void measure_probe_units(const struct assessment *assessment);

/* ---- shifts.c ---- */

/* On a probe, after the SNR and the parts of neurons: finds the units that are missing at some
 * shifts of the tissue. */
bool measure_shifts(const struct assessment *assessment, sieve_error *error);

/* ---- threshold.c ---- */

/* The share of a neuron's spikes that stayed under the threshold. `margins` say by how much up to
 * UNIT_SAMPLE of its unit's spikes passed it, in time order, and `noise` is on their scale. */
struct error_share threshold_loss(const float *margins, int64_t count, double noise);

/* ---- isolation.c and hit_rates.c ---- */

/* Isolation distance and L-ratio. This does not read the members. */
bool measure_isolation(const struct assessment *assessment, sieve_error *error);

/* The nearest-neighbour hit and miss rates. This does not read the members either. */
bool measure_hit_rates(const struct assessment *assessment, sieve_error *error);

/* ---- unit_pairs.c ---- */

/* Finds the units that seem to be parts of one neuron. */
void find_split_neurons(const struct assessment *assessment);

/* Once the units have verdicts: of two that hold the same spikes, the worse becomes noise. */
bool mark_duplicates(const struct assessment *assessment, sieve_error *error);

/* ---- verdict.c ---- */

/* Sets a unit's accuracy, verdict and reason. */
void verdict_decide(const struct findings *findings, struct pool *reasons, sieve_unit *unit);
