#include "pipeline/probe/fit.h"

#include "pipeline/probe/calibrate.h"
#include "pipeline/probe/cluster.h"
#include "pipeline/probe/tracking.h"
#include "stages/motion/knots.h"

#include <stdlib.h>
#include <string.h>

/* The first units are learnt from so many seconds of the recording. */
static const double FIRST_SECONDS = 150;

/* Of a template's spikes, about so many are learnt from again. */
static const double SNIPPETS_A_TEMPLATE = 1000;

/* Where spikes are so many that memory would suffer, the sample is thinned to this many a channel.
 */
enum { SNIPPETS_A_CHANNEL = 4000 };

/* A sample is matched and the units are learnt anew in these rounds. */
static const struct relearning {
    double seconds;
    const char *matching, *learning; /* the stages */
} RELEARNINGS[] = {{150, "trying units, 1 of 2", "refining, 1 of 2"},
                   {300, "trying units, 2 of 2", "refining, 2 of 2"}};

/* What one pass over the recording gathers. */
struct gathering {
    const struct probe_model *model;
    float kept_share; /* of the blocks: those whose snippets are kept */
    struct dynamic_array snippets, ranks, coefficients, located;
    bool locates;
    int templates; /* that are matched */
    struct dynamic_array *trains;
    struct refinement refinement; /* if the tissue moves */
    struct pool pool;
};

static void gathering_free(struct gathering *gathering)
{
    dynamic_array_free(&gathering->snippets);
    for (int template_id = 0; gathering->trains && template_id < gathering->templates;
         template_id++)
        dynamic_array_free(&gathering->trains[template_id]);
    dynamic_array_free(&gathering->ranks);
    dynamic_array_free(&gathering->coefficients);
    dynamic_array_free(&gathering->located);
    pool_free(&gathering->pool);
}

static int64_t count_snippets(const struct gathering *gathering)
{
    return (int64_t)(gathering->snippets.bytes / sizeof(struct snippet));
}

static size_t snippet_bytes(const struct probe_model *model)
{
    return sizeof(int16_t) * model->preprocessing.sites.width * BASIS_SIZE;
}

/* Gives up a fifth of the blocks. */
static void thin(struct gathering *gathering)
{
    const size_t bytes = snippet_bytes(gathering->model);
    struct snippet *snippets = gathering->snippets.items;
    float *ranks = gathering->ranks.items;
    char *coefficients = gathering->coefficients.items;
    gathering->kept_share *= 0.8F;
    size_t kept = 0;
    for (int64_t i = 0; i < count_snippets(gathering); i++)
        if (ranks[i] < gathering->kept_share) {
            memmove(coefficients + kept * bytes, coefficients + i * bytes, bytes);
            snippets[kept] = snippets[i];
            ranks[kept++] = ranks[i];
        }
    gathering->snippets.bytes = kept * sizeof *snippets;
    gathering->ranks.bytes = kept * sizeof *ranks;
    gathering->coefficients.bytes = kept * bytes;
}

static bool gather(void *context, const struct block_findings *findings, sieve_error *error)
{
    struct gathering *gathering = context;
    const struct probe_model *model = gathering->model;
    if (gathering->locates)
        TRY(tracking_locate(model, findings, &gathering->located, error));
    if (gathering->refinement.motion)
        tracking_add_matched(model, findings, &gathering->refinement);
    for (int i = 0; i < findings->spike_count; i++) {
        const int64_t frame = findings->first + findings->spikes[i].frame;
        TRY(dynamic_array_append(&gathering->trains[findings->spikes[i].template_id], &frame,
                                 sizeof frame, error));
    }
    if (findings->rank >= gathering->kept_share)
        return true;
    for (int i = 0; i < findings->snippet_count; i++) {
        struct snippet snippet = findings->snippets[i];
        snippet.frame += findings->first;
        TRY(dynamic_array_append(&gathering->snippets, &snippet, sizeof snippet, error) &&
            dynamic_array_append(&gathering->ranks, &findings->rank, sizeof findings->rank,
                                 error) &&
            dynamic_array_append(&gathering->coefficients, snippet.coefficients,
                                 snippet_bytes(model), error));
    }
    if (count_snippets(gathering) > (int64_t)SNIPPETS_A_CHANNEL * model->preprocessing.sites.count)
        thin(gathering);
    return true;
}

struct fitting {
    const struct probe_job *job;
    struct probe_model *model;
    bool moves;
    bool settled;      /* whether the motion and the knots are to stay as they are */
    struct pool banks; /* of the rounds */
};

static void fitting_free(struct fitting *fitting)
{
    pool_free(&fitting->banks);
}

static float share_of(const struct fitting *fitting, double seconds)
{
    return (float)fmin(seconds / scan_valid_seconds(fitting->job->recording), 1);
}

