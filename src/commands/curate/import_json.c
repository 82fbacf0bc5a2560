/* SpikeInterface's curation format, versions 1 and 2. Its unit ids count from 1 through all the
 * groups, as those of spikesieve.load_sorting do. A file that a report saved names its one
 * group. */
#include "base/json_fields.h"
#include "base/json_file.h"
#include "commands/curate/curation.h"

#include <stdlib.h>
#include <string.h>

/* The groups through which the ids count. */
struct id_range {
    struct curated_group *groups;
    int count;
    json_t *made; /* for each id that an earlier step has made: its group's index, and its number */
};

/* An id is a number or a string, and "3" is 3. */
struct id_text {
    char text[128];
};

static struct id_text spell_id(const json_t *id)
{
    struct id_text spelt;
    if (json_is_string(id))
        snprintf(spelt.text, sizeof spelt.text, "%s", json_string_value(id));
    else
        snprintf(spelt.text, sizeof spelt.text, "%.15g", json_number_value(id));
    return spelt;
}

/* Without an id, no later step can name the unit. */
static bool remember_id(const struct id_range *range, const json_t *id, struct curated_unit unit,
                        sieve_error *error)
{
    return !id || json_is_null(id) ||
           json_object_set_new_nocheck(
               range->made, spell_id(id).text,
               json_pack("[i, i]", (int)(unit.group - range->groups), unit.number)) == 0 ||
           FAIL(error, SIEVE_NO_MEMORY, "out of memory");
}

static bool find_range(const struct curation *curation, const json_t *origin,
                       struct id_range *range, sieve_error *error)
{
    range->groups = curation->groups;
    range->count = curation->stored.group_count;
    if (!origin)
        return true;
    const double number = json_member_number(origin, "group");
    const double spikes = json_member_number(origin, "spikes");
    for (int i = 0; i < curation->stored.group_count; i++) {
        const struct stored_group *stored = curation->groups[i].stored;
        range->groups = &curation->groups[i];
        range->count = 1;
        if (stored->number == number && (double)stored->count == spikes)
            return true;
    }
    return FAIL(error, SIEVE_BAD_INPUT,
                "was saved from the report of group %g with %.0f spikes, which the result does not "
                "have; check that it is of this sort",
                number, spikes);
}

static bool find_unit(const struct id_range *range, const json_t *id, struct curated_unit *unit,
                      sieve_error *error)
{
    const struct id_text spelt = spell_id(id);
    int group = 0;
    if (json_unpack(json_object_get(range->made, spelt.text), "[i, i]", &group, &unit->number) ==
        0) {
        unit->group = &range->groups[group];
        return true;
    }
    char *end = NULL;
    long number = strtol(spelt.text, &end, 10);
    for (int i = 0; number >= 1 && !*end && i < range->count; i++) {
        const int count = curation_stored_highest(range->groups[i].stored);
        if (number <= count) {
            *unit = (struct curated_unit){&range->groups[i], (int32_t)number};
            return true;
        }
        number -= count;
    }
    return FAIL(error, SIEVE_BAD_INPUT,
                "names the unit %s, which the result does not have; check that it is of this sort",
                spelt.text);
}

/* Version 1 has the lists of labels beside unit_id, and version 2 within "labels". */
static bool read_label(const struct id_range *range, json_t *entry, sieve_error *error)
{
    struct curated_unit unit;
    TRY(find_unit(range, json_object_get(entry, "unit_id"), &unit, error));
    json_t *lists =
        json_is_object(json_object_get(entry, "labels")) ? json_object_get(entry, "labels") : entry;
    struct given_verdict *verdict = &unit.group->verdicts[unit.number];
    for (void *list = json_object_iter(lists); list; list = json_object_iter_next(lists, list))
        for (size_t i = 0; i < json_array_size(json_object_iter_value(list)); i++) {
            const char *word = json_string_value(json_array_get(json_object_iter_value(list), i));
            verdict->given |= word && curation_parse_verdict(word, &verdict->verdict);
        }
    return true;
}

static bool read_removal(const struct id_range *range, json_t *id, sieve_error *error)
{
    struct curated_unit unit;
    TRY(find_unit(range, id, &unit, error));
    unit.group->verdicts[unit.number] = (struct given_verdict){true, SIEVE_NOISE};
    return true;
}

static bool read_merge(const struct id_range *range, json_t *entry, sieve_error *error)
{
    const json_t *ids = json_is_object(entry) ? json_object_get(entry, "unit_ids") : entry;
    const int count = (int)json_array_size(ids);
    if (count < 2)
        return FAIL(error, SIEVE_BAD_INPUT, "has a merge of fewer than two units");
    AUTO(pool) pool = {0};
    struct curated_unit *units = TAKE(&pool, struct curated_unit, count);
    TRY(pool_check(&pool, error));
    for (int i = 0; i < count; i++)
        TRY(find_unit(range, json_array_get(ids, i), &units[i], error));
    return curation_merge(units, count, error) &&
           remember_id(range, json_object_get(entry, "new_unit_id"),
                       (struct curated_unit){units->group, units->group->highest}, error);
}

