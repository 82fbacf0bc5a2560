/* Tint's base_N.cut: a cluster for each spike of the tetrode file base.N, in that file's order. */
#include "base/observer.h"
#include "output/export/writer.h"

#include <inttypes.h>

/* As in the files that Tint saves. The clusters include 0, which is unassigned. */
enum { TINT_CLUSTERS = 31, TINT_CHANNELS = 4, TINT_PARAMETERS = 2, LABELS_A_LINE = 25 };

static void print_zeros(const char *heading, int count, FILE *file)
{
    fputs(heading, file);
    for (int i = 0; i < count; i++)
        fputs("    0", file);
    fputs("\r\n", file);
}

/* An exact cut lists every spike, so its clusters need no centres or bounds. */
static bool fill_cut(FILE *file, const void *content)
{
    const struct export_group *group = content;
    const int clusters = (int)larger(TINT_CLUSTERS, group->highest + 1);
    fprintf(file, "n_clusters: %d\r\nn_channels: %d\r\nn_params: %d\r\n", clusters, TINT_CHANNELS,
            TINT_PARAMETERS);
    print_zeros("times_used_in_Vt:", TINT_CHANNELS, file);
    for (int cluster = 0; cluster < clusters; cluster++) {
        fprintf(file, " cluster: %d", cluster);
        print_zeros(" center:", TINT_CHANNELS * TINT_PARAMETERS, file);
        print_zeros("               min:", TINT_CHANNELS * TINT_PARAMETERS, file);
        print_zeros("               max:", TINT_CHANNELS * TINT_PARAMETERS, file);
    }
    fprintf(file, "\r\nExact_cut_for: %s spikes: %" PRId64 "\r\n", group->base, group->count);
    for (int64_t row = 0; row < group->count; row++)
        fprintf(file, " %2d%s", group->labels[row], (row + 1) % LABELS_A_LINE ? "" : "\r\n");
    return true;
}

static bool write_tint(const struct export_job *job, struct directory *folder, sieve_error *error)
{
    AUTO(pool) pool = {0};
    for (const struct export_group *group = job->groups; group < job->groups + job->group_count;
         group++) {
        const char *name = pool_print(&pool, "%s.cut", group->name);
        TRY(pool_check(&pool, error) && directory_write(folder, name, fill_cut, group, error));
        if (group->highest >= TINT_CLUSTERS)
            observer_note(job->observer, "%s: has %d units, but Tint's own cuts have room for %d",
                          name, group->highest, TINT_CLUSTERS - 1);
    }
    return true;
}

static const char *objection(const struct export_job *job, const struct export_group *group)
{
    (void)group;
    return job->recording_columns > 0 ? "labels the spikes of a tetrode file, and this is a "
                                        "recording; choose phy or klusters"
                                      : NULL;
}

const struct writer tint_writer = {
    .labels_files = true, .objection = objection, .write = write_tint};
