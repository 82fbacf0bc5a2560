/* A model as the matcher's source of templates. For spikes that lack some channels it derives
 * models of the other channels, which have the same units. */
#pragma once

#include "compute/match_bank.h"
#include "model/model.h"
#include "stages/match/matcher.h"

/* A derived model; see missing_channels.h. */
struct partial_bank {
    uint32_t missing; /* or 0 if the place is free */
    struct match_bank bank;
    struct model model;
};

enum { PARTIAL_BANKS = 4 };

struct templates {
    const struct model *model;
    struct template_source source;
    struct match_bank bank;

    struct partial_bank partial[PARTIAL_BANKS];
    int next_partial; /* to be replaced */
    bool failed;      /* to derive one, for want of memory */
    struct pool pool;
};

/* Gives the matcher its templates. The model must have detection parameters, and all three must
 * stay in place. */
bool templates_open(const struct model *model, struct matcher *matcher, struct templates *templates,
                    sieve_error *error);
void templates_free(struct templates *templates);

/* Call this when the model's parameters have changed, but not its count of components. */
void templates_refresh(struct templates *templates);

/* Fails if any spike has been passed over for want of memory. */
bool templates_check(const struct templates *templates, sieve_error *error);
