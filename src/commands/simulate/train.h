/* When the simulated units fire. */
#pragma once

#include "base/random.h"

struct event {
    double time; /* seconds */
    int unit;    /* from 0 */
};

/* Each unit is a Poisson process that is silent for the refractory period after each spike. */
struct train {
    int units;
    double refractory;
    double *hazards; /* each unit's spikes a second, while it is not refractory */
    double *ready;   /* when each unit may next fire */
    double largest_hazard, now;
    struct random random;
};

/* The hazard that gives a mean rate, since a mean interval is refractory + 1 / hazard. */
double train_hazard(double rate, double refractory);

/* Goes back to time 0. The caller has filled in the fields up to `ready`. */
void train_start(struct train *train, struct random random);
struct event train_next(struct train *train);
