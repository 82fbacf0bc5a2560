/* The field "probe" of model.json, which takes the place of the alignment, the basis and the
 * mixture in a model of a dense probe. docs/reference/models.md describes it. */
#include "base/print_number.h"
#include "model/format.h"
#include "stages/features/temporal_basis.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct range VALUES = {-1e15, 1e15}, POSITIVE = {1e-30, 1e15}, LENGTHS = {-1e6, 1e6};

enum {
    MOST_TEMPLATES = 100000,
    MOST_BINS = 10000000,
    MOST_DEPTHS = 10000,
    MOST_FOOTPRINT = 100000,
    DIGEST_DIGITS = 16
};

/* A model has up to millions of numbers, which Jansson would take seconds over. So they are printed
 * here. */
static void write_integers(FILE *file, const char *name, const int32_t *values, int64_t count)
{
    fprintf(file, ",\n   \"%s\": [", name);
    for (int64_t i = 0; i < count; i++) {
        char text[PRINT_MOST_BYTES + 1], *end = print_integer(text, values[i]);
        *end = ',';
        fwrite_unlocked(text, 1, (size_t)(end - text) + (i + 1 < count), file);
    }
    fputc(']', file);
}

/* Nine digits give a float back exactly. Most are rounded footprints, which nine decimals do. */
static void write_floats(FILE *file, const char *name, const void *list, int64_t count)
{
    fprintf(file, ",\n   \"%s\": [", name);
    for (int64_t i = 0; i < count; i++) {
        const double value = ((const float *)list)[i];
        char text[PRINT_MOST_BYTES + 1];
        char *end = value * 512 == rint(value * 512)
                        ? print_seconds(text, value)
                        : text + snprintf(text, sizeof text, "%.9g", value);
        *end = ',';
        fwrite_unlocked(text, 1, (size_t)(end - text) + (i + 1 < count), file);
    }
    fputc(']', file);
}

static void write_channels(FILE *file, const struct probe_preprocessing *preprocessing)
{
    const struct sites *sites = &preprocessing->sites;
    const int64_t count = sites->count;
    fprintf(file, "  \"sites\": {\n   \"count\": %d, \"width\": %d", sites->count, sites->width);
    write_integers(file, "columns", preprocessing->site_columns, count);
    write_floats(file, "positions", sites->positions, 2 * count);
    write_integers(file, "neighbours", sites->neighbours, count * sites->width);
    write_integers(file, "references", preprocessing->references, count);
    write_floats(file, "delays", preprocessing->delays, count);
    write_floats(file, "noise", preprocessing->noise, count);
    write_floats(file, "spatial", preprocessing->spatial, count * sites->width);
    write_floats(file, "temporal", preprocessing->temporal, preprocessing->temporal_length);
    fputs("\n  },\n", file);
}

static void write_templates(FILE *file, const struct probe_model *probe)
{
    const struct template_bank *bank = &probe->bank;
    const int64_t count = bank->count, ranks = count * TEMPLATE_RANK;
    const int64_t samples = probe->detection.samples;
    fprintf(file,
            "  \"templates\": {\n   \"echoes\": %d, \"knots\": %d, \"first_shift\": %.9g, "
            "\"knot_spacing\": %.9g",
            bank->echoes, bank->knots, bank->first_shift, bank->knot_spacing);
    write_floats(file, "shared_basis", probe->detection.basis, BASIS_SIZE * samples);
    write_floats(file, "positions", bank->positions, 2 * count);
    write_floats(file, "rates", bank->rates, count);
    write_floats(file, "temporal_basis", bank->temporal_basis, ranks * samples);
    write_integers(file, "sites", bank->sites, count * bank->knots);
    write_floats(file, "footprints", bank->footprints,
                 ranks * bank->knots * probe->preprocessing.sites.width);
    fputs("\n  },\n", file);
}

/* The digest is text because most readers of JSON keep only 53 bits of a number. */
static void write_motion(FILE *file, const struct probe_model *probe)
{
    const struct motion *motion = &probe->motion;
    fprintf(file,
            "  \"motion\": {\n   \"digest\": \"%016" PRIx64
            "\", \"bins\": %d, \"depths\": %d, \"lowest\": %.9g, \"highest\": %.9g",
            probe->motion_digest, motion->bins, motion->depths, motion->lowest, motion->highest);
    write_floats(file, "shifts", motion->shifts, (int64_t)motion->bins * motion->depths);
    fputs("\n  }", file);
}

