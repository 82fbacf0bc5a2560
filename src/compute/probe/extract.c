/* Cutting out spikes to learn from.
 *
 * An event is a matched spike or a peak of the residual. Events that nearly coincide may be the
 * pieces of one neuron that has no template yet, so they make one snippet, at the largest of them.
 * All other matched spikes stay subtracted. */
#include "compute/probe/block.h"

#include <stdlib.h>

static const double JOINT_RADIUS = 50; /* micrometres */
static const double JOINT_SECONDS = 0.0004;

/* An event this many times smaller than another may be part of it. Within LOBE_RADIUS it may be one
 * of its lobes. At the same time and within ECHO_RADIUS, it may be its far field or its effect on
 * the median reference. */
static const double ECHO_RATIO = 2.5;
static const double LOBE_RADIUS = 120;
static const double ECHO_RADIUS = 400;

ON_DEVICE int extract_by_time(const void *left, const void *right)
{
    const struct event *a = (const struct event *)left, *b = (const struct event *)right;
    if (a->sample != b->sample)
        return a->sample - b->sample;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : a->site - b->site;
}

ON_DEVICE void extract_list_events(struct probe_block *block)
{
    const struct pursuit *pursuit = &block->pursuit;
    const struct peak_lists *finder = &block->finder;
    struct event *events = block->events;
    int count = 0;
    for (const struct fit *fit = pursuit->fits; fit < pursuit->fits + pursuit->count; fit++) {
        const struct placed_template *placed = &pursuit->placed[fit->template_id];
        events[count++] = (struct event){fit->sample,
                                         fit->phase,
                                         placed->site,
                                         placed->position,
                                         fit->amplitude * sqrtf(placed->energy),
                                         fit};
    }
    for (const struct peak *peak = finder->peaks; peak < finder->peaks + finder->count; peak++) {
        const int steps = (int)lrintf((1 + peak->offset) * PHASES);
        events[count++] =
            (struct event){peak->sample - 1 + steps / PHASES,      steps % PHASES, peak->channel,
                           block->sites->positions[peak->channel], peak->height,   NULL};
    }
    block->event_count = count;
}

/* Whether the second event is part of the first one's snippet. */
ON_DEVICE static bool is_joint(const struct probe_block *block, const struct event *event,
                               const struct event *other)
{
    return abs(event->sample - other->sample) <= block_samples_in(block, JOINT_SECONDS) &&
           point_distance(event->position, other->position) <=
               (event->size > ECHO_RATIO * other->size ? ECHO_RADIUS : JOINT_RADIUS);
}

/* Whether an event gets a snippet of its own. Those from `first` up to `end` are near it in
 * time. */
ON_DEVICE static bool leads(const struct probe_block *block, const struct event *event,
                            const struct event *first, const struct event *end)
{
    for (const struct event *other = first; other < end; other++) {
        if (other->size > event->size && is_joint(block, other, event))
            return false;
        if (other->size > ECHO_RATIO * event->size &&
            point_distance(event->position, other->position) <= LOBE_RADIUS)
            return false;
    }
    return true;
}

ON_DEVICE static void add_joint(const struct probe_block *block, const struct event *event,
                                const struct event *first, const struct event *end, float sign)
{
    for (const struct event *other = first; other < end; other++)
        if (other->fit && is_joint(block, event, other))
            fit_add(block, other->fit, sign);
}

ON_DEVICE static void locate_snippet(const struct sites *sites, const float *products,
                                     struct snippet *snippet)
{
    float energies[SITE_MOST_CHANNELS] = {0};
    for (int slot = 0; slot < sites->width; slot++)
        for (int k = 0; k < FEATURE_COMPONENTS; k++)
            energies[slot] += products[slot * BASIS_SIZE + k] * products[slot * BASIS_SIZE + k];
    snippet->size =
        sites_locate(sites, snippet->site, energies, POSITION_FLOOR, &snippet->position);
}

ON_DEVICE static void cut(const struct probe_block *block, const struct event *event,
                          struct snippet *snippet)
{
    const struct trace_rows rows = block_window(block, event->site, event->sample);
    const float *products = describe_window(block, &rows, event->phase, BASIS_SIZE);
    for (int i = 0; i < rows.count * BASIS_SIZE; i++) {
        const float value = products[i] / SNIPPET_UNIT;
        const float bounded = value > INT16_MAX    ? INT16_MAX
                              : value > -INT16_MAX ? value
                                                   : -INT16_MAX;
        snippet->coefficients[i] = (int16_t)(bounded + copysignf(0.5F, bounded));
    }
    if (!event->fit)
        locate_snippet(block->sites, products, snippet);
}

ON_DEVICE void extract_snippets(struct probe_block *block, const struct snippet_request *request,
                                float rank)
{
    const int reach = block->model->detection.samples * 2 / 3;
    const int64_t values = (int64_t)block->sites->width * BASIS_SIZE;
    const struct event *all = block->events + block->event_count;
    const struct event *first = block->events, *end = first;
    int count = 0;
    for (const struct event *event = first; event < all && count < block->plan->capacity; event++) {
        while (first->sample < event->sample - reach)
            first++;
        while (end < all && end->sample <= event->sample + reach)
            end++;
        const float share = event->fit ? request->template_shares[event->fit->template_id]
                                       : request->unmatched_share;
        if (event->sample < 0 || event->sample >= block->plan->frames || share <= rank ||
            !leads(block, event, first, end))
            continue;
        block->snippets[count] = (struct snippet){
            event->sample, event->site, event->fit ? event->fit->template_id : -1, event->position,
            event->size,   share,       block->coefficients + count * values};
        add_joint(block, event, first, end, 1);
        cut(block, event, &block->snippets[count++]);
        add_joint(block, event, first, end, -1);
    }
    block->snippet_count = count;
}
