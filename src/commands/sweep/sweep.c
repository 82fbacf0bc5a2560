/* Running a grid. Each run leaves a record in the sweep's folder, named by the digest of its
 * settings and files, and the table is made from the records. A sweep that was cut short or
 * has grown therefore does only the runs without a record, and ranks exchange no results. */
#include "base/digest.h"
#include "base/json_build.h"
#include "base/observer.h"
#include "base/ranks.h"
#include "commands/sort/checkpoint.h"
#include "commands/sweep/record.h"
#include "commands/sweep/table.h"
#include "commands/sweep/trial.h"
#include "compute/blas_hold.h"
#include "output/overwrite.h"
#include "output/stream_directory.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* It also marks the folder as a sweep's. */
#define RECORDS_FOLDER "spikesieve-runs"

enum { MOST_NOTES = 256 };

struct task {
    int run;
    uint64_t digest;
    /* Digests too: runs that share these follow each other. */
    uint64_t input, filtering, preprocessing, features;
    bool wanted;
};

struct sweep {
    const struct sieve_settings *settings;
    const sieve_observer *observer;
    struct stream_directory folder; /* which only the first rank locks */
    const char *scratch;
    int count;
    struct task *tasks;
    int note_count;
    uint64_t notes[MOST_NOTES]; /* the digests of those that have been passed on */
    json_t *records;
    struct pool pool;
};

static void sweep_free(struct sweep *sweep)
{
    json_decref(sweep->records);
    stream_directory_free(&sweep->folder);
    pool_free(&sweep->pool);
}

static const char *path_in(struct sweep *sweep, const char *name)
{
    return pool_print(&sweep->pool, "%s/%s", sweep->folder.place.path, name);
}

static const char *record_path(struct sweep *sweep, const struct task *task)
{
    return pool_print(&sweep->pool, "%s/" RECORDS_FOLDER "/%016" PRIx64 ".json",
                      sweep->folder.place.path, task->digest);
}

static bool is_empty(const char *path)
{
    DIR *listing = opendir(path);
    const struct dirent *entry = NULL;
    while (listing && (entry = readdir(listing)) &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        continue;
    const bool empty = listing && !entry;
    if (listing)
        closedir(listing);
    return empty;
}

static bool claim_folder(struct sweep *sweep, sieve_error *error)
{
    const struct directory *place = &sweep->folder.place;
    TRY(stream_directory_claim(sweep->settings->output.dir, false, &sweep->folder, error));
    char *records = pool_print(&sweep->pool, "%s/" RECORDS_FOLDER, place->path);
    TRY(pool_check(&sweep->pool, error));
    if (access(records, F_OK) != 0 && !is_empty(place->path))
        return FAIL(error, SIEVE_SYSTEM,
                    "%s: is neither empty nor an earlier sweep's folder; choose another",
                    place->destination);
    return make_directories(records) || directory_failed(place, error);
}

static bool find_folder(struct sweep *sweep, sieve_error *error)
{
    sweep->folder.place.destination = sweep->settings->output.dir;
    return overwrite_locate(&sweep->folder.place, error);
}

static bool check_request(const struct sieve_settings *settings, sieve_error *error)
{
    if (!settings->grid)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "nothing to vary: name a .prm file that has a group such as sweep = { "
                    "cluster.k = (2, 3, 4); };");
    if (!settings->output.dir)
        return FAIL(error, SIEVE_BAD_SETTING, "no result folder: give -o DIR, or set output.dir");
    for (int run = 0; run < grid_runs(settings->grid); run++) {
        const struct sieve_settings own = grid_settings(settings, run);
        if (input_is_piped(&own.input))
            return FAIL(error, SIEVE_BAD_SETTING,
                        "a sweep may read its input again, so it takes no pipe; name a file");
    }
    return table_check_axes(settings->grid, error);
}

static int by_shared_stages(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    if (a->input != b->input)
        return a->input < b->input ? -1 : 1;
    if (a->filtering != b->filtering)
        return a->filtering < b->filtering ? -1 : 1;
    if (a->preprocessing != b->preprocessing)
        return a->preprocessing < b->preprocessing ? -1 : 1;
    if (a->features != b->features)
        return a->features < b->features ? -1 : 1;
    return a->digest != b->digest ? (a->digest < b->digest ? -1 : 1) : a->run - b->run;
}

