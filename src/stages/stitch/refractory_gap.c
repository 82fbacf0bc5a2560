#include "stages/stitch/refractory_gap.h"

#include <stdlib.h>

/* In seconds. Two spikes within the dead time may have been detected as one. The refractory gap
 * follows, and the lags from there to the longest give the rate of pairs by chance. */
static const double DEAD_TIME = 0.0004, GAP = 0.002, LONGEST_LAG = 0.02;

/* One neuron leaves this share of the chance pairs in its gap. A gap is accepted at these log odds
 * against there being none. */
static const double LEFT_IN_GAP = 0.1;
static const double LEAST_LOG_ODDS = 3;

/* Boyer and Moore's vote, and a count to confirm it. */
int cluster_main_template(const struct snippet_set *set, const struct snippet_cluster *cluster)
{
    int leader = -1, lead = 0, votes = 0;
    for (int i = 0; i < cluster->count; i++) {
        const int template_id = set->snippets[cluster->members[i].snippet].template_id;
        leader = lead == 0 ? template_id : leader;
        lead += template_id == leader ? 1 : -1;
    }
    for (int i = 0; i < cluster->count; i++)
        votes += set->snippets[cluster->members[i].snippet].template_id == leader;
    return 2 * votes > cluster->count ? leader : -1;
}

int64_t frame_train_find(struct frame_train train, int64_t frame)
{
    int64_t low = 0, high = train.count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (train.frames[middle] < frame)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool cluster_avoids_template(const struct snippet_set *set, const struct snippet_cluster *cluster,
                             int template_id)
{
    const double rate = set->model->preprocessing.sample_rate;
    const struct frame_train train = template_train(set, template_id);
    const int64_t *frames = train.frames, reach = (int64_t)(LONGEST_LAG * rate);
    double inside = 0, beyond = 0;
    for (int i = 0; i < cluster->count; i++) {
        const int64_t frame = set->snippets[cluster->members[i].snippet].frame;
        for (int64_t j = frame_train_find(train, frame - reach);
             j < train.count && frames[j] <= frame + reach; j++) {
            const double lag = (double)llabs(frames[j] - frame) / rate;
            inside += lag > DEAD_TIME && lag <= GAP;
            beyond += lag > GAP;
        }
    }
    const double expected = beyond * (GAP - DEAD_TIME) / (LONGEST_LAG - GAP);
    return inside * log(LEFT_IN_GAP) + expected * (1 - LEFT_IN_GAP) > LEAST_LOG_ODDS;
}