bool probe_json_write(const struct probe_model *probe, FILE *file)
{
    fputs(" \"probe\": {\n", file);
    write_channels(file, &probe->preprocessing);
    write_templates(file, probe);
    write_motion(file, probe);
    if (probe->curation) {
        fputs(",\n  \"curation\": ", file);
        TRY(json_write(probe_curation_json_pack(probe), file));
    }
    fputs("\n }\n", file);
    return true;
}

/* Reads a list as floats or as whole numbers. Both take four bytes. */
static bool read_list(const struct json_reader *in, const char *name, int64_t count,
                      struct range range, bool whole, void *pointer)
{
    AUTO(pool) scratch = {0};
    double *values = NULL;
    TRY(json_read_numbers(&(struct json_reader){in->document, &scratch, in->error}, name, count,
                          range, &values));
    void *list = TAKE(in->pool, float, count);
    TRY(pool_check(in->pool, in->error));
    for (int64_t i = 0; i < count; i++) {
        if (whole && values[i] != trunc(values[i]))
            return json_refuse(in, name, "whole numbers");
        if (whole)
            ((int32_t *)list)[i] = (int32_t)values[i];
        else
            ((float *)list)[i] = (float)values[i];
    }
    memcpy(pointer, (void *)&list, sizeof list);
    return true;
}

#define READ_FLOATS(name, count, range, pointer) read_list(in, name, count, range, false, pointer)
#define READ_WHOLES(name, count, least, most, pointer)                                             \
    read_list(in, name, count, (struct range){least, most}, true, pointer)

static bool read_float(const struct json_reader *in, const char *name, struct range range,
                       float *value)
{
    double number = 0;
    TRY(json_read_number(in, name, range, &number));
    *value = (float)number;
    return true;
}

static bool check_neighbours(const struct json_reader *in, const struct sites *sites)
{
    for (int site = 0; site < sites->count; site++)
        for (int slot = 0; slot < sites->width; slot++) {
            const int channel = sites_channels(sites, site)[slot];
            if ((slot == 0 && channel != site) ||
                (channel >= 0 && sites_slot(sites, site, channel) != slot))
                return json_refuse(in, "sites.neighbours",
                                   "lists that begin with their own channel and repeat none");
        }
    return true;
}

static bool read_channels(const struct json_reader *in, int samples,
                          struct probe_preprocessing *preprocessing)
{
    struct sites *sites = &preprocessing->sites;
    TRY(json_read_whole(in, "sites.count", 1, RECORDING_MOST_CHANNELS, &sites->count) &&
        json_read_whole(in, "sites.width", 1, SITE_MOST_CHANNELS, &sites->width));
    const int64_t count = sites->count, all = count * sites->width;
    const size_t taps = json_array_size(json_field(in, "sites.temporal"));
    if (taps % 2 == 0 || taps > (size_t)samples)
        return json_refuse(in, "sites.temporal", "an odd count of numbers, up to %d", samples);
    preprocessing->temporal_length = (int)taps;
    const struct range delays = {-1, 1};
    return READ_WHOLES("sites.columns", count, 0, preprocessing->columns - 1,
                       &preprocessing->site_columns) &&
           READ_FLOATS("sites.positions", 2 * count, LENGTHS, &sites->positions) &&
           READ_WHOLES("sites.neighbours", all, -1, sites->count - 1, &sites->neighbours) &&
           check_neighbours(in, sites) &&
           READ_WHOLES("sites.references", count, -1, sites->count - 1,
                       &preprocessing->references) &&
           READ_FLOATS("sites.delays", count, delays, &preprocessing->delays) &&
           READ_FLOATS("sites.noise", count, POSITIVE, &preprocessing->noise) &&
           READ_FLOATS("sites.spatial", all, VALUES, &preprocessing->spatial) &&
           READ_FLOATS("sites.temporal", (int64_t)taps, VALUES, &preprocessing->temporal);
}

