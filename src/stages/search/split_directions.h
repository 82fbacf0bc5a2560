/* Where a component might be two. */
#pragma once

#include "stages/search/state.h"

enum { CUTS = 3 };

struct cut {
    double step[SEARCH_MOST_DIMENSIONS]; /* across the cut, one standard deviation long */
    double share;                        /* of the rows that are expected on the step's side */
};

/* `residuals` are the component's rows, less its path. */
bool choose_split_directions(const struct search *search, int component,
                             const struct matrix *residuals, struct cut cuts[CUTS],
                             sieve_error *error);
