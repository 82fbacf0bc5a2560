/* A model's table of units. A unit's number is its place in the table, from 1. Rows are only ever
 * added, so a number keeps its meaning for as long as the model is used. A unit that has no
 * component is retired: it was merged or split, or a stream gave out its number and was killed. */
#pragma once

#include "base/error.h"

enum { MOST_RETIRED_UNITS = 10000 };

struct model_unit {
    bool curated; /* whether a person gave the verdict, which then overrides the measured one */
    sieve_verdict verdict;
    int parent_count; /* the units that were merged into it, or the one that it was split from */
    int32_t *parents;
};

struct model;

/* Gives each of the mixture's components a unit from 1 to `unit_count`, or with NULL for
 * `component_units` one of its own. The table keeps its rows, and grows to that count. */
bool model_set_units(struct model *model, const int32_t *component_units, int unit_count,
                     sieve_error *error);

/* Puts a person's verdicts in the place of the measured ones, and marks the retired units. */
void model_apply_verdicts(const struct model *model, sieve_unit *units);

/* The verdict that sieve_verdict_name calls so, in any letter case. */
bool verdict_parse(const char *name, sieve_verdict *verdict);
