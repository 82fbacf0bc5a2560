#include "formats/open_ephys/settings.h"

#include "base/json_file.h"
#include "formats/neuropixels.h"
#include "formats/text/line.h"
#include "formats/xml_file.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WITH_ID(id) "[not(" id ") or @nodeId = " id " or @NodeId = " id "]"
#define SOURCE "//PROCESSOR[.//NP_PROBE]" WITH_ID("$source")
#define RECORDER "//PROCESSOR[contains(@name, 'Record Node')]" WITH_ID("$recorder")
#define PROBES "(.//NP_PROBE[not(@isEnabled = '0')])"

/* A probe has one stream, or one for each band. */
#define PROBE_STREAM "STREAM[not(contains(@name, '-LFP') or contains(@name, 'ADC'))]"

enum { FARTHEST = 1000000, MOST_SHANKS = 64 };

struct probe_settings {
    struct xml_file xml;
    struct contact *contacts; /* for each channel of the probe */
    int *order;               /* the channels in the order in which they reach the file */
    int channels, count;      /* of the two */
    const struct neuropixels_model *model; /* or NULL */
    struct pool pool;
};

static void probe_settings_free(struct probe_settings *probe)
{
    xml_file_free(&probe->xml);
    pool_free(&probe->pool);
}

static double number_in(const char *text)
{
    return text_number((struct text){text, strchr(text, '\0')});
}

/* -1 unless the text begins with a whole number that is below the limit. */
static int index_in(const char *text, int limit)
{
    const double number = number_in(text);
    return number >= 0 && number < limit ? (int)number : -1;
}

/* The first experiment has settings.xml, the second settings_2.xml, and so on. */
static const char *find_file(const char *structure, struct pool *pool)
{
    const int stem = (int)(basename(structure) - structure);
    const char *above = pool_print(pool, "%.*s..", stem, structure);
    char whole[PATH_MAX];
    const char *name = above && realpath(above, whole) ? basename(whole) : "";
    const int experiment = index_in(name + strcspn(name, "0123456789"), INT_MAX);
    const char *path = !above ? NULL
                       : experiment > 1
                           ? pool_print(pool, "%s/../settings_%d.xml", above, experiment)
                           : pool_print(pool, "%s/../settings.xml", above);
    return path && access(path, F_OK) == 0 ? path : NULL;
}

/* The probes come in the order of their streams. Version 0.5 lists no streams, but numbers them. */
static xmlNode *find_probe(const struct xml_file *xml, const json_t *stream)
{
    xmlNode *source = xml_file_node(xml, NULL, SOURCE);
    if (!source)
        return NULL;
    xmlNode *listed = xml_file_node(xml, source, PROBE_STREAM "[@name = $stream]");
    if (listed)
        xml_file_set_number(
            xml, "place",
            xml_file_number(xml, listed, "count(preceding-sibling::" PROBE_STREAM ")"));
    else if (!xml_file_node(xml, source, "STREAM"))
        xml_file_set_number(xml, "place",
                            floor(json_member_number(stream, "source_processor_sub_idx") / 2));
    else
        return NULL;
    return xml_file_node(xml, source, PROBES "[$place + 1]");
}

/* The attributes are named CH0, CH1 ... in any order. The shank follows a colon in the channel's
 * bank, or on a Quad Base an underscore in its name. */
static bool read_positions(struct probe_settings *probe, xmlNode *node)
{
    const xmlNode *across = xml_file_node(&probe->xml, node, "ELECTRODE_XPOS");
    const xmlNode *along = xml_file_node(&probe->xml, node, "ELECTRODE_YPOS");
    const xmlNode *banks = xml_file_node(&probe->xml, node, "CHANNELS");
    TRY(across && along);
    for (const xmlAttr *entry = across->properties; entry; entry = entry->next) {
        const char *name = (const char *)entry->name;
        const char *shank =
            strchr(name, '_') ? strchr(name, '_') : strchr(xml_attribute(banks, name), ':');
        const int channel = index_in(name + strspn(name, "CH"), RECORDING_MOST_CHANNELS);
        const double x = number_in(xml_value(entry)), y = number_in(xml_attribute(along, name));
        TRY(channel >= 0 && fabs(x) < FARTHEST && fabs(y) < FARTHEST);
        probe->contacts[channel] =
            (struct contact){(float)x, (float)y, shank ? index_in(shank + 1, MOST_SHANKS) : 0};
        probe->channels = (int)larger(probe->channels, channel + 1);
    }
    return true;
}

