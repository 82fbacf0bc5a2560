#include "pipeline/recording/templates.h"

#include "pipeline/recording/missing_channels.h"

#include <math.h>

/* The least peak that is looked at, as a share of the threshold. */
static const double FAINTEST = 0.75;

static struct template_terms terms_of(const struct model *model, const double *whitening)
{
    return (struct template_terms){
        &model->alignment,
        model->centre,
        model->basis,
        model_classifier_terms(model),
        model->mixture.weights,
        model->margin,
        model->margin ? model->wide_centre : model->centre,
        model->margin ? model->wide_shapes : model->shapes,
        model->detection.noise,
        whitening,
    };
}

static void free_partial(struct partial_bank *partial)
{
    model_free(&partial->model);
    *partial = (struct partial_bank){0};
}

static const struct match_bank *bank_of(const struct partial_bank *partial)
{
    return partial->bank.values ? &partial->bank : NULL;
}

static const struct match_bank *derive_bank(struct templates *templates, uint32_t missing)
{
    struct partial_bank *partial = &templates->partial[templates->next_partial];
    templates->next_partial = (templates->next_partial + 1) % PARTIAL_BANKS;
    free_partial(partial);
    const double *whitening = NULL;
    if (missing_channels_model(templates->model, missing, &partial->model, &whitening,
                               &(sieve_error){0})) {
        const struct template_terms terms = terms_of(&partial->model, whitening);
        partial->bank = match_bank_load(&terms, &partial->model.pool);
    }
    partial->missing = missing;
    templates->failed |= !bank_of(partial);
    return bank_of(partial);
}

static const struct match_bank *bank_without(void *context, uint32_t missing)
{
    struct templates *templates = context;
    if (!missing)
        return &templates->bank;
    for (int i = 0; i < PARTIAL_BANKS; i++)
        if (templates->partial[i].missing == missing)
            return bank_of(&templates->partial[i]);
    return missing_channels_allowed(templates->model, missing) ? derive_bank(templates, missing)
                                                               : NULL;
}

static double time_of(void *context, int64_t place)
{
    const struct model *model = ((const struct templates *)context)->model;
    return session_time(model, (double)place / model->detection.sample_rate);
}

/* Peaks too faint for the weakest neuron at its smallest are not worth matching. */
static double least_height(const struct templates *templates)
{
    const struct mixture *mixture = &templates->model->mixture;
    const double threshold = templates->model->detection.threshold;
    double least = threshold;
    for (int component = 0; component < mixture->count; component++)
        for (int epoch = 0; epoch < mixture->epochs; epoch++) {
            const double height = match_bank_height(&templates->bank, component, epoch);
            if (height > MATCHER_NEURON_HEIGHT * threshold)
                least = fmin(least, MATCH_SMALLEST * height);
        }
    return fmax(least, FAINTEST * threshold);
}

bool templates_open(const struct model *model, struct matcher *matcher, struct templates *templates,
                    sieve_error *error)
{
    const struct template_terms terms = terms_of(model, NULL);
    templates->model = model;
    templates->bank = match_bank_load(&terms, &templates->pool);
    const struct match_room room = match_room_take(&templates->bank, &templates->pool);
    TRY(pool_check(&templates->pool, error));
    templates->source = (struct template_source){
        bank_without, time_of, templates, room, model->margin, least_height(templates)};
    matcher->templates = &templates->source;
    return true;
}

void templates_free(struct templates *templates)
{
    for (int i = 0; i < PARTIAL_BANKS; i++)
        free_partial(&templates->partial[i]);
    pool_free(&templates->pool);
}

void templates_refresh(struct templates *templates)
{
    const struct template_terms terms = terms_of(templates->model, NULL);
    match_bank_refresh(&templates->bank, &terms);
    for (int i = 0; i < PARTIAL_BANKS; i++)
        free_partial(&templates->partial[i]);
}

bool templates_check(const struct templates *templates, sieve_error *error)
{
    return !templates->failed || FAIL(error, SIEVE_NO_MEMORY, "out of memory for the templates");
}
