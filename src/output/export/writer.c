#include "output/export/writer.h"

#include "base/algebra.h"

#include <math.h>
#include <string.h>

/* Counts of samples, and their differences, stay within 64 bits. */
static const double LATEST_SAMPLE = 4e18;

const struct writer *writer_of(enum export_format format)
{
    static const struct writer *const writers[EXPORT_COUNT] = {
        [EXPORT_PHY] = &phy_writer,
        [EXPORT_KLUSTERS] = &klusters_writer,
        [EXPORT_TINT] = &tint_writer,
        [EXPORT_WAVE_CLUS] = &wave_clus_writer,
        [EXPORT_NEURALYNX] = &neuralynx_writer,
        [EXPORT_NWB] = &nwb_writer,
    };
    return writers[format];
}

static const char *clock_objection(const struct writer *writer, const struct export_job *job,
                                   const struct export_group *group)
{
    if (!writer->needs_times || job->recording_columns > 0 || group->count == 0)
        return NULL;
    if (!group->times)
        return "needs the spikes' times; sort with -s input.times=FILE";
    if (writer->needs_rate && group->sample_rate <= 0)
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
        if (!objection)
            objection = clock_objection(writer, job, group);
        if (objection)
            return FAIL(error, SIEVE_BAD_SETTING, "%s: the %s export %s", group->path,
                        export_name(format), objection);
    }
    return !writer->check || writer->check(job, error);
}

const char *export_session_name(const struct export_job *job)
{
    for (int i = 1; i < job->group_count; i++)
        if (strcmp(job->groups->base, job->groups[i].base) != 0)
            return "session";
    return job->groups->base;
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

/* A label with no unit is given the first channel, since phy must draw it somewhere. */
int export_channel(const struct export_group *group, int label, int slot)
{
    if (slot >= export_width(group))
        return -1;
    if (!group->probe)
        return slot;
    if (label < 1 || label > group->unit_count)
        return slot == 0 ? 0 : -1;
    return group->probe->channels[(int64_t)(label - 1) * group->probe->width + slot];
}

/* A probe's templates are filtered, so their baselines are 0. */
static double amplitude_of(const struct export_group *group, const double *waveform)
{
    double amplitude = 0;
    for (int channel = 0; channel < export_width(group); channel++) {
        const double baseline =
            group->probe ? 0 : group->baselines[channel] * export_gain(group, channel);
        for (int sample = 0; sample < group->samples; sample++) {
            const double height = fabs(*waveform++ - baseline);
            amplitude = height > amplitude ? height : amplitude;
        }
    }
    return amplitude;
}

static void average_waveforms(const struct export_group *group, double *waveform,
                              const struct export_means *means)
{
    const int64_t columns = group->waveforms.columns;
    for (int64_t row = 0; row < group->count; row++) {
        const int label = group->labels[row];
        export_read_microvolts(group, row, waveform);
        add_scaled(means->templates + label * columns, 1 / (double)means->sizes[label], waveform,
                   columns);
        means->amplitudes[row] = (float)amplitude_of(group, waveform);
    }
}

static void scale_templates(const struct export_group *group, double *heights,
                            const struct export_means *means)
{
    const int64_t columns = (int64_t)group->probe->width * group->samples;
    for (int label = 1; label <= smaller(group->highest, group->unit_count); label++) {
        double *own = means->templates + label * columns;
        copy(own, group->probe->templates + (label - 1) * columns, columns);
        heights[label] = amplitude_of(group, own);
    }
    for (int64_t row = 0; row < group->count; row++)
        means->amplitudes[row] = (float)(group->probe->scales[row] * heights[group->labels[row]]);
}

bool export_measure(const struct export_group *group, struct pool *pool, struct export_means *means,
                    sieve_error *error)
{
    const int64_t labels = export_label_count(group);
    const int64_t columns = (int64_t)export_width(group) * group->samples;
    *means = (struct export_means){.sizes = TAKE(pool, int64_t, labels),
                                   .templates = TAKE(pool, double, (labels * columns)),
                                   .amplitudes = TAKE(pool, float, group->count)};
    double *room = TAKE(pool, double, group->probe ? labels : columns);
    TRY(pool_check(pool, error));
    for (int64_t row = 0; row < group->count; row++)
        means->sizes[group->labels[row]]++;
    (group->probe ? scale_templates : average_waveforms)(group, room, means);
    return true;
}