/* The seed is the last thing that may tell two runs' features apart, so it sorts last. */
static bool digest_task(const struct sweep *sweep, struct task *task, sieve_error *error)
{
    static const char *const FEATURES[] = {"align", "pca", "compute", NULL};
    const struct sieve_settings settings = grid_settings(sweep->settings, task->run);
    TRY(checkpoint_digest(&settings, TOPICS_OF_A_RUN, &task->digest, error) &&
        input_cache_digest(&settings, &task->input, error) &&
        input_cache_digest_filtering(&settings, &task->filtering, error) &&
        input_cache_digest_preprocessing(&settings, &task->preprocessing, error) &&
        checkpoint_digest(&settings, FEATURES, &task->features, error));
    task->features = task->features / 2 + (uint64_t)settings.seed;
    return true;
}

/* A simulation follows from its settings, but a file's companions show only when it is read. */
static bool is_done(const struct sweep *sweep, const struct task *task, const char *path,
                    struct input_cache *cache)
{
    json_auto_t *record = json_load_file(path, 0, NULL);
    TRY(record_has_status(record, STATUS_DONE));
    struct sieve_settings settings = grid_settings(sweep->settings, task->run);
    sieve_error unreadable; /* the run will say so */
    return !settings.input.path || (input_cache_open(cache, &settings, NULL, &unreadable) &&
                                    record_has_input(record, cache->as_read));
}

/* A record that is damaged, or of a run that did not succeed, counts as none. Two runs with the
 * same settings share one. */
static bool plan(struct sweep *sweep, bool replace, sieve_error *error)
{
    for (int run = 0; run < sweep->count; run++) {
        sweep->tasks[run].run = run;
        TRY(digest_task(sweep, &sweep->tasks[run], error));
    }
    qsort(sweep->tasks, (size_t)sweep->count, sizeof *sweep->tasks, by_shared_stages);
    int kept = 0;
    AUTO(input_cache) cache = {.scratch = sweep->scratch};
    for (struct task *task = sweep->tasks; task < sweep->tasks + sweep->count; task++) {
        const char *path = record_path(sweep, task);
        TRY(pool_check(&sweep->pool, error));
        if (replace && unlink(path) != 0 && errno != ENOENT)
            return directory_failed(&sweep->folder.place, error);
        const bool done = is_done(sweep, task, path, &cache);
        kept += done;
        task->wanted = !done && (task == sweep->tasks || task[-1].digest != task->digest);
    }
    if (kept > 0)
        observer_note(sweep->observer, "%d of the %d runs are kept from an earlier sweep", kept,
                      sweep->count);
    return true;
}

/* Most notes would come from every run. */
static void note_once(void *context, const char *message)
{
    struct sweep *sweep = context;
    const uint64_t digest = digest_text(DIGEST_START, message);
    for (int i = 0; i < sweep->note_count; i++)
        if (sweep->notes[i] == digest)
            return;
    if (sweep->note_count < MOST_NOTES)
        sweep->notes[sweep->note_count++] = digest;
    observer_note(sweep->observer, "%s", message);
}

static bool write_record(FILE *file, const void *content)
{
    return content && json_dumpf(content, file, JSON_COMPACT) == 0;
}

static bool run_task(struct sweep *sweep, struct input_cache *cache, const struct task *task,
                     sieve_error *error)
{
    const struct sieve_settings settings = grid_settings(sweep->settings, task->run);
    const char *path = record_path(sweep, task);
    TRY(pool_check(&sweep->pool, error));
    json_t *record = trial_run(cache, &settings, &(sieve_observer){note_once, .context = sweep});
    const bool saved = checkpoint_save(&sweep->folder.place, path, write_record, record, error);
    json_decref(record);
    return saved;
}

/* The ranks take the wanted runs in turn. */
static bool run_own_tasks(struct sweep *sweep, sieve_error *error)
{
    const sieve_ranks *ranks = sweep->settings->ranks;
    const char *scratch = pool_print(&sweep->pool, "%s/%d", sweep->scratch, ranks_own(ranks));
    TRY(pool_check(&sweep->pool, error));
    AUTO(input_cache) cache = {.scratch = scratch};
    for (int i = 0, pending = 0; i < sweep->count; i++) {
        observer_progress(sweep->observer, "sweep", (double)i / sweep->count);
        if (sweep->tasks[i].wanted && pending++ % ranks_count(ranks) == ranks_own(ranks))
            TRY(run_task(sweep, &cache, &sweep->tasks[i], error));
    }
    return true;
}

