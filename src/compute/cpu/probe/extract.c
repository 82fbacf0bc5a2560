/* Cutting out spikes to learn from.
 *
 * An event is a matched spike or a peak of the residual. Events that nearly coincide may be the
 * pieces of one neuron that has no template yet, so they make one snippet, at the largest of them.
 * All other matched spikes stay subtracted. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>

/* Peaks must exceed the detector's threshold by this factor to be learnt from. */
static const double LEARNING = 1.1;

static const double JOINT_RADIUS = 50; /* micrometres */
static const double JOINT_SECONDS = 0.0004;

/* An event this many times smaller than another may be its echo: one of its lobes, if it is within
 * the first radius, or at the same time its far field or what it did to the median reference. */
static const double ECHO_RATIO = 2.5;
static const double LOBE_RADIUS = 120;
static const double ECHO_RADIUS = 400;

struct event {
    int sample, phase, site;
    struct point position;
    float size;
    const struct fit *fit; /* or NULL for a peak */
};

bool extract_open(struct probe_block *block, sieve_error *error)
{
    const struct probe_detection *detection = &block->model->detection;
    struct extractor *extractor = &block->extractor;
    const int64_t samples = detection->samples, capacity = block->finder.capacity;
    extractor->bases = TAKE(&block->pool, float, (samples * PHASES * BASIS_SIZE));
    extractor->events = TAKE(&block->pool, struct event, capacity + block->matcher.capacity);
    extractor->snippets = TAKE(&block->pool, struct snippet, capacity);
    extractor->coefficients =
        TAKE(&block->pool, int16_t, (capacity * block->sites->width * BASIS_SIZE));
    TRY(pool_check(&block->pool, error));
    for (int64_t phase = 0; phase < PHASES; phase++)
        for (int k = 0; k < BASIS_SIZE; k++)
            sinc_delay(detection->basis + k * samples, detection->samples, (double)phase / PHASES,
                       extractor->bases + (phase * BASIS_SIZE + k) * samples);
    return true;
}

void extract_project(const struct probe_block *block, const struct trace_rows *rows, int phase,
                     int components, float *products)
{
    const int samples = block->model->detection.samples;
    block->kernels->project(rows, block->extractor.bases + (int64_t)phase * BASIS_SIZE * samples,
                            components, samples, products);
}

static int by_time(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->sample != b->sample)
        return a->sample - b->sample;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : a->site - b->site;
}

static int list_events(struct probe_block *block)
{
    const struct matcher *matcher = &block->matcher;
    const struct peak_finder *finder = &block->finder;
    struct event *events = block->extractor.events;
    int count = 0;
    for (const struct fit *fit = matcher->fits; fit < matcher->fits + matcher->count; fit++) {
        const struct placed_template *placed = &matcher->placed[fit->template_id];
        events[count++] = (struct event){fit->sample,
                                         fit->phase,
                                         placed->site,
                                         placed->position,
                                         fit->amplitude * sqrtf(placed->energy),
                                         fit};
    }
    peaks_find(block, (float)(LEARNING * block->model->detection.threshold));
    for (const struct peak *peak = finder->peaks; peak < finder->peaks + finder->count; peak++) {
        const int steps = (int)lrintf((1 + peak->offset) * PHASES);
        events[count++] =
            (struct event){peak->sample - 1 + steps / PHASES,      steps % PHASES, peak->channel,
                           block->sites->positions[peak->channel], peak->height,   NULL};
    }
    qsort(events, count, sizeof *events, by_time);
    return count;
}

/* Whether the second event is part of the first one's snippet. */
static bool is_joint(const struct probe_block *block, const struct event *event,
                     const struct event *other)
{
    return abs(event->sample - other->sample) <= block_samples_in(block, JOINT_SECONDS) &&
           point_distance(event->position, other->position) <=
               (event->size > ECHO_RATIO * other->size ? ECHO_RADIUS : JOINT_RADIUS);
}

/* The events from `first` up to `end` are those within reach in time. */
static bool leads(const struct probe_block *block, const struct event *event,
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

static void add_joint(const struct probe_block *block, const struct event *event,
                      const struct event *first, const struct event *end, float sign)
{
    for (const struct event *other = first; other < end; other++)
        if (other->fit && is_joint(block, event, other))
            fit_add(block, other->fit, sign);
}

static void locate(const struct sites *sites, const float *products, struct snippet *snippet)
{
    float energies[SITE_MOST_CHANNELS] = {0};
    for (int slot = 0; slot < sites->width; slot++)
        for (int k = 0; k < FEATURE_COMPONENTS; k++)
            energies[slot] += products[slot * BASIS_SIZE + k] * products[slot * BASIS_SIZE + k];
    snippet->size =
        sites_locate(sites, snippet->site, energies, POSITION_FLOOR, &snippet->position);
}

static void cut(const struct probe_block *block, const struct event *event, struct snippet *snippet)
{
    const struct trace_rows rows = block_window(block, event->site, event->sample);
    float products[SITE_MOST_CHANNELS * BASIS_SIZE];
    extract_project(block, &rows, event->phase, BASIS_SIZE, products);
    for (int i = 0; i < rows.count * BASIS_SIZE; i++) {
        const float value = products[i] / SNIPPET_UNIT;
        const float bounded = value > INT16_MAX    ? INT16_MAX
                              : value > -INT16_MAX ? value
                                                   : -INT16_MAX;
        snippet->coefficients[i] = (int16_t)(bounded + copysignf(0.5F, bounded));
    }
    if (!event->fit)
        locate(block->sites, products, snippet);
}

int cpu_probe_extract(struct probe_block *block, const struct snippet_request *request,
                      const struct snippet **snippets)
{
    const struct extractor *extractor = &block->extractor;
    const int reach = block->model->detection.samples * 2 / 3;
    const int64_t values = (int64_t)block->sites->width * BASIS_SIZE;
    const struct event *all = extractor->events + list_events(block);
    const struct event *first = extractor->events, *end = first;
    int count = 0;
    for (const struct event *event = first; event < all && count < block->finder.capacity;
         event++) {
        while (first->sample < event->sample - reach)
            first++;
        while (end < all && end->sample <= event->sample + reach)
            end++;
        const float share = event->fit ? request->template_shares[event->fit->template_id]
                                       : request->unmatched_share;
        if (event->sample < 0 || event->sample >= block->frames || share <= request->rank ||
            !leads(block, event, first, end))
            continue;
        extractor->snippets[count] = (struct snippet){
            event->sample, event->site, event->fit ? event->fit->template_id : -1, event->position,
            event->size,   share,       extractor->coefficients + count * values};
        add_joint(block, event, first, end, 1);
        cut(block, event, &extractor->snippets[count++]);
        add_joint(block, event, first, end, -1);
    }
    *snippets = extractor->snippets;
    return count;
}
