#include "types/probe_model.h"

#include <string.h>

/* The prior odds of a spike are its unit's rate times the span within which two times cannot be
 * told apart. The rate is capped, so that even a fast unit's spikes need some evidence. */
static const double DISTINCT_SECONDS = 0.00005;
static const double HIGHEST_RATE = 20;

float template_cost(float rate)
{
    return (float)(-2 * log(DISTINCT_SECONDS * fmin(rate, HIGHEST_RATE)));
}

float template_energy(const struct probe_model *model, const struct template_bank *bank,
                      int template_id)
{
    const float *footprint =
        template_footprint(model, bank, template_id, (int)lrintf(template_bank_place(bank, 0)));
    float energy = 0;
    for (int i = 0; i < model->preprocessing.sites.width * TEMPLATE_RANK; i++)
        energy += footprint[i] * footprint[i];
    return energy;
}

void template_energies(const struct probe_model *model, int template_id, float *energies)
{
    const struct template_bank *bank = &model->bank;
    const float *footprint =
        template_footprint(model, bank, template_id, (int)lrintf(template_bank_place(bank, 0)));
    memset(energies, 0, SITE_MOST_CHANNELS * sizeof *energies);
    for (int i = 0; i < model->preprocessing.sites.width * TEMPLATE_RANK; i++)
        energies[i / TEMPLATE_RANK] += footprint[i] * footprint[i];
}

int template_peak_channel(const struct probe_model *model, int template_id)
{
    const struct sites *sites = &model->preprocessing.sites;
    const int32_t *channels = sites_channels(sites, template_site(&model->bank, template_id));
    float energies[SITE_MOST_CHANNELS];
    template_energies(model, template_id, energies);
    int best = 0;
    for (int slot = 1; slot < sites->width; slot++)
        best = channels[slot] >= 0 && energies[slot] > energies[best] ? slot : best;
    return channels[best];
}

/* At the best amplitude, an inner product b gains (b + p)^2 / (energy + p) - p, where p is the
 * precision of the amplitude's prior. */
float template_threshold(const struct probe_model *model, int template_id)
{
    const double precision = 1 / (AMPLITUDE_DEVIATION * AMPLITUDE_DEVIATION);
    const double cost = template_cost(model->bank.rates[template_id]);
    const double energy = template_energy(model, &model->bank, template_id) + 1e-9;
    return (float)fmax((sqrt((cost + precision) * (energy + precision)) - precision) / energy,
                       LEAST_AMPLITUDE);
}

bool template_bank_allocate(const struct probe_model *model, struct template_bank *bank,
                            struct pool *pool, sieve_error *error)
{
    const int64_t count = bank->count, knots = count * bank->knots;
    bank->positions = TAKE(pool, struct point, count);
    bank->rates = TAKE(pool, float, count);
    bank->temporal_basis = TAKE(pool, float, (count * TEMPLATE_RANK * model->detection.samples));
    bank->sites = TAKE(pool, int32_t, knots);
    bank->footprints =
        TAKE(pool, float, (knots * model->preprocessing.sites.width * TEMPLATE_RANK));
    return pool_check(pool, error);
}

void template_bank_copy(const struct probe_model *model, const struct template_bank *from,
                        int source, const struct template_bank *to, int target)
{
    const size_t knots = from->knots;
    to->positions[target] = from->positions[source];
    to->rates[target] = from->rates[source];
    memmove(template_temporal_basis(model, to, target),
            template_temporal_basis(model, from, source),
            sizeof(float) * TEMPLATE_RANK * model->detection.samples);
    memmove(to->sites + target * knots, from->sites + source * knots, knots * sizeof *to->sites);
    memmove(template_footprint(model, to, target, 0), template_footprint(model, from, source, 0),
            sizeof(float) * knots * model->preprocessing.sites.width * TEMPLATE_RANK);
}

void template_bank_round(const struct probe_model *model, const struct template_bank *bank)
{
    const float *end = template_footprint(model, bank, bank->count, 0);
    for (float *value = bank->footprints; value < end; value++)
        *value = rintf(*value * 64) / 64;
}
