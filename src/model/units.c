#include "model/model.h"
#include "types/probe_curation.h"

#include <strings.h>

bool model_set_units(struct model *model, const int32_t *component_units, int unit_count,
                     sieve_error *error)
{
    int32_t *owners = TAKE(&model->pool, int32_t, model->mixture.count);
    struct model_unit *units = TAKE(&model->pool, struct model_unit, unit_count);
    TRY(pool_check(&model->pool, error));
    for (int component = 0; component < model->mixture.count; component++)
        owners[component] = component_units ? component_units[component] : component + 1;
    for (int index = 0; index < smaller(model->unit_count, unit_count); index++)
        units[index] = model->units[index];
    model->component_units = owners;
    model->units = units;
    model->unit_count = unit_count;
    return true;
}

/* A unit of a dense probe has its own template, unless curation gave that to other units, or it has
 * parts of templates. */
static bool has_no_template(const struct probe_model *probe, int32_t number)
{
    int parts = 0;
    probe_template_parts(probe, number - 1, &parts);
    for (int i = 0; probe->curation && i < probe->curation->part_count; i++)
        TRY(probe->curation->parts[i].unit != number);
    return parts > 0 || number > template_bank_units(&probe->bank);
}

static bool is_retired(const struct model *model, int32_t number)
{
    if (model->probe)
        return has_no_template(model->probe, number);
    for (int component = 0; component < model->mixture.count; component++)
        TRY(model->component_units[component] != number);
    return model->mixture.count > 0;
}

void model_apply_verdicts(const struct model *model, sieve_unit *units)
{
    for (int index = 0; index < model->unit_count; index++)
        if (units[index].spikes == 0 && is_retired(model, index + 1)) {
            units[index].verdict = SIEVE_NOISE;
            units[index].reason = "retired";
        } else if (model->units[index].curated) {
            units[index].verdict = model->units[index].verdict;
            units[index].reason = units[index].verdict == SIEVE_GOOD ? NULL : "curated";
        }
}

bool verdict_parse(const char *name, sieve_verdict *verdict)
{
    for (int i = 0; i < SIEVE_VERDICT_COUNT; i++)
        if (strcasecmp(name, sieve_verdict_name(i)) == 0) {
            *verdict = i;
            return true;
        }
    return false;
}