/* Gives each of a unit's spikes, in time order, its part from 1. Any that are left out get 0. */
static bool read_parts(const json_t *entry, int64_t count, int32_t *parts)
{
    const json_t *labels = json_object_get(entry, "labels");
    const json_t *lists = json_object_get(entry, "indices");
    if (strcmp(json_member_text(entry, "mode"), "labels") == 0) {
        TRY((int64_t)json_array_size(labels) == count);
        for (int64_t i = 0; i < count; i++) {
            const double label = json_number_value(json_array_get(labels, i));
            TRY(label >= -1 && label < HIGHEST_CURATED_UNIT);
            parts[i] = (int32_t)label + 1;
        }
        return true;
    }
    TRY(json_array_size(lists) > 0 && json_array_size(lists) <= HIGHEST_CURATED_UNIT);
    for (size_t part = 0; part < json_array_size(lists); part++)
        for (size_t i = 0; i < json_array_size(json_array_get(lists, part)); i++) {
            const double index = json_number_value(json_array_get(json_array_get(lists, part), i));
            TRY(index >= 0 && index < (double)count);
            parts[(int64_t)index] = (int32_t)part + 1;
        }
    return true;
}

/* The new ids go to the parts in their order. The spikes that a list of indices left out are
 * last. */
static bool remember_parts(const struct id_range *range, const json_t *entry,
                           struct curated_group *group, const int32_t *numbers, sieve_error *error)
{
    const int first = strcmp(json_member_text(entry, "mode"), "labels") != 0;
    const json_t *ids = json_object_get(entry, "new_unit_ids");
    for (int i = 0, named = 0; i <= HIGHEST_CURATED_UNIT; i++) {
        const int32_t number = numbers[(first + i) % (HIGHEST_CURATED_UNIT + 1)];
        TRY(number == 0 || remember_id(range, json_array_get(ids, named++),
                                       (struct curated_unit){group, number}, error));
    }
    return true;
}

/* The parts keep the unit's label, as they do in SpikeInterface. */
static bool read_split(const struct id_range *range, json_t *entry, sieve_error *error)
{
    struct curated_unit unit;
    TRY(find_unit(range, json_object_get(entry, "unit_id"), &unit, error));
    struct curated_group *group = unit.group;
    const double *all_times = group->stored->labels.dataset.times;
    AUTO(labels) parts = {.in_time_order = true};
    struct pool *pool = &parts.dataset.pool;
    parts.values = TAKE(pool, int32_t, group->stored->count);
    double *times = TAKE(pool, double, group->stored->count);
    int32_t *numbers = TAKE(pool, int32_t, HIGHEST_CURATED_UNIT + 1);
    TRY(pool_check(pool, error));
    int64_t count = 0;
    for (int64_t row = 0; row < group->stored->count; row++)
        if (group->labels[row] == unit.number)
            times[count++] = all_times ? all_times[row] : (double)row;
    parts.dataset.rows.count = count;
    if (!read_parts(entry, count, parts.values))
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "its split of unit %d does not fit that unit's spikes; check that it is of this sort",
            unit.number);
    TRY(labels_follow_times(&parts, times, count, error));
    for (int64_t row = 0, spike = 0; row < group->stored->count; row++)
        if (group->labels[row] == unit.number) {
            int32_t *number = &numbers[parts.values[spike++]];
            TRY(*number || curation_new_unit(group, number, error));
            group->labels[row] = *number;
            group->verdicts[*number] = group->verdicts[unit.number];
        }
    return remember_parts(range, entry, group, numbers, error);
}

static bool read_step(const struct curation *curation, const json_t *step, struct id_range *range,
                      sieve_error *error)
{
    static const struct {
        const char *name;
        bool (*read)(const struct id_range *range, json_t *entry, sieve_error *error);
    } LISTS[] = {{"manual_labels", read_label},   {"removed", read_removal},
                 {"removed_units", read_removal}, {"merge_unit_groups", read_merge},
                 {"merges", read_merge},          {"splits", read_split}};
    const json_t *ids = json_object_get(step, "unit_ids");
    const json_t *origin = json_object_get(step, "spikesieve");
    if (!json_is_array(ids))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has no unit_ids, so it is not a curation in SpikeInterface's format 1 or 2");
    TRY(range->groups || find_range(curation, origin, range, error));
    if (origin && json_array_size(ids) != (size_t)range->groups->stored->model.unit_count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "was saved from a report of %zu units, but the result has %d; name the result "
                    "whose report it was",
                    json_array_size(ids), range->groups->stored->model.unit_count);
    for (size_t i = 0; i < json_array_size(ids); i++)
        TRY(find_unit(range, json_array_get(ids, i), &(struct curated_unit){0}, error));
    for (int list = 0; list < LENGTH(LISTS); list++) {
        const json_t *entries = json_object_get(step, LISTS[list].name);
        for (size_t i = 0; i < json_array_size(entries); i++)
            TRY(LISTS[list].read(range, json_array_get(entries, i), error));
    }
    return true;
}

/* A file holds one curation, or a sequence of them. */
static bool read_curation(const struct curation *curation, const char *path, sieve_error *error)
{
    AUTO(json_reader) in = {NULL, NULL, error};
    json_auto_t *made = json_object();
    struct id_range range = {.made = made};
    TRY(json_reader_open(path, &in));
    const json_t *steps =
        json_is_array(in.document) ? in.document : json_field(&in, "curation_steps");
    if (json_array_size(steps) == 0)
        return read_step(curation, in.document, &range, error);
    for (size_t i = 0; i < json_array_size(steps); i++)
        TRY(read_step(curation, json_array_get(steps, i), &range, error));
    return true;
}

bool curation_import_json(struct curation *curation, const char *path, sieve_error *error)
{
    if (read_curation(curation, path, error))
        return true;
    error_prefix(error, "%s", path);
    return false;
}
