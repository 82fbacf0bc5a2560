/* model.json. docs/results.md describes its fields. */
#include "pipeline/json.h"
#include "pipeline/model.h"

enum { FORMAT_VERSION = 1 };

static const char *const KINDS[] = {[KIND_WAVEFORMS] = "waveforms", [KIND_FEATURES] = "features"};
static const char *const PRECISIONS[] = {
    [PRECISION_SINGLE] = "single", [PRECISION_DOUBLE] = "double"};
static const char *const COVARIANCES[] = {[COVARIANCE_FULL] = "full",
                                          [COVARIANCE_DIAGONAL] = "diagonal",
                                          [COVARIANCE_TIED] = "tied",
                                          [COVARIANCE_SPHERICAL] = "spherical"};

static json_t *pack_mixture(const struct model *model)
{
    const struct mixture *mixture = &model->mixture;
    json_t *units = json_array();
    for (int component = 0; component < mixture->count; component++)
        if (json_array_append_new(units, json_integer(model->units[component]))) {
            json_decref(units);
            return NULL;
        }
    return json_pack(
        "{s:s, s:f, s:o, s:o, s:o, s:o}",                          //
        "covariance", COVARIANCES[mixture->covariance],            //
        "freedom", mixture->freedom,                               //
        "units", units,                                            //
        "weights", json_numbers(mixture->weights, mixture->count), //
        "means", json_table(mixture->means, mixture->count, mixture->dimensions), "covariances",
        json_table(mixture->covariances, mixture->count, mixture_matrix_size(mixture)));
}

bool model_write(FILE *file, const void *content)
{
    const struct model *model = content;
    const int columns = model_columns(model), dimensions = model->mixture.dimensions;
    json_t *basis = model->basis ? json_table(model->basis, dimensions, columns) : json_null();
    return json_write(json_pack("{s:s, s:i, s:s, s:i, s:i, s:s, s:o, s:o, s:o}", //
                                "format", "spikesieve model",                    //
                                "format_version", FORMAT_VERSION,                //
                                "kind", KINDS[model->kind],                      //
                                "channels", model->channels,                     //
                                "samples", model->samples,                       //
                                "precision", PRECISIONS[model->precision],       //
                                "centre", json_numbers(model->centre, columns),  //
                                "basis", basis,                                  //
                                "mixture", pack_mixture(model)),
                      file);
}
