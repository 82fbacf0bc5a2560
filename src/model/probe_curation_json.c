/* The field "probe.curation" of model.json, which a dense probe's model has once it is curated. */
#include "model/format.h"
#include "types/probe_curation.h"

enum { PART_VALUES = 2 + PROBE_FEATURES + 1 };

json_t *probe_curation_json_pack(const struct probe_model *probe)
{
    const struct probe_curation *curation = probe->curation;
    json_t *parts = json_array();
    for (int i = 0; i < curation->part_count; i++) {
        const struct template_part *part = &curation->parts[i];
        double values[PART_VALUES] = {part->template_id, part->unit};
        for (int j = 0; j < LENGTH(part->weights); j++)
            values[2 + j] = part->weights[j];
        parts = json_appended(parts, json_numbers(values, PART_VALUES));
    }
    return json_pack("{s:i, s:o, s:o}", "templates", template_bank_units(&probe->bank),
                     "unit_templates",
                     json_integers(curation->unit_templates, curation->unit_count), "parts", parts);
}

static bool is_whole(double value, int least, int most)
{
    return value >= least && value <= most && value == trunc(value);
}

static bool read_parts(const struct json_reader *in, int templates, struct probe_curation *curation)
{
    static const char name[] = "curation.parts";
    const int64_t count = (int64_t)json_array_size(json_field(in, name));
    double *values = NULL;
    TRY(json_read_table(in, name, count, PART_VALUES, (struct range){-1e15, 1e15}, &values));
    curation->parts = TAKE(in->pool, struct template_part, count);
    TRY(pool_check(in->pool, in->error));
    for (int last = 0; curation->part_count < count; values += PART_VALUES) {
        if (!is_whole(values[0], last, templates - 1) ||
            !is_whole(values[1], 0, curation->unit_count))
            return json_refuse(in, name, "rows that begin with a template, rising, and a unit");
        struct template_part *part = &curation->parts[curation->part_count++];
        part->template_id = last = (int)values[0];
        part->unit = (int32_t)values[1];
        for (int j = 0; j < LENGTH(part->weights); j++)
            part->weights[j] = (float)values[2 + j];
    }
    return true;
}

bool probe_curation_json_read(const struct json_reader *in, int units, struct probe_model *probe)
{
    static const char name[] = "curation.unit_templates";
    const int templates = template_bank_units(&probe->bank);
    struct probe_curation *curation = TAKE(in->pool, struct probe_curation, 1);
    double *values = NULL;
    TRY(json_read_numbers(in, name, units, (struct range){0, templates - 1}, &values));
    int32_t *unit_templates = TAKE(in->pool, int32_t, units);
    TRY(pool_check(in->pool, in->error));
    for (int i = 0; i < units; i++)
        unit_templates[i] = (int32_t)values[i];
    *curation = (struct probe_curation){.unit_count = units, .unit_templates = unit_templates};
    probe->curation = curation;
    return read_parts(in, templates, curation);
}
