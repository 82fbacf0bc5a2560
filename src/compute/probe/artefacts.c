#include "compute/probe/block.h"

/* An artefact is large on this share of the channels, and spoils these seconds on either side. */
static const float ARTEFACT_SHARE = 0.75F;
static const double ARTEFACT_SECONDS = 0.001;

/* A large spike can cover all of a probe that is shorter than this, in micrometres, so there an
 * artefact must also fail to fade. */
static const float SHORT_PROBE = 200;

/* Only a neuron that lies close to a contact reaches so many deviations of its noise. */
static const float HUGE_LEVEL = 100;

ON_DEVICE static void blank(struct probe_block *block, int first, int end)
{
    for (int channel = 0; channel < block->sites->count; channel++) {
        float *row = trace_row(&block->whitened, channel);
        for (int i = first; i < end; i++)
            row[i] = 0;
    }
    const struct frame_span span = {(int)larger(first, 0), (int)smaller(end, block->plan->frames)};
    if (span.first >= span.end)
        return;
    if (block->blanked_count > 0 && block->blanked[block->blanked_count - 1].end == span.first)
        block->blanked[block->blanked_count - 1].end = span.end;
    else
        block->blanked[block->blanked_count++] = span;
}

/* Judges some samples at their largest value, since a spike's flanks need not fade as its peak
 * does. */
ON_DEVICE static bool fails_to_fade(const struct probe_block *block, int first, int end)
{
    int centre = 0, top = first;
    float peak = 0;
    for (int channel = 0; channel < block->sites->count; channel++) {
        const float *row = trace_row(&block->filtered, channel);
        for (int i = first; i < end; i++)
            if (fabsf(row[i]) > peak) {
                peak = fabsf(row[i]);
                centre = channel;
                top = i;
            }
    }
    const struct point *positions = block->sites->positions;
    const bool huge = peak > HUGE_LEVEL * block->model->preprocessing.noise[centre];
    struct fading fading = {huge ? DOUBTFUL_HEIGHT : IMPOSSIBLE_HEIGHT, 0};
    for (int channel = 0; channel < block->sites->count; channel++)
        fading_add(&fading, trace_row(&block->filtered, channel)[top] / peak,
                   point_distance(positions[centre], positions[channel]));
    return fading.excess > 0;
}

ON_DEVICE void artefacts_blank(struct probe_block *block)
{
    const int length = block->plan->length, margin = block->plan->margin;
    const int reach = block_samples_in(block, ARTEFACT_SECONDS);
    /* A spike can cover most of a site, so an artefact must cover at least a whole one. */
    const float limit =
        fmaxf(ARTEFACT_SHARE * (float)block->sites->count, (float)block->sites->width - 1);
    const struct point *positions = block->sites->positions;
    const int32_t *by_depth = block->plan->order;
    const bool is_short =
        point_distance(positions[by_depth[0]], positions[by_depth[block->sites->count - 1]]) <
        SHORT_PROBE;
    bool artefact = true;
    block->blanked_count = 0;
    for (int i = 0, end = 0, judged_until = 0; i < length; i++) {
        if (block->tallies[i] <= limit)
            continue;
        if (is_short && i >= judged_until) {
            judged_until = i + reach;
            artefact = fails_to_fade(block, (int)larger(i - reach, 0) - margin,
                                     (int)smaller(judged_until + reach, length) - margin);
        }
        if (!artefact)
            continue;
        const int start = (int)larger(end, i - reach);
        end = (int)smaller(i + reach + 1, length);
        blank(block, start - margin, end - margin);
    }
}
