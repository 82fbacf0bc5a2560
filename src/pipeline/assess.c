#include "pipeline/assess.h"

#include "stages/quality/quality.h"

#include <math.h>

bool assess_units(const struct dataset *dataset, const struct compute_settings *compute,
                  sieve_result *result, sieve_error *error)
{
    const struct model *model = &result->model;
    const struct waveforms waveforms = {.rows = rows_source(&dataset->rows),
                                        .channels = model->channels,
                                        .samples = model->samples,
                                        .baselines = model->alignment.baselines,
                                        .templates = result->templates,
                                        .noise =
                                            dataset->duration > 0 ? model->detection.noise : NULL,
                                        .polarity = model->alignment.polarity,
                                        .peak = model->alignment.peak,
                                        .reach = (int)ceil(model->alignment.width / 2)};
    const struct sorting sorting = {.unit_count = model->unit_count,
                                    .features = result->features,
                                    .labels = result->labels,
                                    .probabilities = result->probabilities,
                                    .expected = result->expected,
                                    .times = dataset->times,
                                    .duration = dataset->duration,
                                    .excluded = dataset->excluded,
                                    .waveforms = model->kind == KIND_WAVEFORMS ? &waveforms : NULL};
    return quality_assess(&sorting, compute, result->units, error);
}
