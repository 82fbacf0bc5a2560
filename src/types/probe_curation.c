#include "types/probe_curation.h"

int probe_unit_count(const struct probe_model *model)
{
    return model->curation ? model->curation->unit_count : template_bank_units(&model->bank);
}

int probe_unit_template(const struct probe_model *model, int64_t index)
{
    return model->curation ? model->curation->unit_templates[index] : (int)index;
}

const struct template_part *probe_template_parts(const struct probe_model *model, int template_id,
                                                 int *count)
{
    const struct probe_curation *curation = model->curation;
    *count = 0;
    if (!curation)
        return NULL;
    int first = 0;
    for (int end = curation->part_count; first < end;) {
        const int middle = first + (end - first) / 2;
        if (curation->parts[middle].template_id < template_id)
            first = middle + 1;
        else
            end = middle;
    }
    while (first + *count < curation->part_count &&
           curation->parts[first + *count].template_id == template_id)
        ++*count;
    return curation->parts + first;
}

int32_t probe_template_unit(const struct probe_model *model, int template_id)
{
    int count = 0;
    const struct template_part *parts = probe_template_parts(model, template_id, &count);
    return count > 0 ? parts->unit : template_id + 1;
}

int32_t probe_spike_unit(const struct probe_model *model, const struct matched_spike *spike)
{
    int count = 0;
    const struct template_part *parts = probe_template_parts(model, spike->template_id, &count);
    int32_t unit = spike->template_id + 1;
    float highest = 0;
    for (int i = 0; i < count; i++) {
        float score = parts[i].weights[PROBE_FEATURES];
        for (int j = 0; j < PROBE_FEATURES; j++)
            score += parts[i].weights[j] * spike->features[j];
        if (i == 0 || score > highest) {
            highest = score;
            unit = parts[i].unit;
        }
    }
    return unit;
}

struct matched_spike probe_spike_of_unit(const struct probe_model *model,
                                         const struct matched_spike *spike, int32_t unit)
{
    const struct template_bank *bank = &model->bank;
    const struct sites *sites = &model->preprocessing.sites;
    const int own = unit > 0 ? probe_unit_template(model, unit - 1) : spike->template_id;
    struct matched_spike converted = *spike;
    if (own == spike->template_id || spike->template_id < 0)
        return converted;
    const float energy = template_energy(model, bank, own);
    if (energy > 0)
        converted.amplitude *= sqrtf(template_energy(model, bank, spike->template_id) / energy);
    const int32_t *channels = sites_channels(sites, template_site(bank, own));
    for (int slot = 0; slot < FEATURE_CHANNELS; slot++) {
        const int from =
            slot < sites->width
                ? sites_slot(sites, template_site(bank, spike->template_id), channels[slot])
                : -1;
        for (int j = 0; j < FEATURE_COMPONENTS; j++)
            converted.features[slot * FEATURE_COMPONENTS + j] =
                from >= 0 && from < FEATURE_CHANNELS
                    ? spike->features[from * FEATURE_COMPONENTS + j]
                    : 0;
    }
    return converted;
}

bool probe_curation_add_units(struct probe_model *model, int added, struct pool *pool,
                              sieve_error *error)
{
    const struct probe_curation *old = model->curation;
    if (!old)
        return true;
    struct probe_curation *curation = pool_copy(pool, old, 1, sizeof *old);
    int32_t *templates = TAKE(pool, int32_t, old->unit_count + added);
    struct template_part *parts = TAKE(pool, struct template_part, old->part_count + added);
    TRY(pool_check(pool, error));
    for (int i = 0; i < old->unit_count; i++)
        templates[i] = old->unit_templates[i];
    for (int i = 0; i < old->part_count; i++)
        parts[i] = old->parts[i];
    for (int left = added; left > 0; left--) {
        const int template_id = template_bank_units(&model->bank) - left;
        templates[curation->unit_count++] = template_id;
        parts[curation->part_count++] =
            (struct template_part){.template_id = template_id, .unit = curation->unit_count};
    }
    curation->unit_templates = templates;
    curation->parts = parts;
    model->curation = curation;
    return true;
}
