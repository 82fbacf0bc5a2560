/* Everything that sorting learns, and all that is needed to sort more spikes the same way. */
#pragma once

#include "compute/cpu/classify.h"
#include "model/session.h"
#include "model/units.h"
#include "stages/features/align.h"
#include "types/detection_parameters.h"
#include "types/probe_model.h"
#include "types/spikes.h"

/* What a drifting mixture's epochs are measured in. */
enum model_clock { CLOCK_SECONDS, CLOCK_ROWS };

struct model {
    const char *path; /* of the file that it was loaded from, or NULL */
    enum input_kind kind;
    int channels, samples;
    enum precision precision;
    double sample_rate; /* Hz, or 0 */
    double *microvolts; /* that one of its counts stands for on each channel, or NULL */
    double spacing;     /* of the fitted rows, which gives their scale, or 0: see scale.h */

    struct detection_parameters detection; /* of a recording */
    struct alignment alignment;            /* of waveforms */

    /* features = basis (row - centre). Without a basis, the centred row is its own features. */
    double *centre; /* channels x samples */
    double *basis;  /* mixture.dimensions x (channels x samples), or NULL */
    double *shapes; /* like the basis, and leading back: row = centre + shapes' features, nearly */

    /* For a recording: the shapes again, with `margin` more samples on either side of each
     * channel. */
    int margin;
    double *wide_centre, *wide_shapes;

    /* Of a dense probe, and otherwise NULL. Its templates take the place of the alignment, the
     * basis and the mixture's components, and `channels` is the width of a site. */
    const struct probe_model *probe;

    struct mixture mixture;
    struct model_unit *units; /* the table. Only model_set_units changes these three */
    int unit_count;
    int32_t *component_units; /* the number of the unit that each component belongs to */
    double outlier_distance;  /* a row this far from every component, squared, gets no unit. 0: none
                                 does */

    /* What the epochs of a drifting mixture describe: see session.h. */
    enum model_clock clock;
    struct model_session *sessions;
    int session_count;
    int session; /* of the spikes that are being sorted, from 1, or 0 for none. It is not saved */

    struct pool pool;
};

static inline int model_columns(const struct model *model)
{
    return model->channels * model->samples;
}

static inline int model_wide_samples(const struct model *model)
{
    return model->samples + 2 * model->margin;
}

static inline int model_wide_columns(const struct model *model)
{
    return model->channels * model_wide_samples(model);
}

/* Whether the features that are reported are the input's rows as they came, and not centred. */
static inline bool model_keeps_rows(const struct model *model)
{
    return !model->basis && model->kind == KIND_FEATURES;
}

/* What labels a spike from its features. The terms point into the model. */
struct classifier_terms model_classifier_terms(const struct model *model);

/* For sorting a block of spikes at a time, on the calling thread. The model must outlive both, and
 * they are usable once the pool has been checked. */
struct projector *model_projector(const struct model *model, const struct compute_settings *compute,
                                  struct pool *pool);
struct classifier model_classifier(const struct model *model,
                                   const struct compute_settings *compute, struct pool *pool);

void model_free(struct model *model);

/* A copy that owns its arrays, except that a dense probe's `probe` stays the original's. */
bool model_copy(const struct model *model, struct model *duplicate, sieve_error *error);

/* Takes a copy of the gains, which may be NULL. */
bool model_set_gains(struct model *model, const double *microvolts, sieve_error *error);

/* Makes it the model of a dense probe, once its detection parameters are set. The probe's arrays
 * must be in its pool. */
bool model_set_probe(struct model *model, const struct probe_model *probe, sieve_error *error);

/* Completes a model that has only its first four fields, as one with no units. */
bool model_make_empty(struct model *model, sieve_error *error);

/* The spikes' times in the unit of the model's clock, or NULL if they have none. They may be made
 * in `pool`. */
const double *model_times(const struct model *model, const struct spikes *spikes,
                          struct pool *pool);

/* The same on the clock of the epochs' edges, or NULL if the final state applies. */
const double *model_epoch_times(const struct model *model, const struct spikes *spikes,
                                struct pool *pool);

/* A row's features, without alignment. */
void model_project(const struct model *model, int dimensions, const double *row, double *features);

/* The features of a flat waveform. A spike's size is its distance from them. */
void model_origin(const struct model *model, double *features);

/* The weighted mean of a unit's components, in the input's coordinates. */
void model_unit_centre(const struct model *model, int32_t unit, double *row);

/* Writes model.json; a file_filler. */
bool model_write(FILE *file, const void *content);
