/* Explaining one waveform by a model's templates. match_bank.c lays the model out, and
 * match_waveform.c uses it on either device.
 *
 * This is the classifier's arithmetic, vectorised the other way. The matcher has one waveform at a
 * time, so the lanes go to the features and the components, and not to rows. It is in single
 * precision, as the traces are. */
#pragma once

#include "base/lanes.h"
#include "compute/cluster_operations.h"
#include "types/alignment.h"
#include "types/channel_group.h"

/* The parts of a model that matching needs. A component's template is the waveform that its mean
 * stands for, so it follows any drift. */
struct template_terms {
    const struct alignment *alignment;
    const double *centre, *basis; /* features = basis (waveform - centre); the basis may be NULL */
    struct classifier_terms classifier; /* without `directions` */
    const double *weights;              /* of the components */

    /* template = wide_centre + wide_shapes' features, with `margin` more samples on either side of
     * each channel. Without a basis there are no shapes, and the features are simply added. */
    int margin;
    const double *wide_centre, *wide_shapes;

    const double *noise;     /* of each channel; 0 for one that does not count */
    const double *whitening; /* d x d: makes the features' noise white; NULL if it is already */
};

/* A spike is seldom smaller than the first share of its neuron's template, or larger than the
 * second. A template is drawn within those bounds. */
#define MATCH_SMALLEST 0.55
#define MATCH_LARGEST 1.4

/* What a model makes of a waveform. */
struct match {
    int32_t unit; /* or 0 for an outlier */
    float probability;
    float weight; /* the likeliest component's share of all the spikes, or 0 for an outlier */
    float height; /* of that component's template, in deviations of the noise */
    float size;   /* of the waveform, as a share of that template's */
    float misfit; /* the squared distance from that component, for each dimension */
    int64_t mean; /* that component's, in the waveform's epoch */
    double lag;   /* of the waveform's peak, in samples */
};

/* The components' triangular factors are multiplied this many rows at a time. */
enum { MATCH_PANEL = 4 };

/* It is only read while matching, and has one pointer, so it is easily taken to a GPU. */
struct match_bank {
    int channels, samples, wide_samples;
    int dimensions, components, epochs, units;
    int pitch; /* the components, padded so that a panel is whole runs of lanes */

    bool has_basis, aligned, shared_sign, diagonal;
    enum polarity polarity;
    int peak;
    struct peak_search search;
    float baselines[GROUP_MOST_CHANNELS], channel_weights[GROUP_MOST_CHANNELS];

    double freedom, order, outlier_distance;
    double edges[MOST_EPOCHS];

    /* Where each array begins among the values. Rows that are combined are padded to whole runs. */
    struct {
        int64_t centre, basis;       /* columns; columns x d */
        int64_t wide_centre, shapes; /* wide columns; d x wide columns */
        int64_t origin;              /* d: the features of a flat trace */

        /* W, and then -W mean for each epoch: d x pitch. A full W is panel after panel, each with a
         * row for each column up to its diagonal. */
        int64_t factors, shifts;
        int64_t offsets, weights, units; /* k */

        /* One of each for every mean. A size is the product of a gauge with features - origin. An
         * epoch's gauges are the columns of a matrix, d x padded k. */
        int64_t templates, gauges, heights;
        int64_t scratch; /* d, for laying these out */
        int64_t end;
    } at;
    float *values;
};

static inline HOST_OR_DEVICE int match_padded(int count)
{
    return (count + LANES_RUN - 1) / LANES_RUN * LANES_RUN;
}

/* The bank's values are the pool's. It is usable once that has been checked. */
struct match_bank match_bank_load(const struct template_terms *terms, struct pool *pool);

/* Takes up new values of the mixture and the noise. */
void match_bank_refresh(struct match_bank *bank, const struct template_terms *terms);

/* The means are numbered by component, and within that by epoch. */
static inline HOST_OR_DEVICE float *match_bank_template(const struct match_bank *bank, int64_t mean)
{
    return bank->values + bank->at.templates +
           mean * match_padded(bank->channels * bank->wide_samples);
}

/* Of a component's template in an epoch, in deviations of the noise. */
static inline HOST_OR_DEVICE float match_bank_height(const struct match_bank *bank, int component,
                                                     int epoch)
{
    return bank->values[bank->at.heights + (int64_t)component * bank->epochs + epoch];
}

/* What one thread or warp works in. It serves any bank of the same sizes. */
struct match_room {
    double *heights; /* by lag, like the next two */
    float *near, *smooth;
    float *centred, *features, *sizes, *whitened, *distances, *ranks, *shares;
};

struct match_room match_room_take(const struct match_bank *bank, struct pool *pool);

/* Of a match that is of any use to the caller. */
struct match_bounds {
    double least_height, least_size, most_size;
};

/* The time chooses the epoch. `shares` takes each unit's probability. A waveform that no component
 * could match within the bounds is quickly called an outlier. Either of those two may be NULL. */
ON_DEVICE struct match match_waveform(const struct match_bank *bank, const struct match_room *room,
                                      const float *waveform, double time,
                                      const struct match_bounds *bounds, float *shares);

/* The wide template, at the matched waveform's size and timing. */
ON_DEVICE void match_draw(const struct match_bank *bank, const struct match *match, float *drawn);
