#include "pipeline/probe/pairing.h"

#include <string.h>

/* Two spikes are the same if their features and amplitudes differ by less than this share of
 * their length. */
static const float SAME_SPIKE = 0.5F;

/* The unit that a row was stored under, or 0 if the model has no such unit. */
static int32_t stored_unit(const struct probe_model *model,
                           const struct stored_probe_spikes *stored, int64_t row)
{
    return stored->labels[row] <= probe_unit_count(model) ? stored->labels[row] : 0;
}

/* The stored features are on the site of the unit that the spike had. They are zeros if that unit
 * was merged from distant ones, and the amplitude alone then tells the spikes apart. */
static float squared_gap(const struct probe_model *model, const struct matched_spike *spike,
                         int32_t unit, const float *features, float amplitude)
{
    const struct matched_spike own = probe_spike_of_unit(model, spike, unit);
    float sum = (own.amplitude - amplitude) * (own.amplitude - amplitude);
    for (int i = 0; i < PROBE_FEATURES; i++)
        sum += (own.features[i] - features[i]) * (own.features[i] - features[i]);
    return sum;
}

/* A spike that only one processor finds lies at the threshold, and so is as likely as not. With no
 * unit it has no template, and is placed at the probe's first contact. */
static struct matched_spike restore(const struct probe_model *model,
                                    const struct stored_probe_spikes *stored, int64_t row)
{
    const int32_t unit = stored_unit(model, stored, row);
    struct matched_spike spike = {.template_id = -1,
                                  .runner_up = -1,
                                  .probability = 0.5F,
                                  .amplitude = (float)stored->amplitudes[row],
                                  .depth = model->preprocessing.sites.positions->y};
    memcpy(spike.features, stored->features + row * PROBE_FEATURES, sizeof spike.features);
    if (unit > 0) {
        const double seconds = (double)stored->frames[row] / model->preprocessing.sample_rate;
        spike.template_id = probe_unit_template(model, unit - 1);
        spike.depth = model->bank.positions[spike.template_id].y;
        spike.depth += motion_shift(&model->motion, seconds, spike.depth);
    }
    return spike;
}

struct matched_spike pairing_find(const struct probe_model *model,
                                  struct stored_probe_spikes *stored, int64_t row, int64_t first,
                                  struct matched_spike *found, int *count)
{
    const float *features = stored->features + row * PROBE_FEATURES;
    const int64_t frame = stored->frames[row] - first;
    const float amplitude = (float)stored->amplitudes[row];
    float least = SAME_SPIKE * SAME_SPIKE * amplitude * amplitude;
    for (int i = 0; i < PROBE_FEATURES; i++)
        least += SAME_SPIKE * SAME_SPIKE * features[i] * features[i];
    int best = -1;
    for (int i = 0; i < *count && found[i].frame <= frame + 1; i++) {
        if (found[i].frame < frame - 1)
            continue;
        const float gap = fminf(
            squared_gap(model, &found[i], stored_unit(model, stored, row), features, amplitude),
            squared_gap(model, &found[i], probe_spike_unit(model, &found[i]), features, amplitude));
        if (gap <= least) {
            least = gap;
            best = i;
        }
    }
    struct matched_spike spike = best < 0 ? restore(model, stored, row) : found[best];
    if (best < 0)
        stored->differing++;
    else
        memmove(found + best, found + best + 1, sizeof *found * (--*count - best));
    spike.frame = frame;
    return spike;
}
