/* Neuralynx goes on from TT1.ntt in TT1_0001.ntt when a file grows too large, and so at another
 * time for each electrode. Such files are one session. */
#include "formats/neuralynx/header.h"
#include "input/infer/spike_clock.h"
#include "input/sessions.h"

#include <stdlib.h>
#include <string.h>

/* Whether the later is the next file of the same name, in the same folder. */
static bool is_sequel(const struct dataset *earlier, const struct dataset *later)
{
    TRY(earlier->format == &neuralynx_spikes_format && later->format == earlier->format);
    const char *name = basename(earlier->path), *other = basename(later->path);
    int number = 0, other_number = 0;
    const ptrdiff_t stem = name - earlier->path + neuralynx_stem(name, &number);
    return stem == other - later->path + neuralynx_stem(other, &other_number) &&
           strncmp(earlier->path, later->path, stem) == 0 && other_number == number + 1 &&
           strcmp(earlier->label, later->label) == 0;
}

/* Lists a file and its sequels, and counts them. A file that is itself a sequel has none. */
static int list_pieces(const struct dataset *files, int count, int first,
                       const struct dataset **pieces)
{
    for (int i = 0; i < count; i++)
        if (is_sequel(&files[i], &files[first]))
            return 0;
    int listed = 0;
    for (const struct dataset *next = &files[first]; next;) {
        const struct dataset *last = pieces[listed++] = next;
        next = NULL;
        for (int i = 0; !next && i < count; i++)
            next = is_sequel(last, &files[i]) ? &files[i] : NULL;
    }
    return listed;
}

static bool clock_runs_on(const struct dataset *const *pieces, int count)
{
    double end = -INFINITY;
    for (int i = 0; i < count; i++)
        if (pieces[i]->rows.count > 0) {
            TRY(pieces[i]->times && pieces[i]->times[0] >= end - LONGEST_DISORDER);
            end = pieces[i]->times[pieces[i]->rows.count - 1];
        }
    return true;
}

static bool join_pieces(const struct dataset *const *listed, int count, struct pool *pool,
                        struct dataset *joined, sieve_error *error)
{
    const struct dataset *const *pieces = pool_copy(pool, listed, count, sizeof(struct dataset *));
    joined->session_files = pieces;
    joined->sessions = (struct sessions){count, TAKE(pool, struct session_span, count)};
    TRY(pool_check(pool, error) && session_spikes_concatenate(joined, error));
    joined->session_files = NULL;
    joined->sessions = (struct sessions){0};
    joined->pieces = pieces;
    joined->piece_count = count;
    joined->name = pieces[0]->name;
    joined->path = pieces[0]->path;
    return true;
}

/* The dataset that is left behind owns nothing, but its name can still be compared. */
static void move_file(struct dataset *from, struct dataset *to)
{
    *to = *from;
    from->contents = (struct mapped_file){0};
    from->pool = (struct pool){0};
    from->reader.close = NULL;
}

bool sequel_files_join(const sieve_observer *observer, struct input *input, sieve_error *error)
{
    struct dataset *files = input->datasets;
    const int count = input->dataset_count;
    const struct dataset **pieces = TAKE(&input->pool, const struct dataset *, count);
    TRY(pool_check(&input->pool, error));
    bool any = false;
    for (int i = 0; i < count; i++) {
        const int listed = list_pieces(files, count, i, pieces);
        if (!clock_runs_on(pieces, listed > 1 ? listed : 0))
            return true;
        any |= listed > 1;
    }
    if (!any)
        return true;
    struct dataset *joined = calloc(count, sizeof *joined);
    TRY(joined || FAIL(error, SIEVE_NO_MEMORY, "out of memory"));
    input->pieces = files;
    input->piece_count = count;
    input->datasets = joined;
    input->dataset_count = 0;
    for (int i = 0; i < count; i++) {
        const int listed = list_pieces(files, count, i, pieces);
        if (listed == 1)
            move_file(&files[i], &joined[input->dataset_count++]);
        if (listed <= 1)
            continue;
        TRY(join_pieces(pieces, listed, &input->pool, &joined[input->dataset_count++], error));
        observer_note(observer, "%s: goes on in %s", files[i].name, pieces[1]->name);
    }
    return true;
}
