/* Merging, splitting and labelling units by their numbers. */
#include "commands/curate/curation.h"
#include "pipeline/steps.h"

#include <stdlib.h>
#include <string.h>

bool curation_new_unit(struct curated_group *group, int32_t *number, sieve_error *error)
{
    *number = ++group->highest;
    return *number <= HIGHEST_CURATED_UNIT ||
           FAIL(error, SIEVE_BAD_INPUT,
                "a curated group may number its units up to %d; sort it again",
                HIGHEST_CURATED_UNIT);
}

bool curation_parse_verdict(const char *word, sieve_verdict *verdict)
{
    static const char *const SYNONYMS[][2] = {{"mua", "multi-unit"},
                                              {"sua", "good"},
                                              {"accept", "good"},
                                              {"reject", "noise"},
                                              {"artifact", "noise"}};
    for (int i = 0; i < LENGTH(SYNONYMS); i++)
        word = strcasecmp(word, SYNONYMS[i][0]) == 0 ? SYNONYMS[i][1] : word;
    return verdict_parse(word, verdict);
}

static int64_t count_among(struct curated_unit unit, const int32_t *labels)
{
    int64_t count = 0;
    for (int64_t row = 0; row < unit.group->stored->count; row++)
        count += labels[row] == unit.number;
    return count;
}

static int64_t count_spikes(struct curated_unit unit)
{
    return count_among(unit, unit.group->labels);
}

bool curation_merge(const struct curated_unit *units, int count, sieve_error *error)
{
    struct curated_group *group = units->group;
    for (int i = 0; i < count; i++) {
        if (units[i].group != group)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "units of different groups cannot be merged; label the worse one as noise");
        if (count_spikes(units[i]) == 0)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "unit %d has no spikes, or was merged or split already", units[i].number);
    }
    int32_t merged = 0;
    TRY(curation_new_unit(group, &merged, error));
    struct given_verdict *verdict = &group->verdicts[merged];
    *verdict = group->verdicts[units->number];
    for (int i = 0; i < count; i++) {
        const struct given_verdict own = group->verdicts[units[i].number];
        verdict->given &= own.given && own.verdict == verdict->verdict;
        for (int64_t row = 0; row < group->stored->count; row++)
            group->labels[row] =
                group->labels[row] == units[i].number ? merged : group->labels[row];
    }
    return true;
}

/* Labels the features 1 and 2, by the best of several fits of two t-distributions. */
static bool fit_halves(const struct matrix *features, const struct compute_settings *compute,
                       sieve_result *halves, sieve_error *error)
{
    sieve_settings *settings = sieve_settings_create(error);
    TRY(settings);
    settings->input.kind = KIND_FEATURES;
    settings->compute = *compute;
    settings->cluster.k = 2;
    settings->cluster.method = CLUSTER_TMIX;
    AUTO(pipeline) pipeline = {
        {"the unit", .rows = rows_of_matrix(features)}, settings, .result = halves};
    const bool fitted = pipeline_fit(&pipeline, error) && pipeline_label(&pipeline, error);
    sieve_settings_free(settings);
    return fitted;
}

static bool split(struct curated_unit unit, sieve_error *error)
{
    struct curated_group *group = unit.group;
    const int64_t count = count_spikes(unit);
    if (count < 2)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "unit %d has too few spikes, or was merged or split already", unit.number);
    const struct matrix *all = &group->pipeline.result->features;
    AUTO(pool) pool = {0};
    int64_t *rows = TAKE(&pool, int64_t, count);
    const struct matrix features = matrix_take(&pool, count, all->columns, all->precision);
    TRY(pool_check(&pool, error));
    for (int64_t row = 0, found = 0; row < all->rows; row++)
        if (group->labels[row] == unit.number)
            rows[found++] = row;
    matrix_gather(all, rows, &features);

    __attribute__((cleanup(result_clear))) sieve_result halves = {0};
    int32_t numbers[3] = {0};
    TRY(fit_halves(&features, &group->pipeline.settings->compute, &halves, error) &&
        curation_new_unit(group, &numbers[1], error) &&
        curation_new_unit(group, &numbers[2], error));
    for (int64_t i = 0; i < count; i++)
        group->labels[rows[i]] = numbers[halves.labels[i]];
    return true;
}

/* Reads UNIT or GROUP:UNIT, and moves past it. */
static bool parse_unit(struct curation *curation, const char **text, struct curated_unit *unit,
                       sieve_error *error)
{
    const int groups = curation->stored.group_count;
    char *end = NULL;
    long number = strtol(*text, &end, 10);
    unit->group = groups == 1 && *end != ':' ? curation->groups : NULL;
    for (int i = 0; *end == ':' && i < groups; i++)
        if (curation->groups[i].stored->number == number)
            unit->group = &curation->groups[i];
    if (!unit->group)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "name each unit as GROUP:UNIT, with one of the result's groups");
    if (*end == ':')
        number = strtol(end + 1, &end, 10);
    *text = end + strspn(end, " ");
    unit->number = (int32_t)number;
    return (number >= 1 && number <= unit->group->highest) ||
           FAIL(error, SIEVE_BAD_SETTING, "the units are numbered from 1 to %d",
                unit->group->highest);
}

static bool parse_merge(struct curation *curation, const char *text, sieve_error *error)
{
    struct curated_unit *units = TAKE(&curation->pool, struct curated_unit, strlen(text) + 1);
    TRY(pool_check(&curation->pool, error));
    int count = 0;
    TRY(parse_unit(curation, &text, &units[count++], error));
    while (*text == ',') {
        text++;
        TRY(parse_unit(curation, &text, &units[count++], error));
    }
    if (*text || count < 2)
        return FAIL(error, SIEVE_BAD_SETTING, "name two or more units, such as 3,5");
    return curation_merge(units, count, error);
}

static bool parse_split_or_label(struct curation *curation, const sieve_edit *edit,
                                 sieve_error *error)
{
    const char *text = edit->text;
    struct curated_unit unit;
    TRY(parse_unit(curation, &text, &unit, error));
    if (edit->kind == SIEVE_EDIT_SPLIT)
        return *text ? FAIL(error, SIEVE_BAD_SETTING, "name one unit") : split(unit, error);
    if (count_spikes(unit) == 0 && count_among(unit, unit.group->stored->labels.values) > 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "unit %d was merged or split already; label the new unit, or label it first",
                    unit.number);
    struct given_verdict *verdict = &unit.group->verdicts[unit.number];
    verdict->given =
        *text == '=' && curation_parse_verdict(text + 1 + strspn(text + 1, " "), &verdict->verdict);
    return verdict->given || FAIL(error, SIEVE_BAD_SETTING,
                                  "give UNIT=VERDICT, with good, multi-unit, noise or unsure");
}

bool curation_edit(struct curation *curation, const sieve_edit *edit, sieve_error *error)
{
    if (edit->kind == SIEVE_EDIT_FROM)
        return curation_import(curation, edit->text, error);
    if (edit->kind == SIEVE_EDIT_MERGE ? parse_merge(curation, edit->text, error)
                                       : parse_split_or_label(curation, edit, error))
        return true;
    error_prefix(error, "--%s %s", curation_edit_name(edit->kind), edit->text);
    return false;
}

const char *curation_edit_name(sieve_edit_kind kind)
{
    return kind == SIEVE_EDIT_FROM    ? "from"
           : kind == SIEVE_EDIT_MERGE ? "merge"
           : kind == SIEVE_EDIT_SPLIT ? "split"
                                      : "label";
}
