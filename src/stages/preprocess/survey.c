#include "stages/preprocess/survey.h"

#include "base/parallel.h"
#include "stages/preprocess/preprocess.h"

#include <string.h>

/* The stretches are divided into parts, each with a thread and a preprocessor of its own. These
 * bound their memory. Where the channels are many, the threads share those instead. */
enum { MOST_PARTS = 8, MOST_CHANNELS = 128 };

struct parts {
    const struct survey *survey;
    int count;
};

/* The frame that has `valid` frames before it that are not excluded. */
static int64_t frame_after(const struct recording *recording, int64_t valid)
{
    for (int64_t i = 0; i < recording->exclusion_count && recording->exclusions[i].first <= valid;
         i++)
        valid += recording->exclusions[i].count;
    return valid;
}

/* Fills the stretch with the last samples of these frames. */
static bool read_stretch(struct preprocessor *preprocessor, int64_t first, int64_t count,
                         const struct traces *stretch, sieve_error *error)
{
    preprocessor_restart(preprocessor);
    const int64_t settling = count - stretch->samples;
    for (int64_t done = 0, block = 0; done < count; done += block) {
        block = smaller(preprocessor->most_frames, (done < settling ? settling : count) - done);
        const void *frames = NULL;
        TRY(recording_view(preprocessor->recording, first + done, block, preprocessor->stored,
                           &frames, error));
        preprocessor_push(preprocessor, frames, first + done, (int)block);
        for (int i = 0; done >= settling && i < preprocessor->channel_count; i++)
            memcpy(traces_channel(stretch, i) + (done - settling),
                   preprocessor->channels[i].filtered, sizeof(float) * block);
    }
    recording_release(preprocessor->recording, first, count);
    return true;
}

static void show_groups(const struct survey *survey, const struct preprocessor *preprocessor,
                        int index, const struct traces *stretch)
{
#pragma omp parallel for num_threads(smaller(survey->device->threads, survey->group_count))
    for (int g = 0; g < survey->group_count; g++) {
        const struct traces traces = preprocessor_part(preprocessor, stretch, g);
        survey->visitor(survey->context, g, index, &traces);
    }
}

static bool visit_part(void *context, int64_t part, sieve_error *error)
{
    const struct parts *parts = context;
    const struct survey *survey = parts->survey;
    AUTO(preprocessor) preprocessor = {0};
    TRY(preprocessor_open(survey->device, survey->recording, survey->groups, survey->group_count,
                          true, &preprocessor, error));
    const struct traces stretch =
        traces_take(&preprocessor.pool, preprocessor.channel_count, survey->length);
    TRY(pool_check(&preprocessor.pool, error));
    const int64_t valid = recording_valid_frames(survey->recording);
    const int64_t frames = smaller(survey->length + preprocessor_settling(&preprocessor), valid);
    const int count = survey->length > 0 ? (int)smaller(survey->most, valid / frames) : 0;
    for (int i = (int)part; i < count; i += parts->count) {
        TRY(read_stretch(&preprocessor, frame_after(survey->recording, valid / count * i), frames,
                         &stretch, error));
        show_groups(survey, &preprocessor, i, &stretch);
    }
    for (int g = 0; part == 0 && g < survey->group_count; g++) {
        const int families = detection_mains_count(survey->groups[g]);
        survey->steady[g] =
            families > 0 && mains_canceller_is_steady(&preprocessor.groups[g].mains[families - 1]);
    }
    return true;
}

/* The removal of hum keeps the period that it has learnt from one stretch to the next. */
bool survey_run(const struct survey *survey, sieve_error *error)
{
    bool independent = survey->any_order && survey->recording->channels <= MOST_CHANNELS;
    for (int g = 0; g < survey->group_count; g++)
        independent = independent && detection_mains_count(survey->groups[g]) == 0;
    struct parts parts = {survey,
                          independent ? (int)smaller(survey->device->threads, MOST_PARTS) : 1};
    return parts.count == 1 ? visit_part(&parts, 0, error)
                            : parallel_for(parts.count, parts.count, visit_part, &parts, error);
}