static bool read_records(struct sweep *sweep, sieve_error *error)
{
    sweep->records = json_array();
    for (int run = 0; run < sweep->count; run++)
        sweep->records = json_appended(sweep->records, json_null());
    if (!sweep->records)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    for (const struct task *task = sweep->tasks; task < sweep->tasks + sweep->count; task++) {
        const char *path = record_path(sweep, task);
        TRY(pool_check(&sweep->pool, error));
        json_t *record = json_load_file(path, 0, NULL);
        if (!record)
            return FAIL(error, SIEVE_SYSTEM,
                        "%s: cannot be read back; check that all ranks share the folder, and run "
                        "the sweep again",
                        path);
        if (!table_shows_details(sweep->settings->grid, task->run))
            json_object_del(record, "details");
        json_array_set_new(sweep->records, task->run, record);
    }
    return true;
}

/* Says how many runs have the status, and why the first has. */
static bool none_have(const struct sweep *sweep, const char *status, sieve_error *error)
{
    int count = 0;
    const char *first = NULL;
    for (int run = 0; run < sweep->count; run++) {
        const json_t *record = json_array_get(sweep->records, run);
        if (record_has_status(record, status) && count++ == 0)
            first = json_string_value(json_object_get(record, "message"));
    }
    return count == 0 || FAIL(error, SIEVE_BAD_INPUT, "%d of the %d runs are marked as %s: %s",
                              count, sweep->count, status, first ? first : "");
}

static bool write_table(struct sweep *sweep, FILE *brief, sieve_error *error)
{
    const struct directory *place = &sweep->folder.place;
    const char *csv = path_in(sweep, "sweep.csv"), *page = path_in(sweep, "sweep.html");
    TRY(pool_check(&sweep->pool, error) && read_records(sweep, error));
    const struct sweep_table table = {strrchr(place->path, '/') + 1, sweep->settings->grid,
                                      sweep->records};
    TRY(checkpoint_save(place, csv, table_write_csv, &table, error) &&
        checkpoint_save(place, page, table_write_page, &table, error));
    if (!none_have(sweep, STATUS_UNAVAILABLE, error))
        observer_note(sweep->observer, "%s", error->message);
    observer_note(sweep->observer, "the table is %s/sweep.csv, and the plots are in sweep.html",
                  place->destination);
    if (brief)
        table_write_brief(brief, &table);
    return none_have(sweep, STATUS_FAILED, error);
}

static bool prepare(struct sweep *sweep, bool replace, sieve_error *error)
{
    const bool leads = ranks_own(sweep->settings->ranks) == 0;
    TRY(check_request(sweep->settings, error) &&
        (leads ? claim_folder(sweep, error) : find_folder(sweep, error)));
    sweep->count = grid_runs(sweep->settings->grid);
    sweep->tasks = TAKE(&sweep->pool, struct task, sweep->count);
    sweep->scratch = path_in(sweep, WORKSPACE_PREFIX "simulated");
    TRY(pool_check(&sweep->pool, error));
    if (leads)
        checkpoint_clear(sweep->scratch);
    return !leads || plan(sweep, replace, error);
}

static bool share_plan(struct sweep *sweep, sieve_error *error)
{
    uint64_t digest = 0;
    TRY(checkpoint_digest(sweep->settings, TOPICS_OF_A_RUN, &digest, error));
    digest = digest_number(digest_text(digest, sweep->scratch), sweep->count);
    return ranks_share_plan(sweep->settings->ranks, digest, sweep->tasks,
                            sweep->count * sizeof *sweep->tasks, error);
}

bool sieve_sweep(const sieve_settings *settings, bool replace, FILE *brief,
                 const sieve_observer *observer, sieve_error *error)
{
    HOLD_BLAS;
    sieve_ranks *ranks = settings->ranks;
    AUTO(sweep) sweep = {.settings = settings, .observer = observer};
    const bool ran = prepare(&sweep, replace, error) && share_plan(&sweep, error) &&
                     run_own_tasks(&sweep, error);
    TRY(sieve_ranks_agree(ranks, ran, error) && ran);
    if (ranks_own(ranks) > 0)
        return true;
    checkpoint_clear(sweep.scratch);
    return write_table(&sweep, brief, error);
}
