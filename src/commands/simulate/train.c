#include "commands/simulate/train.h"

#include <math.h>

double train_hazard(double rate, double refractory)
{
    return rate / (1 - rate * refractory);
}

void train_start(struct train *train, struct random random)
{
    train->random = random;
    train->now = train->largest_hazard = 0;
    for (int unit = 0; unit < train->units; unit++) {
        train->ready[unit] = 0;
        train->largest_hazard = fmax(train->largest_hazard, train->hazards[unit]);
    }
}

/* Thinning: candidates come as if every unit had the largest hazard, and each is kept with the
 * chance that brings its unit down to its own. The cost does not grow with the number of units. */
struct event train_next(struct train *train)
{
    for (;;) {
        const double wait = -log(1 - random_uniform(&train->random));
        train->now += wait / (train->units * train->largest_hazard);
        const int unit = (int)random_below(&train->random, train->units);
        if (train->now >= train->ready[unit] &&
            random_uniform(&train->random) * train->largest_hazard < train->hazards[unit]) {
            train->ready[unit] = train->now + train->refractory;
            return (struct event){train->now, unit};
        }
    }
}
