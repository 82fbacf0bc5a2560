/* wave_clus's times_NAME.mat for each group, in MATLAB's format 5. The times stay on the rig's
 * clock, as they do when wave_clus reads a rig's files itself. */
#include "base/observer.h"
#include "formats/matlab/matio_library.h"
#include "output/export/writer.h"

#include <errno.h>
#include <string.h>

/* matio takes a matrix whole, and the format holds none of over 2 GiB. */
enum { MOST_WAVEFORM_BYTES = 1 << 29, MOST_SPIKES = 100000000 };

struct times_file {
    const struct matio *matio;
    const struct export_group *group;
    bool with_waveforms;
};

static bool put_variable(const struct matio *matio, mat_t *file, matvar_t *variable)
{
    const bool written = variable && matio->Mat_VarWrite(file, variable, MAT_COMPRESSION_NONE) == 0;
    matio->Mat_VarFree(variable);
    return written;
}

/* A row for each spike, by time. */
static bool put_matrix(const struct times_file *task, mat_t *file, const char *name, int columns,
                       void (*read)(const struct export_group *group, int64_t row, double *values))
{
    const struct export_group *group = task->group;
    AUTO(pool) pool = {0};
    double *matrix = TAKE(&pool, double, (group->count * columns));
    double *row = TAKE(&pool, double, columns);
    TRY(matrix && row);
    for (int64_t spike = 0; spike < group->count; spike++) {
        read(group, group->order[spike], row);
        for (int column = 0; column < columns; column++)
            matrix[column * group->count + spike] = row[column];
    }
    size_t shape[] = {(size_t)group->count, (size_t)columns};
    return put_variable(task->matio, file,
                        task->matio->Mat_VarCreate(name, MAT_C_DOUBLE, MAT_T_DOUBLE, 2, shape,
                                                   matrix, MAT_F_DONT_COPY_DATA));
}

static void read_class(const struct export_group *group, int64_t row, double *values)
{
    values[0] = group->labels[row];
    values[1] = 1000 * group->times[row];
}

static void read_features(const struct export_group *group, int64_t row, double *values)
{
    export_read(&group->features, row, values);
}

static bool put_parameters(const struct times_file *task, mat_t *file)
{
    const struct matio *matio = task->matio;
    const struct export_group *group = task->group;
    const char *names[] = {"sr", "w_pre", "w_post", "channels"};
    double values[] = {group->sample_rate, group->peak + 1, group->samples - group->peak - 1,
                       group->channels};
    const unsigned count = group->samples ? LENGTH(names) : 1;
    size_t one[] = {1, 1};
    matvar_t *fields[LENGTH(names) + 1] = {0}; /* ends with NULL; the struct takes them over */
    for (unsigned i = 0; i < count; i++)
        fields[i] =
            matio->Mat_VarCreate(names[i], MAT_C_DOUBLE, MAT_T_DOUBLE, 2, one, &values[i], 0);
    return put_variable(matio, file,
                        matio->Mat_VarCreate("par", MAT_C_STRUCT, MAT_T_STRUCT, 2, one, fields, 0));
}

/* matio does not check its writes, so only errno tells of one that failed. The header that it would
 * write by itself has the date in it. */
static bool make_file(const char *path, const void *content)
{
    const struct times_file *task = content;
    const struct export_group *group = task->group;
    errno = 0;
    mat_t *file =
        task->matio->Mat_CreateVer(path, "MATLAB 5.0 MAT-file, written by spikesieve", MAT_FT_MAT5);
    TRY(file);
    const bool written =
        put_matrix(task, file, "cluster_class", 2, read_class) && put_parameters(task, file) &&
        (!task->with_waveforms ||
         (put_matrix(task, file, "spikes", group->waveforms.columns, export_read_microvolts) &&
          put_matrix(task, file, "inspk", group->features.columns, read_features)));
    const bool closed = task->matio->Mat_Close(file) == 0;
    return written && closed && errno != ENOSPC && errno != EDQUOT && errno != EFBIG &&
           errno != EIO;
}

static bool write_group(const struct export_job *job, struct times_file task,
                        struct directory *folder, sieve_error *error)
{
    const struct export_group *group = task.group;
    const char ending[] = "_spikes"; /* wave_clus pairs NAME_spikes.mat with times_NAME.mat */
    const int length = (int)strlen(group->name), stem = length - (int)strlen(ending);
    AUTO(pool) pool = {0};
    const char *name = pool_print(
        &pool, "times_%.*s.mat",
        stem > 0 && strcmp(group->name + stem, ending) == 0 ? stem : length, group->name);
    TRY(pool_check(&pool, error));

    task.with_waveforms = group->dataset && group->samples;
    if (task.with_waveforms &&
        group->count * group->waveforms.columns > MOST_WAVEFORM_BYTES / (int)sizeof(double)) {
        task.with_waveforms = false;
        observer_note(job->observer,
                      "%s: has classes and times only, as the waveforms would take over %d MiB",
                      name, MOST_WAVEFORM_BYTES >> 20);
    }
    return directory_write_by_path(folder, name, make_file, &task, error);
}

static bool write_wave_clus(const struct export_job *job, struct directory *folder,
                            sieve_error *error)
{
    const struct matio *matio = matio_load(error);
    TRY(matio);
    for (int i = 0; i < job->group_count; i++)
        TRY(write_group(job, (struct times_file){.matio = matio, .group = &job->groups[i]}, folder,
                        error));
    return true;
}

static const char *objection(const struct export_job *job, const struct export_group *group)
{
    (void)job;
    return group->count > MOST_SPIKES ? "holds up to 100 million spikes; choose phy or klusters"
                                      : NULL;
}

const struct writer wave_clus_writer = {.needs_times = true,
                                        .needs_rate = true,
                                        .stores_waveforms = true,
                                        .objection = objection,
                                        .write = write_wave_clus};
