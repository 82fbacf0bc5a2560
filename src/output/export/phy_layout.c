#include "output/export/phy_layout.h"

#include <math.h>
#include <stdlib.h>

/* In micrometres. Channels whose positions are unknown are drawn in two columns, group by group. */
static const float CHANNEL_PITCH = 20, GROUP_PITCH = 250, NUDGE = 1;

static void count_sizes(struct phy_layout *layout)
{
    int after = 0;
    for (struct phy_group *part = layout->parts; part < layout->parts + layout->part_count;
         part++) {
        const struct export_group *group = part->group;
        part->first_cluster = layout->cluster_count;
        part->first_channel = layout->channel_count;
        layout->cluster_count += export_label_count(group);
        layout->channel_count += group->channels;
        layout->spike_count += group->count;
        if (group->count > 0) {
            layout->width = (int)larger(layout->width, export_width(group));
            layout->feature_width =
                (int)larger(layout->feature_width, group->features.columns / group->depth);
            layout->has_probe |= group->probe != NULL;
            layout->peak = (int)larger(layout->peak, group->peak);
            after = (int)larger(after, group->samples - group->peak);
        }
    }
    if (layout->has_probe) /* phy cuts its waveforms from the trace, with the peak in the middle */
        layout->peak = after = (int)larger(layout->peak, after);
    layout->samples = layout->peak + after;
    layout->feature_width = (int)larger(PHY_FEWEST, layout->feature_width);
    layout->width = (int)larger(PHY_FEWEST, layout->width);
    layout->cluster_count = (int)larger(PHY_FEWEST, layout->cluster_count);
    layout->channel_count = (int)larger(PHY_FEWEST, layout->channel_count);
}

static int by_time(const void *left, const void *right)
{
    const struct phy_spike *a = left, *b = right;
    if (a->sample != b->sample)
        return a->sample < b->sample ? -1 : 1;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static void merge_spikes(struct phy_layout *layout)
{
    struct phy_spike *spike = layout->spikes;
    for (struct phy_group *part = layout->parts; part < layout->parts + layout->part_count; part++)
        for (int64_t i = 0; i < part->group->count; i++) {
            const int64_t row = part->group->order[i];
            *spike++ =
                (struct phy_spike){timeline_sample(&layout->timeline, part->group, row), row, part};
        }
    if (layout->part_count > 1)
        qsort(layout->spikes, (size_t)layout->spike_count, sizeof *spike, by_time);
}

static void list_clusters(struct phy_layout *layout)
{
    for (int64_t i = 0; i < (int64_t)layout->cluster_count * layout->width; i++)
        layout->cluster_channels[i] = -1;
    for (struct phy_group *part = layout->parts; part < layout->parts + layout->part_count; part++)
        for (int label = 0; label < export_label_count(part->group); label++) {
            const int64_t cluster = part->first_cluster + label;
            layout->clusters[cluster] = (struct phy_cluster){part, label};
            for (int slot = 0; slot < layout->width; slot++) {
                const int channel = export_channel(part->group, label, slot);
                layout->cluster_channels[cluster * layout->width + slot] =
                    channel < 0 ? -1 : part->first_channel + channel;
            }
        }
}

/* Whether one of the first `count` channels lies at this place. */
static bool is_taken(const struct phy_layout *layout, int count, const float *place)
{
    for (const float *other = layout->positions; count-- > 0; other += 2)
        if (other[0] == place[0] && other[1] == place[1])
            return true;
    return false;
}

/* phy discards all the positions if two are equal. Each probe of a rig may have its own origin, so
 * a group that meets an earlier one is moved aside. The two faces of a probe are nudged apart. */
static void place_truly(struct phy_layout *layout, const struct phy_group *part)
{
    const struct export_group *group = part->group;
    float left = INFINITY, right = -INFINITY;
    bool meets = false;
    for (int64_t channel = 0; channel < group->channels; channel++) {
        meets |= is_taken(layout, part->first_channel, group->positions + 2 * channel);
        left = fminf(left, group->positions[2 * channel]);
    }
    for (int64_t channel = 0; channel < part->first_channel; channel++)
        right = fmaxf(right, layout->positions[2 * channel]);
    for (int64_t channel = 0; channel < group->channels; channel++) {
        float *place = layout->positions + 2 * (part->first_channel + channel);
        place[0] = group->positions[2 * channel] + (meets ? right + GROUP_PITCH - left : 0);
        place[1] = group->positions[2 * channel + 1];
        while (is_taken(layout, part->first_channel + (int)channel, place) && isfinite(place[0]))
            place[0] = fmaxf(place[0] + NUDGE, nextafterf(place[0], INFINITY));
    }
}

static void place_on_grid(struct phy_layout *layout, const struct phy_group *part)
{
    const int across = (int)ceil(sqrt(layout->part_count)), index = (int)(part - layout->parts);
    const int grid_column = index % across, grid_row = index / across;
    const float height = fmaxf(GROUP_PITCH, CHANNEL_PITCH * (float)layout->width);
    for (int64_t channel = 0; channel < part->group->channels; channel++) {
        const int64_t column = channel % 2, level = (part->group->channels - 1) / 2 - channel / 2;
        float *place = layout->positions + 2 * (part->first_channel + channel);
        place[0] = GROUP_PITCH * (float)grid_column + CHANNEL_PITCH * (float)column;
        place[1] = height * (float)-grid_row + CHANNEL_PITCH * (float)level;
    }
}

static void list_channels(struct phy_layout *layout)
{
    bool known = true;
    for (int i = 0; i < layout->part_count; i++)
        known &= layout->parts[i].group->positions != NULL;
    int count = 0;
    for (int i = 0; i < layout->part_count; i++) {
        const struct export_group *group = layout->parts[i].group;
        (known ? place_truly : place_on_grid)(layout, &layout->parts[i]);
        for (int channel = 0; channel < group->channels; channel++, count++) {
            layout->columns[count] = group->columns ? group->columns[channel] : count;
            layout->shanks[count] = i;
        }
    }
    if (count < layout->channel_count) { /* the flat companion of a single channel */
        layout->columns[1] = layout->parts->group->columns ? layout->columns[0] : 1;
        layout->positions[2] = layout->positions[0] + CHANNEL_PITCH;
        layout->positions[3] = layout->positions[1];
    }
}

bool phy_layout_make(const struct export_job *job, struct phy_layout *layout, sieve_error *error)
{
    struct pool *pool = &layout->pool;
    layout->timeline = timeline_choose(job);
    layout->parts = TAKE(pool, struct phy_group, job->group_count);
    layout->part_count = job->group_count;
    TRY(pool_check(pool, error));
    for (int i = 0; i < job->group_count; i++) {
        layout->parts[i].group = &job->groups[i];
        TRY(export_measure(&job->groups[i], pool, &layout->parts[i].means, error));
    }
    count_sizes(layout);
    layout->spikes = TAKE(pool, struct phy_spike, layout->spike_count);
    layout->clusters = TAKE(pool, struct phy_cluster, layout->cluster_count);
    layout->cluster_channels =
        TAKE(pool, int32_t, ((int64_t)layout->cluster_count * layout->width));
    layout->columns = TAKE(pool, int32_t, layout->channel_count);
    layout->shanks = TAKE(pool, int32_t, layout->channel_count);
    layout->positions = TAKE(pool, float, (2L * layout->channel_count));
    TRY(pool_check(pool, error));
    merge_spikes(layout);
    list_clusters(layout);
    list_channels(layout);
    return true;
}

void phy_layout_free(struct phy_layout *layout)
{
    pool_free(&layout->pool);
}
