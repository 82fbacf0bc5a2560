/* What the parts of one group's page share. */
#pragma once

#include "output/report/units.h"

struct page_data {
    const struct report *report;
    int unit_count;         /* those that are shown */
    struct view *views;     /* one for each */
    double start, duration; /* of the times */
};

/* The unit that a row is shown as, or 0. */
static inline int32_t page_data_label(const struct page_data *page, int64_t row)
{
    const int32_t label = page->report->labels[row];
    return label <= page->unit_count ? label : 0;
}

/* Both of these add to each object in the array `units`, and fail only for want of memory. */

/* ---- points.c ---- */

/* Returns a sample of the spikes, and adds each unit's spread and some of its waveforms. */
json_t *points_pack(const struct page_data *page, json_t *units);

/* ---- neighbours.c ---- */

/* Adds each unit's autocorrelogram, and its nearest units with their cross-correlograms. */
bool neighbours_add(const struct page_data *page, json_t *units);
