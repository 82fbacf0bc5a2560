/* On the shelf a group is a result folder and, written after it, a docket. Both are named by the
 * digest of the run, so those of other settings or of a changed input are never taken. */
#include "commands/sort/resume.h"

#include "base/digest.h"
#include "base/ranks.h"
#include "commands/sort/checkpoint.h"
#include "output/cleanup.h"
#include "output/overwrite.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* A docket is this, then a docket_unit for each unit, then the templates and the labels. Only the
 * build that wrote it reads it. */
struct docket {
    uint64_t files; /* a bit for each of result_files that the folder holds */
    int64_t spikes;
    int iterations;
    bool on_gpu;
    double seconds[STAGE_COUNT];
};

struct docket_unit {
    sieve_unit unit;
    char noise_source[32], reason[224];
};

static const char *checkpoint_path(const struct run *run, const struct group *group,
                                   const char *ending, struct pool *pool)
{
    return pool_print(pool, "%s/%016" PRIx64 "-%d%s", run->checkpoint, run->digest, group->number,
                      ending);
}

static bool find_finished(const struct run *run, bool *finished, const sieve_observer *observer,
                          sieve_error *error)
{
    AUTO(pool) pool = {0};
    int count = 0;
    for (int i = 0; run->checkpoint && i < run->group_count; i++) {
        const char *docket = checkpoint_path(run, &run->groups[i], DOCKET_ENDING, &pool);
        TRY(pool_check(&pool, error));
        count += finished[i] = access(docket, F_OK) == 0;
    }
    if (count > 0)
        observer_note(observer, "%d of the %d groups are kept from a sort that did not finish",
                      count, run->group_count);
    return true;
}

bool run_divide(struct run *run, struct directory *folder, const sieve_observer *observer,
                sieve_error *error)
{
    static const char *const TOPICS[] = {"seed", "input",   "filter",  "detect",  "align",
                                         "pca",  "cluster", "compute", "compare", NULL};
    sieve_ranks *ranks = run->settings.ranks;
    const char *checkpoint = directory_hidden_path(folder, "-groups");
    bool *finished = TAKE(&run->pool, bool, run->group_count);
    TRY(pool_check(&folder->pool, error) && pool_check(&run->pool, error));
    if (!ranks && (access(checkpoint, F_OK) != 0 || input_is_piped(&run->settings.input)))
        return true;
    if (run->group_count > 1)
        run->checkpoint = checkpoint;
    else if (ranks)
        observer_note(observer, "the input has one channel group, so only rank 0 has work");

    TRY(checkpoint_digest(&run->settings, TOPICS, &run->digest, error));
    run->digest = digest_number(run->digest, sizeof(struct docket) + sizeof(struct docket_unit));
    run->digest = checkpoint_digest_input(run->digest, &run->input);
    for (int i = 0; i < run->group_count; i++)
        run->digest = checkpoint_digest_dataset(run->digest, &run->groups[i].dataset);
    TRY(find_finished(run, finished, observer, error) &&
        ranks_share_plan(ranks, digest_text(run->digest, checkpoint), finished,
                         run->group_count * sizeof *finished, error));
    for (int i = 0, turn = 0; i < run->group_count; i++)
        run->groups[i].elsewhere = finished[i] || turn++ % ranks_count(ranks) != ranks_own(ranks);
    return true;
}

struct shelved {
    const sieve_result *result;
    uint64_t files;
};

static uint64_t files_in(const char *path)
{
    AUTO(directory_handle) folder = directory_handle_open(AT_FDCWD, path);
    uint64_t files = 0;
    for (int i = 0; result_files[i]; i++)
        files |= (uint64_t)(faccessat(folder.descriptor, result_files[i], F_OK, 0) == 0) << i;
    return files;
}

static bool write_docket(FILE *file, const void *content)
{
    const struct shelved *shelved = content;
    const sieve_result *result = shelved->result;
    const size_t units = (size_t)result->model.unit_count;
    struct docket docket = {shelved->files, result->features.rows,
                            result->clustering.outcome.iterations, .on_gpu = result->on_gpu};
    memcpy(docket.seconds, result->seconds, sizeof docket.seconds);
    fwrite(&docket, sizeof docket, 1, file);
    for (const sieve_unit *unit = result->units; unit < result->units + units; unit++) {
        struct docket_unit entry = {.unit = *unit};
        snprintf(entry.noise_source, sizeof entry.noise_source, "%s", unit->noise_source);
        snprintf(entry.reason, sizeof entry.reason, "%s", unit->reason ? unit->reason : "");
        fwrite(&entry, sizeof entry, 1, file);
    }
    fwrite(result->templates, sizeof(double), units * model_columns(&result->model), file);
    fwrite(result->labels, sizeof(int32_t), (size_t)docket.spikes, file);
    return true;
}

