/* What is learnt from a probe's recording: how its traces are cleaned, how spikes are detected in
 * them, and each unit's template. docs/method/probes.md describes the method. */
#pragma once

#include "settings/filter.h"
#include "types/motion.h"
#include "types/polarity.h"
#include "types/rows.h"
#include "types/sites.h"

enum {
    BASIS_SIZE = 12,   /* time courses that all spikes share */
    TEMPLATE_RANK = 4, /* time courses of one template */
    PHASES = 8,        /* a spike's time is known to this fraction of a sample */
    MOST_KNOTS = 32,
    WINDOW_STEP = 16, /* a window's samples are a multiple of this */
};

/* From frames to traces whose noise is white and has a deviation of 1. */
struct probe_preprocessing {
    int columns; /* of the whole recording */
    double sample_rate;
    struct filter_settings filter;

    struct sites sites;
    int32_t *site_columns; /* each channel's column in the recording */
    int32_t *references;   /* each channel's set for the median reference, from 0, or -1 for none */
    float *delays;         /* how late each channel is sampled, in samples */
    float *noise;          /* of each filtered and referenced channel, in counts */

    int temporal_length; /* odd */
    float *temporal;     /* the symmetric taps that whiten in time */
    float *spatial;      /* sites.count x sites.width: a whitened channel from those of its site */
};

struct probe_detection {
    int samples, before; /* of a spike's window, and of the part before its peak */
    double threshold;    /* in deviations of the noise */
    enum polarity polarity;
    float *basis; /* BASIS_SIZE x samples, orthonormal. The first is the detector's filter */
};

/* A unit's whitened waveform is the sum of TEMPLATE_RANK time courses, each with its own footprint
 * on the channels. The footprints are kept for evenly spaced shifts of the tissue, the knots. */
struct template_bank {
    int count, knots;
    int echoes; /* the last templates: they absorb residuals, and are not units */
    float first_shift, knot_spacing; /* micrometres */

    struct point *positions; /* in the tissue */
    float *rates;            /* spikes a second */
    float *temporal_basis;   /* count x TEMPLATE_RANK x samples, orthonormal in each template */
    int32_t *sites;          /* count x knots */
    float *footprints;       /* count x knots x sites.width x TEMPLATE_RANK */
};

struct probe_model {
    struct probe_preprocessing preprocessing;
    struct probe_detection detection;
    struct template_bank bank; /* template k is unit k + 1 */
    struct motion motion;      /* of the recording that was fitted */
    uint64_t motion_digest;    /* by which that recording is known */

    const struct probe_curation *curation; /* or NULL. It gives the templates other units */
};

/* The relative spread of a neuron's amplitudes about its template, and the bounds on them. */
static const double AMPLITUDE_DEVIATION = 0.12, LEAST_AMPLITUDE = 0.5, MOST_AMPLITUDE = 1.6;

/* The gain in fit that a spike needs to be accepted, for a unit with this rate: twice the log of
 * the prior odds against a spike. */
float template_cost(float rate);

/* The smallest amplitude at which a template reaches that gain, with the tissue at rest. */
float template_threshold(const struct probe_model *model, int template_id);

/* With the tissue at rest. */
float template_energy(const struct probe_model *model, const struct template_bank *bank,
                      int template_id);

/* A template's energy in each of the SITE_MOST_CHANNELS slots of its site, with the tissue at rest,
 * and the channel on which it is greatest. */
void template_energies(const struct probe_model *model, int template_id, float *energies);
int template_peak_channel(const struct probe_model *model, int template_id);

/* Gives arrays to a bank whose count and knots are set. */
bool template_bank_allocate(const struct probe_model *model, struct template_bank *bank,
                            struct pool *pool, sieve_error *error);

/* Between two banks with the same knots, or within one. */
void template_bank_copy(const struct probe_model *model, const struct template_bank *from,
                        int source, const struct template_bank *to, int target);

/* Rounds the footprints, whose finer steps would only lengthen model.json. */
void template_bank_round(const struct probe_model *model, const struct template_bank *bank);

static inline int template_bank_units(const struct template_bank *bank)
{
    return bank->count - bank->echoes;
}

static inline float template_bank_shift(const struct template_bank *bank, int knot)
{
    return bank->first_shift + (float)knot * bank->knot_spacing;
}

/* Where a shift lies among the knots: from 0 to knots - 1. */
HOST_OR_DEVICE static inline float template_bank_place(const struct template_bank *bank,
                                                       float shift)
{
    const float place = (shift - bank->first_shift) / bank->knot_spacing;
    return place > (float)(bank->knots - 1) ? (float)(bank->knots - 1) : place > 0 ? place : 0;
}

static inline float *template_temporal_basis(const struct probe_model *model,
                                             const struct template_bank *bank, int64_t template_id)
{
    return bank->temporal_basis + template_id * TEMPLATE_RANK * model->detection.samples;
}

HOST_OR_DEVICE static inline float *template_footprint(const struct probe_model *model,
                                                       const struct template_bank *bank,
                                                       int64_t template_id, int knot)
{
    return bank->footprints +
           (template_id * bank->knots + knot) * model->preprocessing.sites.width * TEMPLATE_RANK;
}

/* The site of a template when the tissue is at rest. */
HOST_OR_DEVICE static inline int template_site(const struct template_bank *bank,
                                               int64_t template_id)
{
    return bank->sites[template_id * bank->knots + lrintf(template_bank_place(bank, 0))];
}
