#include "compute/probe/block.h"

/* An artefact is large on this share of the channels, and spoils these seconds on either side. */
static const float ARTEFACT_SHARE = 0.75F;
static const double ARTEFACT_SECONDS = 0.001;

/* A large spike can cover all of a probe that is shorter than this, in micrometres. It could not be
 * told from an artefact there, so nothing is blanked. */
static const float SHORTEST_PROBE = 200;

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

ON_DEVICE void artefacts_blank(struct probe_block *block)
{
    const int length = block->plan->length, margin = block->plan->margin;
    const int reach = block_samples_in(block, ARTEFACT_SECONDS);
    /* A spike can cover most of a site, so an artefact must cover at least a whole one. */
    const float limit =
        fmaxf(ARTEFACT_SHARE * (float)block->sites->count, (float)block->sites->width - 1);
    const struct point *positions = block->sites->positions;
    const int32_t *by_depth = block->plan->order;
    block->blanked_count = 0;
    if (point_distance(positions[by_depth[0]], positions[by_depth[block->sites->count - 1]]) <
        SHORTEST_PROBE)
        return;
    for (int i = 0, end = 0; i < length; i++) {
        if (block->tallies[i] <= limit)
            continue;
        const int start = (int)larger(end, i - reach);
        end = (int)smaller(i + reach + 1, length);
        blank(block, start - margin, end - margin);
    }
}
