#include "model/format.h"

#include <stdlib.h>
#include <string.h>

static json_t *pack_alignment(const struct model *model)
{
    const struct alignment *alignment = &model->alignment;
    if (model->kind != KIND_WAVEFORMS)
        return json_null();
    json_t *weights =
        alignment->weights ? json_numbers(alignment->weights, alignment->channels) : json_null();
    return json_pack("{s:b, s:s, s:b, s:i, s:f, s:o, s:o}",       //
                     "enabled", alignment->enabled,               //
                     "polarity", POLARITIES[alignment->polarity], //
                     "shared_sign", alignment->shared_sign,       //
                     "peak", alignment->peak,                     //
                     "width", alignment->width,                   //
                     "weights", weights,                          //
                     "baselines", json_numbers(alignment->baselines, alignment->channels));
}

static json_t *pack_gains(const struct model *model)
{
    return model->microvolts ? json_numbers(model->microvolts, model->channels) : json_null();
}

static json_t *pack_axes(const struct model *model, const double *axes)
{
    return axes ? json_table(axes, model->mixture.dimensions, model_columns(model)) : json_null();
}

static json_t *pack_covariances(const struct mixture *mixture)
{
    json_t *table = json_array();
    for (int component = 0; table && component < mixture->count; component++)
        table = json_appended(table, json_numbers(mixture_covariance(mixture, component),
                                                  stored_covariance_size(mixture)));
    return table;
}

static json_t *pack_mixture(const struct model *model)
{
    const struct mixture *mixture = &model->mixture;
    const int count = mixture->count;
    return json_pack("{s:i, s:s, s:f, s:s, s:f, s:f, s:o, s:o, s:o}",                 //
                     "components", count,                                             //
                     "metric", METRICS[mixture->metric.kind],                         //
                     "order", metric_order(mixture->metric),                          //
                     "covariance", COVARIANCES[mixture->covariance],                  //
                     "freedom", mixture->freedom,                                     //
                     "far_away", model->outlier_distance,                             //
                     "weights", json_numbers(mixture->weights, count),                //
                     "means", json_table(mixture->means, count, mixture->dimensions), //
                     "covariances", pack_covariances(mixture));
}

static json_t *pack_sessions(const struct model *model)
{
    json_t *sessions = json_array();
    for (int i = 0; i < model->session_count; i++) {
        const struct model_session *session = &model->sessions[i];
        sessions = json_appended(
            sessions, json_pack("[f, f, f]", session->start, session->stop, session->shift));
    }
    return sessions;
}

static json_t *pack_drift(const struct model *model)
{
    const struct mixture *mixture = &model->mixture;
    if (mixture->epochs == 1)
        return json_null();
    const int64_t steps = (int64_t)mixture->count * mixture->epochs;
    return json_pack("{s:i, s:s, s:o, s:o, s:o}",                                //
                     "epochs", mixture->epochs,                                  //
                     "clock", CLOCKS[model->clock],                              //
                     "sessions", pack_sessions(model),                           //
                     "edges", json_numbers(mixture->edges, mixture->epochs - 1), //
                     "paths", json_table(mixture->paths, steps, mixture->dimensions));
}

static json_t *pack_classifier(const struct model *model)
{
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}",                            //
                     "alignment", pack_alignment(model),                          //
                     "centre", json_numbers(model->centre, model_columns(model)), //
                     "basis", pack_axes(model, model->basis),                     //
                     "shapes", pack_axes(model, model->shapes),                   //
                     "mixture", pack_mixture(model),                              //
                     "drift", pack_drift(model));
}

bool model_write(FILE *file, const void *content)
{
    const struct model *model = content;
    json_t *common =
        json_pack("{s:s, s:i, s:s, s:i, s:i, s:s, s:f, s:o, s:f, s:i, s:i, s:o, s:o}", //
                  "format", MODEL_FORMAT,                                              //
                  "format_version", MODEL_FORMAT_VERSION,                              //
                  "kind", KINDS[model->kind],                                          //
                  "channels", model->channels,                                         //
                  "samples", model->samples,                                           //
                  "precision", PRECISIONS[model->precision],                           //
                  "sample_rate", model->sample_rate,                                   //
                  "microvolts", pack_gains(model),                                     //
                  "spacing", model->spacing,                                           //
                  "features", model->mixture.dimensions,                               //
                  "units", model->unit_count,                                          //
                  "unit_table", units_pack(model),                                     //
                  "recording", detection_pack(model));
    if (!model->probe)
        return json_write(json_merged(common, pack_classifier(model)), file);
    char *fields = json_dumps(common, JSON_INDENT(1) | JSON_EMBED);
    json_decref(common);
    TRY(fields);
    fprintf(file, "{%.*s,\n", (int)strlen(fields) - 1, fields); /* without its last line break */
    free(fields);
    TRY(probe_json_write(model->probe, file));
    fputs("}\n", file);
    return true;
}
