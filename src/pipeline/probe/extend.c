/* Templates are learnt afresh from the recording, and paired one to one with the model's. A fresh
 * one that is left over, and is unlike them all, is a neuron that was silent before. Without a
 * template of its own, its spikes would be given to its neighbours. */
#include "pipeline/probe/extend.h"

#include "base/observer.h"
#include "math/assignment.h"
#include "pipeline/probe/fit.h"
#include "pipeline/steps.h"
#include "stages/stitch/comparison.h"
#include "types/probe_curation.h"

/* Limits on the `excess` of a template_comparison. A neuron may have drifted by the first, and a
 * new one differs from every known one by the second. */
static const float MOST_DRIFT = 16, LEAST_NOVELTY = 2;

/* In micrometres: templates that lie farther apart are not compared. */
static const float REACH = 30;

enum { FEWEST_SPIKES = 30 };

/* A model is another tissue's if fewer than one in this many units have a close partner. Distant
 * partners do not count, since chance gives them too. */
enum { UNITS_A_PARTNER = 4 };

struct pairing {
    const struct probe_model *model;
    const struct template_bank *fresh;
    double seconds;
    float *nearest; /* for each fresh template, its least difference from one of the model's */
    int *partners;  /* for each fresh template, one of the model's, or -1 */
};

/* Copies some templates to the end of those that `to` has so far. */
static void append(const struct probe_model *model, const struct template_bank *from, int first,
                   int end, const struct template_bank *to, int *count)
{
    for (int template_id = first; template_id < end; template_id++)
        template_bank_copy(model, from, template_id, to, (*count)++);
}

/* Two templates are compared at the shifts that the tissue took, where the fresh one is known. */
static struct template_support find_support(const struct pairing *pairing, int template_id)
{
    const struct motion *motion = &pairing->model->motion;
    const struct template_bank *fresh = pairing->fresh;
    const int bins = (int)larger(motion->bins, 1);
    struct template_support support = {0};
    for (int bin = 0; bin < bins; bin++) {
        const float shift =
            motion_shift(motion, (bin + 0.5) * MOTION_BIN_SECONDS, fresh->positions[template_id].y);
        support.counts[lrintf(template_bank_place(fresh, shift))] +=
            (float)(fresh->rates[template_id] * pairing->seconds / bins);
    }
    return support;
}

static bool pair_templates(const struct pairing *pairing, sieve_error *error)
{
    const struct probe_model *model = pairing->model;
    const int known = model->bank.count, fresh = pairing->fresh->count;
    AUTO(pool) pool = {0};
    struct template_bank both = model->bank;
    both.count += fresh;
    struct template_support *supports = TAKE(&pool, struct template_support, both.count);
    double *weights = TAKE(&pool, double, ((int64_t)fresh * known));
    TRY(template_bank_allocate(model, &both, &pool, error));
    int count = 0;
    append(model, &model->bank, 0, known, &both, &count);
    append(model, pairing->fresh, 0, fresh, &both, &count);
    for (int i = 0; i < fresh; i++) {
        supports[known + i] = find_support(pairing, i);
        pairing->nearest[i] = INFINITY;
        for (int j = 0; j < known; j++) {
            if (point_distance(both.positions[j], both.positions[known + i]) > REACH)
                continue;
            supports[j] = supports[known + i];
            const float excess =
                templates_compare(model, &both, supports, j, known + i, MOST_DRIFT).excess;
            pairing->nearest[i] = fminf(pairing->nearest[i], excess);
            if (excess < MOST_DRIFT)
                weights[(int64_t)i * known + j] = exp(-sqrt(fmax(excess, 0)));
        }
    }
    return assignment_solve(weights, fresh, known, pairing->partners, error);
}

/* A shank among several may have lost its neurons, and then only gains new units. */
static bool check_tissue(const struct probe_job *job, const struct pairing *pairing,
                         sieve_error *error)
{
    const int known = template_bank_units(&pairing->model->bank);
    const int fresh = template_bank_units(pairing->fresh);
    int paired = 0;
    for (int i = 0; i < fresh; i++)
        paired += pairing->partners[i] >= 0 && pairing->nearest[i] < MOST_DRIFT / 2;
    return job->recording->group_count > 1 || paired >= smaller(known, fresh) / UNITS_A_PARTNER ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: only %d of its %d units are like the model's, as with another animal, another "
                "order of the channels, or a probe that was moved; sort it without -m, or set "
                "input.check_model=false",
                job->recording->name, paired, fresh);
}

static bool is_new(const struct pairing *pairing, int template_id)
{
    return pairing->partners[template_id] < 0 && pairing->nearest[template_id] > LEAST_NOVELTY &&
           pairing->fresh->rates[template_id] * pairing->seconds >= FEWEST_SPIKES;
}

static int count_new(const struct pairing *pairing, int first, int end)
{
    int count = 0;
    for (int template_id = first; template_id < end; template_id++)
        count += is_new(pairing, template_id);
    return count;
}

static void append_new(const struct pairing *pairing, int first, int end,
                       const struct template_bank *to, int *count)
{
    for (int template_id = first; template_id < end; template_id++)
        if (is_new(pairing, template_id))
            template_bank_copy(pairing->model, pairing->fresh, template_id, to, (*count)++);
}

/* The model's units come first, then the new ones, and then the echoes of both. */
static bool join_banks(const struct pairing *pairing, struct template_bank *bank, struct pool *pool,
                       sieve_error *error)
{
    const struct probe_model *model = pairing->model;
    const struct template_bank *fresh = pairing->fresh;
    const int known_units = template_bank_units(&model->bank);
    const int fresh_units = template_bank_units(fresh);
    *bank = model->bank;
    bank->count += count_new(pairing, 0, fresh->count);
    bank->echoes += count_new(pairing, fresh_units, fresh->count);
    TRY(template_bank_allocate(model, bank, pool, error));
    int count = 0;
    append(model, &model->bank, 0, known_units, bank, &count);
    append_new(pairing, 0, fresh_units, bank, &count);
    append(model, &model->bank, known_units, model->bank.count, bank, &count);
    append_new(pairing, fresh_units, fresh->count, bank, &count);
    template_bank_round(model, bank);
    return true;
}

bool probe_extend(const struct probe_job *job, struct probe_model *followed, struct model *model,
                  sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct probe_model fresh = *followed;
    TRY(probe_refit(job, &fresh, &pool, error));
    const struct pairing pairing = {followed, &fresh.bank, scan_valid_seconds(job->recording),
                                    TAKE(&pool, float, fresh.bank.count),
                                    TAKE(&pool, int, fresh.bank.count)};
    TRY(pool_check(&pool, error) && pair_templates(&pairing, error) &&
        check_tissue(job, &pairing, error));
    const int added = count_new(&pairing, 0, template_bank_units(&fresh.bank));
    if (added == 0)
        return true;
    struct probe_model *extended = pool_copy(&model->pool, followed, 1, sizeof *followed);
    TRY(pool_check(&model->pool, error) &&
        join_banks(&pairing, &extended->bank, &model->pool, error) &&
        probe_curation_add_units(extended, added, &model->pool, error) &&
        model_set_units(model, NULL, model->unit_count + added, error));
    model->probe = extended;
    *followed = *extended;
    pipeline_note_new_units(job->observer, job->recording->name, model, added);
    return true;
}
