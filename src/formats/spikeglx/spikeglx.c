/* SpikeGLX's .bin: int16 frames with no header, which the .meta of the same name describes. */
#include "formats/spikeglx/meta.h"

#include <string.h>

static bool claims(const char *path)
{
    AUTO(dataset) file = {.path = path};
    return path_has_extension(path, ".@(bin|dat|meta)") && spikeglx_meta_find(&file);
}

/* A .dat is a copy that another program has made. */
enum file_kind spikeglx_file_kind(const char *path)
{
    return path_has_extension(path, ".@(meta|ch|dat|@(lf|nidq|obx).*)") ? FILE_HOLDS_COMPANION
                                                                        : FILE_HOLDS_RECORDING;
}

static bool read_spikeglx(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const char *meta = spikeglx_meta_find(dataset);
    TRY(pool_check(&dataset->pool, error));
    if (!meta)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has no .meta of SpikeGLX beside it; copy that too, or set input.format=raw");
    if (path_has_extension(dataset->path, ".meta"))
        TRY(dataset_open_frames(
            dataset, dataset_companion(dataset, strrchr(dataset->path, '.'), ".bin"), error));
    TRY(spikeglx_meta_read(request, meta, error));
    dataset->rows.data = dataset->contents.bytes;
    dataset->rows.count =
        format_count_records(request, dataset->contents.size, dataset->rows.row_stride);
    spikeglx_meta_check_size(request, meta);
    return true;
}

const struct format spikeglx_format = {
    .name = "SpikeGLX recording",
    .key = FORMAT_SPIKEGLX,
    .extensions = (const char *const[]){NULL},
    .claims = claims,
    .read = read_spikeglx,
    .inspect = spikeglx_file_kind,
    .from_rig = true,
};