static bool read_templates(const struct json_reader *in, struct probe_model *probe)
{
    struct template_bank *bank = &probe->bank;
    const struct sites *sites = &probe->preprocessing.sites;
    TRY(json_read_whole(in, "templates.echoes", 0, MOST_TEMPLATES, &bank->echoes));
    bank->count += bank->echoes;
    const int64_t count = bank->count, ranks = count * TEMPLATE_RANK;
    const int64_t samples = probe->detection.samples;
    const struct range unit = {-1.001, 1.001}, sizes = {-MOST_FOOTPRINT, MOST_FOOTPRINT};
    return json_read_whole(in, "templates.knots", 1, MOST_KNOTS, &bank->knots) &&
           read_float(in, "templates.first_shift", LENGTHS, &bank->first_shift) &&
           read_float(in, "templates.knot_spacing", (struct range){0.1, LENGTHS.most},
                      &bank->knot_spacing) &&
           READ_FLOATS("templates.shared_basis", BASIS_SIZE * samples, unit,
                       &probe->detection.basis) &&
           READ_FLOATS("templates.positions", 2 * count, LENGTHS, &bank->positions) &&
           READ_FLOATS("templates.rates", count, POSITIVE, &bank->rates) &&
           READ_FLOATS("templates.temporal_basis", ranks * samples, unit, &bank->temporal_basis) &&
           READ_WHOLES("templates.sites", count * bank->knots, 0, sites->count - 1, &bank->sites) &&
           READ_FLOATS("templates.footprints", ranks * bank->knots * sites->width, sizes,
                       &bank->footprints);
}

static bool read_motion(const struct json_reader *in, struct probe_model *probe)
{
    struct motion *motion = &probe->motion;
    const char *digits = json_string_value(json_field(in, "motion.digest"));
    if (!digits || strspn(digits, "0123456789abcdef") != DIGEST_DIGITS || digits[DIGEST_DIGITS])
        return json_refuse(in, "motion.digest", "%d hexadecimal digits", DIGEST_DIGITS);
    probe->motion_digest = strtoull(digits, NULL, 16);
    return json_read_whole(in, "motion.bins", 1, MOST_BINS, &motion->bins) &&
           json_read_whole(in, "motion.depths", 1, MOST_DEPTHS, &motion->depths) &&
           read_float(in, "motion.lowest", LENGTHS, &motion->lowest) &&
           read_float(in, "motion.highest",
                      (struct range){motion->lowest + (motion->depths > 1 ? 1.0 : 0), LENGTHS.most},
                      &motion->highest) &&
           READ_FLOATS("motion.shifts", (int64_t)motion->bins * motion->depths, LENGTHS,
                       &motion->shifts);
}

static bool read_probe(const struct json_reader *whole,
                       const struct detection_parameters *detection, int units,
                       struct probe_model *probe)
{
    const struct json_reader in = {json_field(whole, "probe"), whole->pool, whole->error};
    *probe = (struct probe_model){
        .preprocessing = {detection->columns, detection->sample_rate, .filter = detection->filter},
        .detection = {.threshold = detection->threshold, .polarity = detection->polarity},
        .bank.count = units};
    temporal_basis_window(detection->sample_rate, &probe->detection);
    const bool curated = json_field(&in, "curation");
    if ((!curated || json_read_whole(&in, "curation.templates", 0, units, &probe->bank.count)) &&
        read_channels(&in, probe->detection.samples, &probe->preprocessing) &&
        read_templates(&in, probe) && read_motion(&in, probe) &&
        (!curated || probe_curation_json_read(&in, units, probe)))
        return true;
    error_prefix(in.error, "probe");
    return false;
}

bool probe_json_read(const struct json_reader *in, struct model *model)
{
    const size_t channels = json_array_size(json_field(in, "recording.channels"));
    if (channels == 0 || channels > RECORDING_MOST_CHANNELS)
        return json_refuse(in, "recording.channels", "a list of 1 to %d channels",
                           RECORDING_MOST_CHANNELS);
    struct probe_model *probe = TAKE(in->pool, struct probe_model, 1);
    return pool_check(in->pool, in->error) &&
           json_read_whole(in, "units", 0, MOST_TEMPLATES, &model->unit_count) &&
           detection_read_channels(in, (int)channels, &model->detection) &&
           read_probe(in, &model->detection, model->unit_count, probe) &&
           model_set_probe(model, probe, in->error) && units_read(in, model);
}
