/* Finding, in a result of several electrodes, each of this run's. A model applied to another
 * electrode would give units that mean nothing, so they are told by their labels, not by their
 * places among whichever files are there. */
#include "base/json_file.h"
#include "base/observer.h"
#include "commands/sort/run.h"

#include <stdlib.h>
#include <string.h>

static int number_of(const json_t *entry)
{
    const double number = json_member_number(entry, "group");
    return number >= 0 && number <= 2.0 * HIGHEST_GROUP ? (int)number : 0;
}

/* 0 for another label. Among equal labels, the longer the paths' common ending the higher. */
static size_t name_score(const json_t *entry, const struct dataset *dataset)
{
    if (strcmp(json_member_text(entry, "label"), dataset->label) != 0)
        return 0;
    const char *path = json_member_text(entry, "path");
    size_t left = strlen(path), right = strlen(dataset->path), common = 1;
    while (left > 0 && right > 0 && path[--left] == dataset->path[--right])
        common++;
    return common;
}

/* The entry and the group must each be the other's one best. NULL if there is none. */
static const json_t *find_entry(const struct run *run, const json_t *entries,
                                const struct group *group)
{
    const json_t *best = NULL;
    size_t highest = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const size_t score = name_score(json_array_get(entries, i), &group->dataset);
        if (score >= highest)
            best = score > highest ? json_array_get(entries, i) : NULL;
        highest = score > highest ? score : highest;
    }
    for (const struct group *other = run->groups; best && other < run->groups + run->group_count;
         other++)
        if (other != group && name_score(best, &other->dataset) >= highest)
            return NULL;
    return best;
}

static bool give_empty_model(struct group *group, const sieve_observer *observer,
                             sieve_error *error)
{
    const struct dataset *dataset = &group->dataset;
    const enum input_kind asked = group->settings.input.kind;
    const enum input_kind kind = asked != KIND_AUTO ? asked : dataset->kind;
    if (dataset->rows.count > 0)
        observer_note(
            observer,
            "%s: %s has no model of the electrode %s, so its spikes are left without a unit",
            dataset->name, group->settings.input.model, dataset->label);
    group->result.model = (struct model){.kind = kind != KIND_AUTO ? kind : KIND_FEATURES,
                                         .channels = dataset->rows.channels,
                                         .samples = dataset->rows.samples,
                                         .sample_rate = dataset->sample_rate};
    return model_make_empty(&group->result.model, error);
}

static bool is_listed(const json_t *entries, int number)
{
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (number_of(json_array_get(entries, i)) == number)
            return true;
    return false;
}

static int by_number(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->number - b->number;
}

bool run_match_electrodes(struct run *run, const json_t *entries, const sieve_observer *observer,
                          sieve_error *error)
{
    int unused = run->groups[run->group_count - 1].number, matched = 0;
    for (struct group *group = run->groups; group < run->groups + run->group_count; group++) {
        const json_t *entry = find_entry(run, entries, group);
        matched += entry != NULL;
        if (entry)
            group->number = number_of(entry);
        else
            while (is_listed(entries, group->number))
                group->number = ++unused;
        const bool has_units = json_member_number(entry, "units") > 0;
        TRY(has_units ? run_read_group_model(run, group, group->number, error)
                      : give_empty_model(group, observer, error));
    }
    qsort(run->groups, run->group_count, sizeof *run->groups, by_number);
    return matched > 0 ||
           FAIL(error, SIEVE_BAD_SETTING,
                "%s: holds models of %zu groups, but none is of %s or any other electrode in the "
                "input; give -m one of its group-N folders",
                run->settings.input.model, json_array_size(entries), run->groups->dataset.label);
}
