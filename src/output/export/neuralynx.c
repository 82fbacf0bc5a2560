/* A copy of each Neuralynx spike file, in which only the cell numbers differ. */
#include "formats/format.h"
#include "formats/neuralynx/header.h"
#include "output/export/writer.h"

enum { CELL_AT = 12 }; /* bytes into a record */

static bool fill_copy(FILE *file, const void *content)
{
    const struct export_group *group = content;
    const struct mapped_file *original = &group->dataset->contents;
    const char *bytes = original->bytes;
    const struct rows *rows = &group->dataset->rows;
    size_t done = 0, cell = NEURALYNX_HEADER_SIZE + CELL_AT;
    for (int64_t row = 0; row < group->count; row++, cell += rows->row_stride) {
        fwrite(bytes + done, 1, cell - done, file);
        fwrite(&group->labels[row], sizeof *group->labels, 1, file);
        done = cell + sizeof *group->labels;
    }
    fwrite(bytes + done, 1, original->size - done, file);
    return true;
}

static bool write_neuralynx(const struct export_job *job, struct directory *folder,
                            sieve_error *error)
{
    AUTO(pool) pool = {0};
    for (const struct export_group *group = job->groups; group < job->groups + job->group_count;
         group++) {
        const char *name = pool_print(&pool, "%s%s", group->name, group->extension);
        TRY(pool_check(&pool, error) && directory_write(folder, name, fill_copy, group, error));
    }
    return true;
}

static const char *objection(const struct export_job *job, const struct export_group *group)
{
    if (job->recording_columns == 0 && !group->dataset)
        return "is a copy of this input, which is not available; name it with -s input.path=FILE";
    return job->recording_columns == 0 && group->dataset->format == &neuralynx_spikes_format
               ? NULL
               : "is a copy of a Neuralynx .ntt, .nst or .nse, which this is not; choose another "
                 "format";
}

const struct writer neuralynx_writer = {
    .labels_files = true, .objection = objection, .write = write_neuralynx};
