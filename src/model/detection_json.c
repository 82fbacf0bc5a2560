/* The part of model.json that belongs to a model of a recording. */
#include "model/format.h"

#include <float.h>

static const json_words REFERENCES = {[REFERENCE_NONE] = "none", [REFERENCE_MEDIAN] = "median"};
static const struct range FINITE = {-FLT_MAX, FLT_MAX};

enum { MOST_COLUMNS = 65536 };

json_t *front_end_pack(const struct model *model)
{
    const struct front_end *front_end = &model->front_end;
    if (front_end->columns == 0)
        return json_null();
    const int count = front_end->group.count, columns = model_wide_columns(model);
    const bool wide = model->margin > 0;
    return json_pack(
        "{s:i, s:o, s:f, s:f, s:s, s:o, s:f, s:s, s:i, s:i, s:o, s:o}",                //
        "columns", front_end->columns,                                                 //
        "channels", json_integers(front_end->group.channels, count),                   //
        "low", front_end->filter.low,                                                  //
        "high", front_end->filter.high,                                                //
        "reference", REFERENCES[front_end->filter.reference],                          //
        "noise", json_numbers(front_end->noise, count),                                //
        "threshold", front_end->threshold,                                             //
        "polarity", POLARITIES[front_end->polarity],                                   //
        "before", front_end->before,                                                   //
        "margin", model->margin,                                                       //
        "wide_centre", wide ? json_numbers(model->wide_centre, columns) : json_null(), //
        "wide_shapes",
        wide ? json_table(model->wide_shapes, model->mixture.dimensions, columns) : json_null());
}

static bool read_channels(const struct json_reader *in, int count, struct front_end *front_end)
{
    double *channels = NULL, *noise = NULL;
    TRY(json_read_whole(in, "recording.columns", count, MOST_COLUMNS, &front_end->columns));
    TRY(json_read_numbers(in, "recording.channels", count,
                          (struct range){0, front_end->columns - 1}, &channels));
    TRY(json_read_numbers(in, "recording.noise", count, (struct range){0, FLT_MAX}, &noise));
    front_end->group.count = count;
    for (int i = 0; i < count; i++) {
        front_end->group.channels[i] = (int)channels[i];
        front_end->noise[i] = noise[i];
    }
    return true;
}

static bool read_detection(const struct json_reader *in, struct front_end *front_end)
{
    int reference = 0, polarity = 0;
    TRY(json_read_number(in, "recording.low", (struct range){FILTER_LOWEST_EDGE, 1e6},
                         &front_end->filter.low));
    TRY(json_read_number(in, "recording.high", (struct range){1, 1e6}, &front_end->filter.high));
    TRY(json_read_number(in, "recording.threshold", (struct range){1, 1e3}, &front_end->threshold));
    TRY(json_read_word(in, "recording.reference", REFERENCES, &reference));
    TRY(json_read_word(in, "recording.polarity", POLARITIES, &polarity));
    front_end->filter.reference = reference;
    front_end->polarity = polarity;
    return true;
}

bool front_end_read(const struct json_reader *in, struct model *model)
{
    struct front_end *front_end = &model->front_end;
    if (json_is_null(json_field(in, "recording")))
        return true;
    if (!json_is_object(json_field(in, "recording")))
        return json_refuse(in, "recording", "null, or an object");
    if (model->kind != KIND_WAVEFORMS || model->channels > GROUP_MOST_CHANNELS ||
        model->samples < 4)
        return json_refuse(in, "recording", "null, for rows like these");
    TRY(json_read_number(in, "sample_rate",
                         (struct range){RECORDING_LOWEST_RATE, RECORDING_HIGHEST_RATE},
                         &front_end->sample_rate));
    TRY(read_channels(in, model->channels, front_end) && read_detection(in, front_end));
    TRY(json_read_whole(in, "recording.before", 1, model->samples - 2, &front_end->before));
    front_end->after = model->samples - front_end->before;
    TRY(json_read_whole(in, "recording.margin", 0, model->basis ? front_end->after : 0,
                        &model->margin));
    return model->margin == 0 ||
           (json_read_numbers(in, "recording.wide_centre", model_wide_columns(model), FINITE,
                              &model->wide_centre) &&
            json_read_table(in, "recording.wide_shapes", model->mixture.dimensions,
                            model_wide_columns(model), FINITE, &model->wide_shapes));
}
