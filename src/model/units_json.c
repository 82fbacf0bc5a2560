/* The table of units in model.json. */
#include "model/format.h"

#include <math.h>

json_t *units_pack(const struct model *model)
{
    json_t *table = json_array();
    for (int index = 0; index < model->unit_count; index++) {
        const struct model_unit *unit = &model->units[index];
        table = json_appended(
            table, json_pack("{s:i, s:[], s:s?, s:o}", "number", index + 1, "components", "verdict",
                             unit->curated ? sieve_verdict_name(unit->verdict) : NULL, "parents",
                             json_integers(unit->parents, unit->parent_count)));
    }
    for (int component = 0; table && component < model->mixture.count; component++) {
        json_t *row = json_array_get(table, model->component_units[component] - 1);
        if (json_array_append_new(json_object_get(row, "components"), json_integer(component))) {
            json_decref(table);
            return NULL;
        }
    }
    return table;
}

static bool refuse(const struct json_reader *in, int index, const char *field, const char *demand)
{
    return FAIL(in->error, SIEVE_BAD_INPUT, "unit_table[%d].%s must be %s", index, field, demand);
}

/* -1 unless it is a whole number from 0 to below `limit`. */
static int whole_below(const json_t *value, int limit)
{
    const double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number < limit && number == trunc(number) ? (int)number : -1;
}

static bool read_components(const struct json_reader *in, const json_t *list, int index,
                            struct model *model)
{
    bool valid = json_is_array(list);
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        const int component = whole_below(json_array_get(list, i), model->mixture.count);
        valid = component >= 0 && model->component_units[component] == 0;
        if (valid)
            model->component_units[component] = index + 1;
    }
    return valid || refuse(in, index, "components",
                           "a list of the mixture's components, from 0, that no other unit has");
}

static bool read_parents(const struct json_reader *in, const json_t *list, int index,
                         struct model *model)
{
    struct model_unit *unit = &model->units[index];
    unit->parent_count = (int)json_array_size(list);
    unit->parents = TAKE(in->pool, int32_t, unit->parent_count);
    TRY(pool_check(in->pool, in->error));
    bool valid = json_is_array(list);
    for (int i = 0; valid && i < unit->parent_count; i++) {
        unit->parents[i] = whole_below(json_array_get(list, i), model->unit_count + 1);
        valid = unit->parents[i] > 0 && unit->parents[i] != index + 1;
    }
    return valid || refuse(in, index, "parents", "a list of other units' numbers");
}

static bool read_unit(const struct json_reader *in, const json_t *row, int index,
                      struct model *model)
{
    struct model_unit *unit = &model->units[index];
    if (whole_below(json_object_get(row, "number"), index + 2) != index + 1)
        return refuse(in, index, "number", "its place in the table, from 1");
    const json_t *verdict = json_object_get(row, "verdict");
    unit->curated = !json_is_null(verdict);
    if (unit->curated &&
        !(json_is_string(verdict) && verdict_parse(json_string_value(verdict), &unit->verdict)))
        return refuse(in, index, "verdict",
                      "null, \"good\", \"multi-unit\", \"noise\" or \"unsure\"");
    return read_components(in, json_object_get(row, "components"), index, model) &&
           read_parents(in, json_object_get(row, "parents"), index, model);
}

bool units_read(const struct json_reader *in, struct model *model)
{
    const json_t *table = json_field(in, "unit_table");
    if (!json_is_array(table) || json_array_size(table) != (size_t)model->unit_count)
        return json_refuse(in, "unit_table", "a list of %d units", model->unit_count);
    model->units = TAKE(in->pool, struct model_unit, model->unit_count);
    model->component_units = TAKE(in->pool, int32_t, model->mixture.count);
    TRY(pool_check(in->pool, in->error));
    for (int index = 0; index < model->unit_count; index++)
        TRY(read_unit(in, json_array_get(table, index), index, model));
    for (int component = 0; component < model->mixture.count; component++)
        TRY(model->component_units[component] > 0 ||
            json_refuse(in, "unit_table", "a table in which some unit has component %d",
                        component));
    return true;
}
