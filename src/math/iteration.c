#include "math/iteration.h"

#include <math.h>

void outcome_count(struct outcome *outcome, int components)
{
    struct history *history = &outcome->history;
    if (outcome->iterations++ % (1 << history->halvings) != 0)
        return;
    if (history->count == MOST_HISTORY_STEPS) {
        history->count /= 2;
        history->halvings++;
        for (ptrdiff_t step = 0; step < history->count; step++)
            history->steps[step] = history->steps[2 * step];
    }
    history->steps[history->count++] =
        (struct history_step){outcome->iterations, components, outcome->objective};
}

static void show(const struct iteration_callback *callback, int iteration, struct centres centres)
{
    if (callback)
        callback->on_iteration(callback->context, iteration, centres);
}

void iterations_begin(const struct stopping *stopping, struct centres centres)
{
    show(stopping->callback, 0, centres);
}

void iteration_end(const struct stopping *stopping, const char *stage, struct centres centres,
                   struct outcome *outcome)
{
    outcome_count(outcome, centres.count);
    const int done = outcome->iterations;
    show(stopping->callback, done, centres);
    /* Most runs converge long before their last iteration, so the bar fills ever more slowly. */
    observer_progress(stopping->observer, stage,
                      fmax((double)done / stopping->max_iterations, done / (done + 20.0)));
}