/* For the first Ultra probes, the plugin wrote heights that are too great by the number of columns,
 * and so lie beyond the last row. */
static void correct_heights(const struct probe_settings *probe)
{
    const struct neuropixels_model *model = probe->model;
    if (!model || model->rows * model->columns != probe->channels ||
        probe->contacts[probe->channels - 1].y !=
            (float)((model->rows - 1) * model->columns) * model->row_pitch)
        return;
    for (int channel = 0; channel < probe->channels; channel++)
        probe->contacts[channel].y /= (float)model->columns;
}

/* Some versions list the electrodes instead, channel by channel, counting shank after shank. */
static bool read_electrodes(struct probe_settings *probe, xmlNode *node)
{
    const xmlNode *selected = xml_file_node(&probe->xml, node, "SELECTED_ELECTRODES");
    const struct neuropixels_model *model = probe->model;
    TRY(selected && model);
    const int on_shank = model->columns * model->rows;
    probe->channels = 0;
    for (const xmlAttr *entry = selected->properties; entry; entry = entry->next) {
        const int electrode = index_in(xml_value(entry), MOST_SHANKS * on_shank);
        TRY(electrode >= 0 && probe->channels < RECORDING_MOST_CHANNELS);
        probe->contacts[probe->channels++] =
            neuropixels_contact(model, electrode / on_shank, electrode % model->columns,
                                electrode % on_shank / model->columns);
    }
    return true;
}

/* A Channel Map lists the channels that it passes on, by their places in its input. Its lists
 * come in the order of its streams. */
static void apply_map(struct probe_settings *probe, xmlNode *map)
{
    xmlNode *stream = xml_file_node(&probe->xml, map, "STREAM[@name = $stream]");
    if (!stream)
        return;
    xml_file_set_number(&probe->xml, "place",
                        xml_file_number(&probe->xml, stream, "count(preceding-sibling::STREAM)"));
    xmlNode *entry = xml_file_node(&probe->xml, map, "CUSTOM_PARAMETERS/STREAM[$place + 1]/CH");
    if (!entry)
        return;
    int mapped[RECORDING_MOST_CHANNELS], count = 0;
    for (; entry && count < LENGTH(mapped); entry = xmlNextElementSibling(entry)) {
        const int place = index_in(xml_attribute(entry, "index"), INT_MAX);
        if (place >= 0 && strcmp(xml_attribute(entry, "enabled"), "0") != 0)
            mapped[count++] = place < probe->count ? probe->order[place] : -1;
    }
    memcpy(probe->order, mapped, count * sizeof *mapped);
    probe->count = count;
}

/* Version 0.6 has a digit for each channel, which is 1 if it is saved. Later ones list the channels
 * that are not, counting from 1. */
static void apply_selection(struct probe_settings *probe, xmlNode *recorder)
{
    const xmlNode *digits =
        xml_file_node(&probe->xml, recorder, "CUSTOM_PARAMETERS/STREAM[@name = $stream]");
    const char *state = xml_attribute(digits, "recording_state");
    for (int i = 0; i < probe->count && is_digit(state[i]); i++)
        probe->order[i] = state[i] == '1' ? probe->order[i] : -1;
    const char *list = xml_attribute(
        xml_file_node(&probe->xml, recorder, "STREAM[@name = $stream]/*[@channels]"), "channels");
    for (struct text rest = {list, strchr(list, '\0')}; !text_is_empty(rest);) {
        const double number = text_number(text_take_until(&rest, ","));
        if (number >= 1 && number <= probe->count)
            probe->order[(int)number - 1] = -1;
    }
}

