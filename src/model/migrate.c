/* Bringing the document of an older model.json up to the present format, so that one reader serves
 * all. A field that a new version adds gets its value for older models here. */
#include "model/format.h"

#include <float.h>
#include <math.h>

static bool set(const struct json_reader *in, json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) == 0 ||
           FAIL(in->error, SIEVE_NO_MEMORY, "out of memory");
}

/* Version 1 had a count of units, and each component's unit in mixture.units. */
static bool add_unit_table(const struct json_reader *in)
{
    int components = 0, units = 0;
    double *numbers = NULL;
    TRY(format_read_counts(in, &components, &units) &&
        json_read_numbers(in, "mixture.units", components, (struct range){1, units}, &numbers));
    AUTO(model) blank = {.mixture.count = components};
    TRY(model_set_units(&blank, NULL, units, in->error));
    for (int component = 0; component < components; component++) {
        blank.component_units[component] = (int32_t)numbers[component];
        if (numbers[component] != trunc(numbers[component]))
            return json_refuse(in, "mixture.units", "whole numbers");
    }
    return set(in, in->document, "unit_table", units_pack(&blank));
}

/* Version 1 had one session, and did not say when that began or ended. */
static bool add_session(const struct json_reader *in)
{
    json_t *drift = json_field(in, "drift");
    return !json_is_object(drift) ||
           set(in, drift, "sessions", json_pack("[[f, f, f]]", -DBL_MAX, DBL_MAX, 0.0));
}

/* Version 1 removed no hum, and found its spikes by fewer rules. */
static bool add_cleaning(const struct json_reader *in)
{
    json_t *recording = json_field(in, "recording");
    return !json_is_object(recording) || (set(in, recording, "mains", json_real(0)) &&
                                          set(in, recording, "version_1_rules", json_true()));
}

/* Version 1, and the first models of version 2, aligned all the channels on one sign, and gave
 * them equal weights. */
static bool complete_alignment(const struct json_reader *in)
{
    json_t *alignment = json_field(in, "alignment");
    if (!json_is_object(alignment))
        return true;
    return (json_object_get(alignment, "shared_sign") ||
            set(in, alignment, "shared_sign", json_true())) &&
           (json_object_get(alignment, "weights") || set(in, alignment, "weights", json_null()));
}

bool format_migrate(const struct json_reader *in, int version)
{
    return complete_alignment(in) &&
           (version >= 2 || (add_unit_table(in) && add_session(in) && add_cleaning(in)));
}
