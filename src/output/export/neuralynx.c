/* A copy of each Neuralynx spike file, in which only the cell numbers differ. */
#include "formats/format.h"
#include "formats/neuralynx/header.h"
#include "output/export/writer.h"

enum { CELL_AT = 12 }; /* bytes into a record */

struct labelled_file {
    const struct dataset *dataset;
    const int32_t *labels;
};

static bool fill_copy(FILE *file, const void *content)
{
    const struct labelled_file *labelled = content;
    const struct mapped_file *original = &labelled->dataset->contents;
    const char *bytes = original->bytes;
    const struct rows *rows = &labelled->dataset->rows;
    size_t done = 0, cell = NEURALYNX_HEADER_SIZE + CELL_AT;
    for (int64_t row = 0; row < rows->count; row++, cell += rows->row_stride) {
        fwrite(bytes + done, 1, cell - done, file);
        fwrite(&labelled->labels[row], sizeof *labelled->labels, 1, file);
        done = cell + sizeof *labelled->labels;
    }
    fwrite(bytes + done, 1, original->size - done, file);
    return true;
}

/* The files that continue the first keep their numbers. */
static bool write_group(const struct export_group *group, struct directory *folder,
                        sieve_error *error)
{
    const struct dataset *whole = group->dataset;
    AUTO(pool) pool = {0};
    const char *first = pool_print(&pool, "%s%s", group->name, group->extension);
    TRY(pool_check(&pool, error));
    int number = 0;
    const int stem = neuralynx_stem(first, &number);
    for (int64_t i = 0, row = 0; i < larger(whole->piece_count, 1); i++) {
        const struct labelled_file file = {whole->pieces ? whole->pieces[i] : whole,
                                           row ? group->labels + row : group->labels};
        const char *name =
            i ? pool_print(&pool, "%.*s_%04d%s", stem, first, ++number, group->extension) : first;
        TRY(pool_check(&pool, error) && directory_write(folder, name, fill_copy, &file, error));
        row += file.dataset->rows.count;
    }
    return true;
}

static bool write_neuralynx(const struct export_job *job, struct directory *folder,
                            sieve_error *error)
{
    for (int i = 0; i < job->group_count; i++)
        TRY(write_group(&job->groups[i], folder, error));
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
