#include "output/export/phy_params.h"

#include "base/observer.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static int64_t offset_of(const struct dataset *file)
{
    return (const char *)file->rows.data - (const char *)file->contents.bytes;
}

static const char *path_of(const struct dataset *file)
{
    return file->segments.path ? file->segments.path : file->path;
}

/* phy goes by the extension, and applies one layout to all the files. */
static bool is_flat(const struct dataset *file, const struct dataset *first)
{
    const struct rows *rows = &file->rows;
    return fnmatch("*.@(dat|bin|raw|mda)", path_of(file), FNM_EXTMATCH) == 0 &&
           file->contents.mapped && rows->data && !file->segments.block_frames &&
           !rows->big_endian && rows->sample_stride == (int64_t)dtype_size(rows->dtype) &&
           offset_of(file) == offset_of(first) && rows->row_stride == first->rows.row_stride &&
           ((int64_t)file->contents.size - offset_of(file)) / rows->row_stride == rows->count;
}

/* phy reads one file of mtscomp's, but joins none. */
static bool is_lone_cbin(const struct recording_file *files)
{
    return !files[1].dataset && fnmatch("*.cbin", path_of(files->dataset), 0) == 0;
}

/* If the file itself is a link it is not followed, since phy may need the link's extension. */
static bool make_absolute(const char *path, struct pool *pool, const char **absolute,
                          sieve_error *error)
{
    const char *name = basename(path);
    const char *folder = pool_print(pool, "%.*s.", (int)(name - path), path);
    char real[PATH_MAX];
    TRY(pool_check(pool, error));
    if (!realpath(folder, real))
        return FAIL(error, SIEVE_SYSTEM, "%s: %s", path, strerror(errno));
    *absolute = pool_print(pool, "%s/%s", real, name);
    return pool_check(pool, error);
}

bool phy_params_link(const struct export_job *job, struct pool *pool, struct phy_params *params,
                     sieve_error *error)
{
    *params = (struct phy_params){.columns = job->recording_columns, .dtype = DTYPE_INT16};
    if (!job->recording)
        return true;
    const struct recording_file *files = job->recording->files->list;
    const struct dataset *first = job->recording->files->leader;
    int count = 0;
    for (; files[count].dataset; count++)
        if (!is_lone_cbin(files) && !is_flat(files[count].dataset, first)) {
            observer_note(job->observer,
                          "%s: phy will show no trace, as it reads only flat binary files named "
                          ".dat, .bin or .raw, or one .cbin",
                          files[count].dataset->name);
            return true;
        }
    *params =
        (struct phy_params){.columns = (int)(first->rows.row_stride / first->rows.sample_stride),
                            .dtype = first->rows.dtype,
                            .offset = first->rows.data ? offset_of(first) : 0,
                            .paths = TAKE(pool, const char *, count + 1)};
    TRY(pool_check(pool, error));
    for (int i = 0; i < count; i++)
        TRY(make_absolute(path_of(files[i].dataset), pool, &params->paths[i], error));
    return true;
}

/* The file is run as Python, and read in the locale's encoding, so all but plain letters are
 * escaped. */
static void print_text(const char *text, FILE *file)
{
    bool ascii = true;
    for (const char *letter = text; *letter; letter++)
        ascii &= isascii(*letter);
    fputs(ascii ? "'" : "b'", file);
    for (const unsigned char *letter = (const unsigned char *)text; *letter; letter++)
        if (isalnum(*letter) || strchr("/._- ", *letter))
            fputc(*letter, file);
        else
            fprintf(file, "\\x%02x", *letter);
    fputs(ascii ? "'" : "'.decode('utf-8', 'surrogateescape')", file);
}

bool phy_params_fill(FILE *file, const void *content)
{
    const struct phy_params *params = content;
    fputs("dat_path = [", file);
    for (const char **path = params->paths; path && *path; path++) {
        fputs(path == params->paths ? "" : ", ", file);
        print_text(*path, file);
    }
    fprintf(file,
            "]\nn_channels_dat = %d\ndtype = '%s'\noffset = %" PRId64 "\nsample_rate = %.17g\n"
            "hp_filtered = False\n",
            params->columns, dtype_name(params->dtype), params->offset, params->sample_rate);
    return true;
}
