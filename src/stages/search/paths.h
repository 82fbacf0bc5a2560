/* Neurons that drift past each other. EM moves a path only towards the rows that it already has, so
 * a component that changes neurons where two come close stays that way. Followed from one end of
 * the session to the other, epoch by epoch, each component keeps to one neuron. */
#pragma once

#include "stages/search/state.h"

/* Whether a component drifts far enough to have changed neurons. */
bool paths_reach_far(const struct search *search, int component);

/* Gives the two `children`, which start on parallel paths, paths of their own through their
 * parent's rows. `sorted` has room for twice those rows, and holds the lists of `assigned`. */
bool paths_separate(const struct search *search, struct members parent, struct mixture *children,
                    int64_t *sorted, struct members assigned[2], sieve_error *error);

/* Follows afresh each group of neighbours that move relative to each other, and keeps the new paths
 * if they fit better. It needs the assignments. */
bool paths_uncross(struct search *search, bool *changed, sieve_error *error);
