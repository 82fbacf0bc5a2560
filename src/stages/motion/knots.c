#include "stages/motion/knots.h"

#include "math/kriging.h"
#include "types/matrix.h"
#include "types/snippet_set.h"

#include <string.h>

/* In micrometres. The knots reach beyond the motion, which may yet be refined. */
static const double SPACING = 4, MARGIN = 8;

/* A template is an average, so little of its field's variance is noise. */
static const double KRIGING_NOISE = 0.001;

/* In choosing a knot, this many micrometres of shift cost as much as landing one micrometre from a
 * contact. */
static const float DETOUR = 10;

struct template_bank knots_lay(const struct motion *motion)
{
    if (!motion)
        return (struct template_bank){.knots = 1, .knot_spacing = (float)SPACING};
    float least = 0, most = 0;
    motion_range(motion, &least, &most);
    least = fminf(least, 0);
    const double span = fmaxf(most, 0) - least + 2 * MARGIN;
    const double spacing = fmax(SPACING, span / (MOST_KNOTS - 2));
    const double first = floor((least - MARGIN) / spacing + 0.5);
    return (struct template_bank){.knots = (int)(span / spacing + 1.5),
                                  .first_shift = (float)(first * spacing),
                                  .knot_spacing = (float)spacing};
}

/* The model's knot from which a template is best moved to a shift: a near one, from which its
 * central contacts land on or near other contacts. */
static int choose_origin(const struct probe_model *model, int64_t template_id, float shift)
{
    enum { CENTRAL = 4 };
    const struct template_bank *bank = &model->bank;
    const struct sites *sites = &model->preprocessing.sites;
    float least = INFINITY;
    int best = 0;
    for (int knot = 0; knot < bank->knots; knot++) {
        const int site = bank->sites[template_id * bank->knots + knot];
        const int32_t *channels = sites_channels(sites, site);
        const int count = sites_within(sites, site, INFINITY);
        const float move = shift - template_bank_shift(bank, knot);
        float cost = fabsf(move) / DETOUR;
        for (int slot = 0; slot < smaller(count, CENTRAL); slot++) {
            const struct point contact = sites->positions[channels[slot]];
            float gap = INFINITY;
            for (int other = 0; other < count; other++)
                gap = fminf(gap, point_distance((struct point){contact.x, contact.y + move},
                                                sites->positions[channels[other]]));
            cost += gap / CENTRAL;
        }
        best = cost < least ? knot : best;
        least = fminf(cost, least);
    }
    return best;
}

static void fill_knot(const struct probe_model *model, const struct template_bank *bank,
                      int64_t template_id, int knot, struct kriging *kriging)
{
    const struct sites *sites = &model->preprocessing.sites;
    const float shift = template_bank_shift(bank, knot);
    const int origin = choose_origin(model, template_id, shift);
    const float move = shift - template_bank_shift(&model->bank, origin);
    const float *known = template_footprint(model, &model->bank, template_id, origin);
    float *footprint = template_footprint(model, bank, template_id, knot);
    int32_t *site = &bank->sites[template_id * bank->knots + knot];
    *site = model->bank.sites[template_id * model->bank.knots + origin];
    if (fabsf(move) < 0.01F) {
        memcpy(footprint, known, sizeof(float) * sites->width * TEMPLATE_RANK);
        return;
    }
    kriging_prepare_site(kriging, sites, *site, (float)FIELD_LENGTH, KRIGING_NOISE);
    const struct point position = bank->positions[template_id];
    *site = sites_nearest(sites, (struct point){position.x, position.y + shift});
    const int count = sites_within(sites, *site, INFINITY);
    for (int slot = 0; slot < count; slot++) {
        const struct point contact = sites->positions[sites_channels(sites, *site)[slot]];
        float weights[SITE_MOST_CHANNELS];
        kriging_weights(kriging, (struct point){contact.x, contact.y - move}, weights);
        for (int i = 0; i < kriging->count * TEMPLATE_RANK; i++)
            footprint[slot * TEMPLATE_RANK + i % TEMPLATE_RANK] +=
                weights[i / TEMPLATE_RANK] * known[i];
    }
}

bool knots_cover(const struct probe_model *model, const struct motion *motion,
                 struct template_bank *bank, struct pool *pool, sieve_error *error)
{
    const struct template_bank laid = knots_lay(motion);
    *bank = model->bank;
    bank->knots = laid.knots;
    bank->first_shift = laid.first_shift;
    bank->knot_spacing = laid.knot_spacing;
    const int64_t knots = (int64_t)bank->count * bank->knots;
    bank->sites = TAKE(pool, int32_t, knots);
    bank->footprints =
        TAKE(pool, float, (knots * model->preprocessing.sites.width * TEMPLATE_RANK));
    struct kriging *kriging = TAKE(pool, struct kriging, 1);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < knots; i++)
        fill_knot(model, bank, i / bank->knots, (int)(i % bank->knots), kriging);
    return true;
}
