/* The part of model.json that belongs to a model of a recording. */
#include "model/format.h"

#include <float.h>

static const json_words REFERENCES = {[REFERENCE_NONE] = "none", [REFERENCE_MEDIAN] = "median"};
static const struct range FINITE = {-FLT_MAX, FLT_MAX};

enum { MOST_COLUMNS = 65536 };

static json_t *pack_positions(const struct probe *probe)
{
    if (!probe->positions)
        return json_null();
    json_t *positions = json_array();
    for (const float *pair = probe->positions; pair < probe->positions + 2L * probe->channels;
         pair += 2)
        positions = json_appended(positions, json_pack("[f, f]", pair[0], pair[1]));
    return positions;
}

json_t *detection_pack(const struct model *model)
{
    const struct detection_parameters *detection = &model->detection;
    if (detection->columns == 0)
        return json_null();
    const int count = detection->group.count, columns = model_wide_columns(model);
    const bool wide = model->margin > 0;
    return json_pack(
        "{s:i, s:o, s:o, s:f, s:f, s:s, s:f, s:o*, s:b, s:o, s:f, s:s, s:i, s:i, s:o, s:o}", //
        "columns", detection->columns,                                                       //
        "channels", json_integers(detection->group.channels, count),                         //
        "positions", pack_positions(&detection->group.probe),                                //
        "low", detection->filter.butterworth,                                                //
        "high", detection->filter.high,                                                      //
        "reference", REFERENCES[detection->filter.reference],                                //
        "mains", detection->mains[0],                                                        //
        "second_mains", detection->mains[1] > 0 ? json_real(detection->mains[1]) : NULL,     //
        "version_1_rules", detection->version_1_rules,                                       //
        "noise", json_numbers(detection->noise, model->probe ? 0 : count),                   //
        "threshold", detection->threshold,                                                   //
        "polarity", POLARITIES[detection->polarity],                                         //
        "before", detection->before,                                                         //
        "margin", model->margin,                                                             //
        "wide_centre", wide ? json_numbers(model->wide_centre, columns) : json_null(),       //
        "wide_shapes",
        wide ? json_table(model->wide_shapes, model->mixture.dimensions, columns) : json_null());
}

/* A model of format version 1 has no such field. */
static bool read_positions(const struct json_reader *in, int count, struct probe *probe)
{
    const json_t *field = json_field(in, "recording.positions");
    float *positions = NULL;
    if (field && !json_is_null(field)) {
        double *pairs = NULL;
        TRY(json_read_table(in, "recording.positions", count, 2, FINITE, &pairs));
        positions = TAKE(in->pool, float, 2L * count);
        for (int i = 0; positions && i < 2 * count; i++)
            positions[i] = (float)pairs[i];
    }
    *probe = probe_single_site(count, positions, in->pool);
    return pool_check(in->pool, in->error);
}

static bool read_channels(const struct json_reader *in, int count,
                          struct detection_parameters *detection)
{
    double *channels = NULL, *noise = NULL;
    TRY(json_read_whole(in, "recording.columns", count, MOST_COLUMNS, &detection->columns));
    TRY(json_read_numbers(in, "recording.channels", count,
                          (struct range){0, detection->columns - 1}, &channels));
    const int levels = json_field(in, "probe") ? 0 : count; /* a probe keeps its own */
    TRY(json_read_numbers(in, "recording.noise", levels, (struct range){0, FLT_MAX}, &noise));
    int *columns = TAKE(in->pool, int, count);
    detection->group = (struct channel_group){.count = count, .channels = columns};
    TRY(read_positions(in, count, &detection->group.probe));
    for (int i = 0; i < count; i++)
        columns[i] = (int)channels[i];
    for (int i = 0; i < levels; i++)
        detection->noise[i] = noise[i];
    return true;
}

static bool read_detection(const struct json_reader *in, struct detection_parameters *detection)
{
    int reference = 0, polarity = 0;
    TRY(json_read_number(in, "recording.low", (struct range){FILTER_LOWEST_EDGE, 1e6},
                         &detection->filter.butterworth));
    TRY(json_read_number(in, "recording.high", (struct range){1, 1e6}, &detection->filter.high));
    TRY(json_read_number(in, "recording.threshold", (struct range){1, 1e3}, &detection->threshold));
    TRY(json_read_word(in, "recording.reference", REFERENCES, &reference));
    TRY(json_read_word(in, "recording.polarity", POLARITIES, &polarity));
    detection->filter.reference = reference;
    detection->polarity = polarity;
    return true;
}

static bool read_mains(const struct json_reader *in, const char *key, double *frequency)
{
    TRY(json_read_number(in, key, (struct range){0, MAINS_HIGHEST}, frequency));
    return *frequency == 0 || *frequency >= MAINS_LOWEST ||
           json_refuse(in, key, "0, or at least %g", MAINS_LOWEST);
}

static bool read_cleaning(const struct json_reader *in, struct detection_parameters *detection)
{
    const json_t *rules = json_field(in, "recording.version_1_rules");
    if (!json_is_boolean(rules))
        return json_refuse(in, "recording.version_1_rules", "true or false");
    detection->version_1_rules = json_is_true(rules);
    return read_mains(in, "recording.mains", &detection->mains[0]) &&
           (!json_field(in, "recording.second_mains") ||
            read_mains(in, "recording.second_mains", &detection->mains[1]));
}

bool detection_read(const struct json_reader *in, struct model *model)
{
    struct detection_parameters *detection = &model->detection;
    if (json_is_null(json_field(in, "recording")))
        return true;
    if (!json_is_object(json_field(in, "recording")))
        return json_refuse(in, "recording", "null, or an object");
    if (model->kind != KIND_WAVEFORMS || model->channels > GROUP_MOST_CHANNELS ||
        model->samples < 4)
        return json_refuse(in, "recording", "null, for rows like these");
    TRY(json_read_number(in, "sample_rate",
                         (struct range){RECORDING_LOWEST_RATE, RECORDING_HIGHEST_RATE},
                         &detection->sample_rate));
    TRY(read_channels(in, model->channels, detection) && read_detection(in, detection) &&
        read_cleaning(in, detection));
    TRY(json_read_whole(in, "recording.before", 1, model->samples - 2, &detection->before));
    detection->after = model->samples - detection->before;
    TRY(json_read_whole(in, "recording.margin", 0,
                        model->basis ? detection_most_margin(detection) : 0, &model->margin));
    return model->margin == 0 ||
           (json_read_numbers(in, "recording.wide_centre", model_wide_columns(model), FINITE,
                              &model->wide_centre) &&
            json_read_table(in, "recording.wide_shapes", model->mixture.dimensions,
                            model_wide_columns(model), FINITE, &model->wide_shapes));
}

bool detection_read_channels(const struct json_reader *in, int count,
                             struct detection_parameters *detection)
{
    return json_read_number(in, "sample_rate",
                            (struct range){RECORDING_LOWEST_RATE, RECORDING_HIGHEST_RATE},
                            &detection->sample_rate) &&
           read_channels(in, count, detection) && read_detection(in, detection);
}
