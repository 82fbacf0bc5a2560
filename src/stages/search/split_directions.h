/* Where a component might be two. */
#pragma once

#include "stages/search/state.h"

enum { WIDEST_CUT, UNEXPLAINED_CUT, OUTLIER_CUT, CUTS };

struct cut {
    double step[SEARCH_MOST_DIMENSIONS]; /* from the component's mean to the second part's */
    double odds;                         /* the second part's rows over the first's */
    double widening; /* the variance along the cut, over a typical component's. 0 in the last cut */
};

/* `residuals` are the component's rows, less its path. */
bool choose_split_directions(const struct search *search, int component,
                             const struct matrix *residuals, struct cut cuts[CUTS],
                             sieve_error *error);