static bool learn(struct fitting *fitting, struct gathering *gathering, const char *stage,
                  sieve_error *error)
{
    struct probe_model *model = fitting->model;
    struct snippet_set set = {model,
                              count_snippets(gathering),
                              gathering->snippets.items,
                              .ranks = gathering->ranks.items,
                              .trains = gathering->trains,
                              .duration = scan_valid_seconds(fitting->job->recording)};
    set.shifts = TAKE(&gathering->pool, float, set.count);
    TRY(pool_check(&gathering->pool, error));
    for (int64_t i = 0; i < set.count; i++) {
        set.snippets[i].share = fminf(set.snippets[i].share, gathering->kept_share);
        set.snippets[i].coefficients =
            (int16_t *)((char *)gathering->coefficients.items + i * snippet_bytes(model));
        const double seconds = (double)set.snippets[i].frame / model->preprocessing.sample_rate;
        const float depth = set.snippets[i].position.y;
        set.shifts[i] = depth - motion_undo(&model->motion, seconds, depth);
    }
    pool_free(&fitting->banks);
    fitting->banks = (struct pool){0};
    const struct template_bank same_knots = {.knots = model->bank.knots,
                                             .first_shift = model->bank.first_shift,
                                             .knot_spacing = model->bank.knot_spacing};
    model->bank = fitting->settled ? same_knots : knots_lay(fitting->moves ? &model->motion : NULL);
    return probe_cluster(fitting->job, &set, stage, &model->bank, &fitting->banks, error);
}

/* The motion needs every block, and the units only a sample. */
static bool learn_from_peaks(struct fitting *fitting, struct pool *pool, sieve_error *error)
{
    struct probe_model *model = fitting->model;
    AUTO(gathering) gathering = {model, share_of(fitting, FIRST_SECONDS),
                                 .locates = fitting->job->settings->motion.correct != TOGGLE_OFF};
    const struct snippet_request request = {.unmatched_share = 1};
    const struct scan scan = {"finding spikes",
                              gathering.locates ? 1 : gathering.kept_share,
                              model,
                              NULL,
                              &request,
                              gather,
                              &gathering};
    return scan_run(fitting->job, &scan, error) &&
           tracking_register(fitting->job, model, &gathering.located, &model->motion,
                             &fitting->moves, pool, error) &&
           learn(fitting, &gathering, "finding units", error);
}

/* A busy unit gives only some of its spikes, so that the rare ones stand out. */
static bool learn_from_matches(struct fitting *fitting, const struct relearning *round,
                               sieve_error *error)
{
    const struct probe_model *model = fitting->model;
    AUTO(gathering) gathering = {model, .kept_share = share_of(fitting, round->seconds)};
    gathering.templates = model->bank.count;
    gathering.trains = TAKE(&gathering.pool, struct dynamic_array, model->bank.count);
    float *shares = TAKE(&gathering.pool, float, model->bank.count);
    TRY(pool_check(&gathering.pool, error));
    for (int template_id = 0; template_id < model->bank.count; template_id++)
        shares[template_id] =
            share_of(fitting, SNIPPETS_A_TEMPLATE / model->bank.rates[template_id]);
    const struct snippet_request request = {.unmatched_share = 1, .template_shares = shares};
    const struct scan scan = {
        round->matching, gathering.kept_share, model, &model->motion, &request, gather, &gathering};
    if (fitting->moves)
        TRY(refinement_start(&model->motion, &gathering.refinement, &gathering.pool, error));
    TRY(scan_run(fitting->job, &scan, error));
    if (fitting->moves)
        TRY(refinement_finish(&gathering.refinement, error));
    return learn(fitting, &gathering, round->learning, error);
}

static int by_depth(const void *left, const void *right, void *context)
{
    const int a = *(const int *)left, b = *(const int *)right;
    const struct point *positions = context;
    return positions[a].y != positions[b].y ? (positions[a].y < positions[b].y ? -1 : 1) : a - b;
}

static bool keep_bank(struct fitting *fitting, struct pool *pool, sieve_error *error)
{
    struct probe_model *model = fitting->model;
    const struct template_bank last = model->bank;
    int *order = TAKE(&fitting->banks, int, last.count);
    TRY(pool_check(&fitting->banks, error) &&
        template_bank_allocate(model, &model->bank, pool, error));
    for (int template_id = 0; template_id < last.count; template_id++)
        order[template_id] = template_id;
    qsort_r(order, template_bank_units(&last), sizeof *order, by_depth, last.positions);
    for (int template_id = 0; template_id < last.count; template_id++)
        template_bank_copy(model, &last, order[template_id], &model->bank, template_id);
    template_bank_round(model, &model->bank);
    return true;
}

static bool relearn(struct fitting *fitting, struct pool *pool, sieve_error *error)
{
    for (int round = 0; round < LENGTH(RELEARNINGS); round++)
        TRY(learn_from_matches(fitting, &RELEARNINGS[round], error));
    return keep_bank(fitting, pool, error);
}

bool probe_refit(const struct probe_job *job, struct probe_model *model, struct pool *pool,
                 sieve_error *error)
{
    AUTO(fitting) fitting = {job, model, .settled = true};
    return relearn(&fitting, pool, error);
}

bool probe_fit(const struct probe_job *job, const struct channel_group *group,
               struct probe_model *model, struct pool *pool, sieve_error *error)
{
    AUTO(fitting) fitting = {job, .model = model};
    *model = (struct probe_model){0};
    TRY(probe_calibrate(job, group, model, pool, error) &&
        learn_from_peaks(&fitting, pool, error) && relearn(&fitting, pool, error));
    /* Only the sample's motion has been refined so far. */
    return !fitting.moves ||
           share_of(&fitting, RELEARNINGS[LENGTH(RELEARNINGS) - 1].seconds) == 1 ||
           tracking_refine(job, model, &model->motion, error);
}