bool run_checkpoint_group(const struct run *run, const struct group *group, sieve_error *error)
{
    if (!run->checkpoint)
        return true;
    AUTO(pool) pool = {0};
    const char *path = checkpoint_path(run, group, "", &pool);
    const char *docket = checkpoint_path(run, group, DOCKET_ENDING, &pool);
    AUTO(directory) folder = {0};
    return pool_check(&pool, error) && directory_begin(path, true, NULL, &folder, error) &&
           run_write_group(run, group, &folder, error) && directory_commit(&folder, error) &&
           checkpoint_save(&folder, docket, write_docket,
                           &(struct shelved){&group->result, files_in(path)}, error);
}

static bool open_docket(const struct run *run, const struct group *group, struct mapped_file *bytes,
                        sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *path = checkpoint_path(run, group, DOCKET_ENDING, &pool);
    TRY(pool_check(&pool, error) && mapped_file_open(path, bytes, error));
    return bytes->size >= sizeof(struct docket) ||
           FAIL(error, SIEVE_BAD_INPUT, "its docket is cut short");
}

static bool unpack_docket(const struct mapped_file *bytes, sieve_result *result, sieve_error *error)
{
    const struct docket *docket = bytes->bytes;
    const int64_t count = result->model.unit_count, values = count * model_columns(&result->model);
    const size_t fixed =
        sizeof *docket + count * sizeof(struct docket_unit) + values * sizeof(double);
    if (bytes->size < fixed || bytes->size - fixed != (size_t)docket->spikes * sizeof(int32_t))
        return FAIL(error, SIEVE_BAD_INPUT, "its docket is damaged");
    result->units = TAKE(&result->pool, sieve_unit, count);
    result->templates = TAKE(&result->pool, double, values);
    result->labels = TAKE(&result->pool, int32_t, docket->spikes);
    TRY(pool_check(&result->pool, error));

    const struct docket_unit *entry = (const void *)(docket + 1);
    for (sieve_unit *unit = result->units; unit < result->units + count; unit++, entry++) {
        *unit = entry->unit;
        unit->noise_source = pool_print(&result->pool, "%s", entry->noise_source);
        unit->reason = *entry->reason ? pool_print(&result->pool, "%s", entry->reason) : NULL;
    }
    memcpy(result->templates, entry, values * sizeof(double));
    memcpy(result->labels, (const char *)docket + fixed, bytes->size - fixed);
    memcpy(result->seconds, docket->seconds, sizeof result->seconds);
    result->features.rows = docket->spikes;
    result->clustering.outcome.iterations = docket->iterations;
    result->on_gpu = docket->on_gpu;
    return pool_check(&result->pool, error);
}

static bool collect_group(struct run *run, struct group *group, sieve_error *error)
{
    const char *model = checkpoint_path(run, group, "/model.json", &run->pool);
    result_clear(&group->result);
    group->result = (sieve_result){0};
    AUTO(mapped_file) bytes = {0};
    TRY(pool_check(&run->pool, error) && model_read_any(model, &group->result.model, error) &&
        open_docket(run, group, &bytes, error) && unpack_docket(&bytes, &group->result, error));
    if (!run->input.continuous)
        return true;
    const struct recording *recording = &run->input.recording;
    group->dataset.sample_rate = recording->sample_rate;
    return recording_give_gains(recording, &recording->groups[group - run->groups], &group->dataset,
                                error);
}

static bool cannot_collect(const struct run *run, const struct group *group, sieve_error *error)
{
    const sieve_error cause = *error;
    return FAIL(error, cause.status,
                "group %d cannot be collected (%.2000s); check that all ranks share the folder %s, "
                "delete that, and sort again",
                group->number, cause.message, run->checkpoint);
}

bool run_collect_groups(struct run *run, sieve_error *error)
{
    for (struct group *group = run->groups; group < run->groups + run->group_count; group++)
        TRY(!group->elsewhere || collect_group(run, group, error) ||
            cannot_collect(run, group, error));
    return true;
}

static bool write_bytes(FILE *file, const void *content)
{
    const struct mapped_file *bytes = content;
    fwrite(bytes->bytes, 1, bytes->size, file);
    return true;
}

/* A file that has gone from the shelf, as when old files are purged from a scratch disk or another
 * job has cleared it, must not be left out of the result. */
bool run_copy_group(const struct run *run, const struct group *group, struct directory *folder,
                    sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *from = checkpoint_path(run, group, "", &pool);
    AUTO(mapped_file) docket = {0};
    TRY(open_docket(run, group, &docket, error) || cannot_collect(run, group, error));
    for (int i = 0; result_files[i]; i++) {
        if (!(((const struct docket *)docket.bytes)->files >> i & 1))
            continue;
        const char *path = pool_print(&pool, "%s/%s", from, result_files[i]);
        TRY(pool_check(&pool, error));
        AUTO(mapped_file) bytes = {0};
        if (!mapped_file_open(path, &bytes, error)) {
            error_prefix(error, "%s", result_files[i]);
            return cannot_collect(run, group, error);
        }
        TRY(directory_write(folder, result_files[i], write_bytes, &bytes, error));
    }
    return true;
}
