#include "pipeline/recording/stretches.h"

#include "stages/match/matcher.h"
#include "stages/preprocess/band_pass.h"
#include "stages/preprocess/noise_tracker.h"

#include <math.h>

/* In seconds. NOISE_LEAD brings the noise tracker's slow level within a few per cent of any
 * usable level. SEARCH_LEAD holds a pause between spikes, at which the matcher forgets the past. */
static const double NOISE_LEAD = 0.8, SEARCH_LEAD = 0.1;

/* A hum canceller's first error falls by a factor of e in each of its settling times. */
enum { HUM_SETTLINGS = 6 };

/* A stretch lasts these seconds, or this many lead-ins if that is longer. */
static const double SHORTEST = 10;
enum { LEADS_A_STRETCH = 6 };

/* A model is learnt from these seconds, or from this share of the recording if that is more. */
static const double SAMPLE_SECONDS = 600, SAMPLE_SHARE = 0.25;

/* In frames. The borders are multiples of the noise trackers' window. */
struct lengths {
    int64_t window, lead, search, own, tail;
};

static int64_t floor_to(int64_t frame, int64_t step)
{
    return frame / step * step;
}

static struct lengths choose_lengths(const struct detection_parameters *const *detections,
                                     int count)
{
    const double rate = detections[0]->sample_rate;
    int64_t settling = 0, wait = 0;
    for (int i = 0; i < count; i++) {
        settling = larger(settling, detection_settling(detections[i]));
        wait = larger(wait, matcher_longest_wait(detections[i]));
    }
    const int64_t window = noise_tracker_window(rate);
    const int64_t lead = samples_in(NOISE_LEAD, rate) + HUM_SETTLINGS * settling;
    const int64_t own = larger(samples_in(SHORTEST, rate), LEADS_A_STRETCH * lead);
    return (struct lengths){window, lead, samples_in(SEARCH_LEAD, rate),
                            floor_to(own + window - 1, window), band_pass_delay(rate) + 2 * wait};
}

/* The exclusion that holds this frame, if it is longer than a lead-in; otherwise an empty one. */
static struct exclusion long_exclusion_at(const struct recording *recording,
                                          const struct lengths *lengths, int64_t frame)
{
    const int64_t index = recording_next_exclusion(recording, frame);
    const bool found = index < recording->exclusion_count &&
                       recording->exclusions[index].first <= frame &&
                       recording->exclusions[index].count > lengths->lead;
    return found ? recording->exclusions[index] : (struct exclusion){.first = frame};
}

static int64_t end_of(struct exclusion exclusion)
{
    return exclusion.first + exclusion.count;
}

/* A lead-in teaches nothing while it is blank, so it begins only as an exclusion ends. */
static struct stretch lead_into(const struct recording *recording, const struct lengths *lengths,
                                int64_t first, int64_t end, int64_t number)
{
    const int64_t earliest = larger(first - lengths->lead, 0);
    const int64_t usable = end_of(long_exclusion_at(recording, lengths, earliest));
    const int64_t start = floor_to(smaller(usable, first), lengths->window);
    return (struct stretch){
        start, larger(first - lengths->search, start), first, end, end + lengths->tail, number};
}

struct stretches stretches_plan(const struct recording *recording,
                                const struct detection_parameters *const *detections,
                                struct pool *pool)
{
    const struct lengths lengths = choose_lengths(detections, recording->group_count);
    struct stretches stretches = {TAKE(pool, struct stretch, recording->frames / lengths.own + 1),
                                  0};
    for (int64_t border = 0; stretches.list && border < recording->frames; border += lengths.own) {
        const int64_t next = smaller(border + lengths.own, recording->frames);
        const int64_t first = end_of(long_exclusion_at(recording, &lengths, border));
        const struct exclusion last = long_exclusion_at(recording, &lengths, next - 1);
        const int64_t end = last.count > 0 ? last.first : next;
        if (first >= end)
            continue;
        const int64_t number = stretches.count++;
        stretches.list[number] =
            lead_into(recording, &lengths, floor_to(first, lengths.window), end, number);
    }
    return stretches;
}

double stretches_sample_share(double seconds)
{
    return seconds <= SAMPLE_SECONDS ? 1 : fmax(SAMPLE_SECONDS / seconds, SAMPLE_SHARE);
}

void stretches_sample(struct stretches *stretches, double sample_rate)
{
    double frames = 0;
    for (int64_t i = 0; i < stretches->count; i++)
        frames += (double)(stretches->list[i].end - stretches->list[i].first);
    const double share = stretches_sample_share(frames / sample_rate);
    const int64_t kept = (int64_t)ceil(share * (double)stretches->count);
    for (int64_t i = 1; i < kept; i++)
        stretches->list[i] = stretches->list[i * (stretches->count - 1) / (kept - 1)];
    stretches->count = kept;
}
