/* What the parts of one group's page share. */
#pragma once

#include "output/report/units.h"
#include "stages/quality/members.h"

struct page_data {
    const struct report *report;
    int unit_count;          /* those that are shown. The others' spikes count as label 0 */
    struct view *views;      /* one for each */
    struct members *members; /* by label */
    struct valid_time valid; /* from the first spike to the last. The page's time starts there */
};

/* Each of these fails only for want of memory. */

/* ---- points.c ---- */

/* Says how many spikes of each label the page can hold. */
void points_set_sample_sizes(const struct page_data *page);

/* Returns the sampled spikes, and adds each unit's spread and some of its waveforms to its object
 * in the array `units`. */
json_t *points_pack(const struct page_data *page, json_t *units);

/* ---- trains.c ---- */

/* Adds to each unit its autocorrelograms, intervals and rate, and its nearest units with their
 * cross-correlograms. */
bool trains_add(const struct page_data *page, json_t *units);

/* ---- probe.c ---- */

/* Returns the probe's channels and motion, and adds to each unit where its channels lie. */
json_t *probe_pack(const struct page_data *page, json_t *units);

/* ---- trace.c ---- */

/* JSON's null if the report has no trace. */
json_t *trace_pack(const struct page_data *page);