/* Leaves in `order` the electrodes that were saved, without sync. */
static void follow_signal_chain(struct probe_settings *probe)
{
    for (probe->count = 0; probe->count < probe->channels; probe->count++)
        probe->order[probe->count] = probe->count;
    xmlNode *recorder = xml_file_node(&probe->xml, NULL, RECORDER);
    for (xmlNode *node = recorder ? xmlFirstElementChild(recorder->parent) : NULL; node != recorder;
         node = xmlNextElementSibling(node))
        if (strstr(xml_attribute(node, "name"), "Channel Map"))
            apply_map(probe, node);
    if (recorder)
        apply_selection(probe, recorder);
    int kept = 0;
    for (int i = 0; i < probe->count; i++)
        if (probe->order[i] >= 0)
            probe->order[kept++] = probe->order[i];
    probe->count = kept;
}

static bool give_positions(const struct probe_settings *probe, struct dataset *dataset,
                           sieve_error *error)
{
    const int columns = dataset->rows.samples, slots = probe->model ? probe->model->slots : 0;
    struct contact *contacts = dataset_take_contacts(dataset);
    float *delays = TAKE(&dataset->pool, float, columns);
    TRY(pool_check(&dataset->pool, error));
    int electrodes = 0;
    for (int column = 0; column < columns; column++) {
        if (dataset->segments.auxiliary[column])
            continue;
        if (electrodes == probe->count ||
            probe->contacts[probe->order[electrodes]].shank == NO_SHANK)
            return true;
        const int channel = probe->order[electrodes++];
        contacts[column] = probe->contacts[channel];
        delays[column] = slots ? neuropixels_delay(slots, neuropixels_slot(slots, channel)) : 0;
    }
    if (electrodes == probe->count) {
        dataset->contacts = contacts;
        dataset->delays = slots ? delays : NULL;
    }
    return true;
}

bool open_ephys_settings_read(const struct read_request *request, const char *structure,
                              const json_t *stream, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    AUTO(probe_settings) probe = {0};
    const char *path = find_file(structure, &probe.pool);
    probe.contacts = TAKE(&probe.pool, struct contact, RECORDING_MOST_CHANNELS);
    probe.order = TAKE(&probe.pool, int, RECORDING_MOST_CHANNELS);
    TRY(pool_check(&probe.pool, error));
    sieve_error fault;
    if (!path)
        return true;
    if (!xml_file_open(path, &probe.xml, &fault)) {
        observer_note(request->observer, "no positions are read from %s", fault.message);
        return true;
    }
    xml_file_set_number(&probe.xml, "source", json_member_number(stream, "source_processor_id"));
    xml_file_set_number(&probe.xml, "recorder",
                        json_member_number(stream, "recorded_processor_id"));
    xml_file_set_text(&probe.xml, "stream", json_member_text(stream, "stream_name"));
    xmlNode *node = find_probe(&probe.xml, stream);
    if (!node && !xml_file_node(&probe.xml, NULL, "//PROCESSOR[contains(@name, 'ONIX')]"))
        return true;
    for (int channel = 0; channel < RECORDING_MOST_CHANNELS; channel++)
        probe.contacts[channel].shank = NO_SHANK;
    probe.model = neuropixels_find(xml_attribute(node, "probe_part_number"));
    if (node && (read_positions(&probe, node) || read_electrodes(&probe, node))) {
        correct_heights(&probe);
        follow_signal_chain(&probe);
        TRY(give_positions(&probe, dataset, error));
    }
    if (!dataset->contacts && !request->settings->probe)
        observer_note(request->observer, "%s: %s; give them with input.probe", path,
                      node ? "its positions do not fit the channels that were saved"
                           : "the positions of an ONIX probe are not read from it");
    return true;
}
