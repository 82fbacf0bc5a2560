#include "output/export/writer.h"

#include "base/algebra.h"

#include <math.h>

/* Whole numbers of samples stay within 64 bits. */
static const double LATEST_SAMPLE = 9e18;

const struct writer *writer_of(enum export_format format)
{
    static const struct writer *const writers[EXPORT_COUNT] = {
        [EXPORT_PHY] = &phy_writer,
        [EXPORT_KLUSTERS] = &klusters_writer,
        [EXPORT_TINT] = &tint_writer,
        [EXPORT_WAVE_CLUS] = &wave_clus_writer,
        [EXPORT_NEURALYNX] = &neuralynx_writer,
    };
    return writers[format];
}

static const char *clock_objection(const struct export_job *job, const struct export_group *group)
{
    if (job->recording_columns > 0 || group->count == 0)
        return NULL;
    if (!group->times)
        return "needs the spikes' times; sort with -s input.times=FILE";
    if (group->sample_rate <= 0)
        return "needs the sample rate; add -s input.sample_rate=30000, with your rig's value";
    for (int64_t row = 0; row < group->count; row++)
        if (fabs(group->times[row] * group->sample_rate) > LATEST_SAMPLE)
            return "cannot count such late times in samples; sort with times in seconds";
    return NULL;
}

bool writer_check(enum export_format format, const struct export_job *job, sieve_error *error)
{
    const struct writer *writer = writer_of(format);
    for (int i = 0; i < job->group_count; i++) {
        const struct export_group *group = &job->groups[i];
        const char *objection = writer->objection ? writer->objection(job, group) : NULL;
        if (!objection && writer->needs_clock)
            objection = clock_objection(job, group);
        if (objection)
            return FAIL(error, SIEVE_BAD_SETTING, "%s: the %s export %s", group->path,
                        export_name(format), objection);
    }
    return true;
}

int64_t export_sample(const struct export_group *group, int64_t row)
{
    return llround(group->times[row] * group->sample_rate);
}

void export_read(const struct source *source, int64_t row, double *values)
{
    source->read(source, row, NULL, &(struct matrix){values, 1, source->columns, PRECISION_DOUBLE});
}

double export_gain(const struct export_group *group, int channel)
{
    return group->microvolts ? group->microvolts[channel] : 1;
}

void export_read_microvolts(const struct export_group *group, int64_t row, double *values)
{
    export_read(&group->waveforms, row, values);
    for (int channel = 0; channel < group->channels; channel++, values += group->samples)
        scale(values, export_gain(group, channel), group->samples);
}
