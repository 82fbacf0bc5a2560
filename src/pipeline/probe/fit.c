#include "pipeline/probe/fit.h"

#include "pipeline/probe/cluster.h"
#include "pipeline/probe/tracking.h"
#include "stages/motion/knots.h"

/* A sample is matched and the units are learnt anew in these rounds. Half as many seconds would do
 * for neurons that fire once a second, but lose some that fire once in five. */
static const struct relearning {
    double seconds;
    double snippets;                 /* about so many of a template's spikes are learnt from */
    const char *matching, *learning; /* the stages */
} RELEARNINGS[] = {{150, 400, "trying units, 1 of 2", "refining, 1 of 2"},
                   {300, 600, "trying units, 2 of 2", "refining, 2 of 2"}};

/* What one round's pass over the recording gathers. */
struct gathering {
    const struct probe_model *model;
    struct snippet_store *store;
    int templates; /* that are matched */
    struct dynamic_array *trains;
    struct refinement refinement; /* if the tissue moves */
    struct pool pool;
};

static void gathering_free(struct gathering *gathering)
{
    for (int template_id = 0; gathering->trains && template_id < gathering->templates;
         template_id++)
        dynamic_array_free(&gathering->trains[template_id]);
    pool_free(&gathering->pool);
}

static bool gather(void *context, const struct block_findings *findings, sieve_error *error)
{
    struct gathering *gathering = context;
    const struct probe_model *model = gathering->model;
    if (gathering->refinement.motion)
        tracking_add_matched(model, findings, &gathering->refinement);
    for (int i = 0; i < findings->spike_count; i++) {
        const int64_t frame = findings->first + findings->spikes[i].frame;
        TRY(dynamic_array_append(&gathering->trains[findings->spikes[i].template_id], &frame,
                                 sizeof frame, error));
    }
    return snippet_store_add(gathering->store, findings, error);
}

struct fitting {
    const struct probe_job *job;
    struct probe_model *model;
    bool moves;
    bool settled;                /* whether the motion and the knots are to stay as they are */
    struct snippet_store *store; /* for the rounds */
    struct pool banks;           /* of the rounds */
};

static void fitting_free(struct fitting *fitting)
{
    pool_free(&fitting->banks);
}

/* The trains are those of the templates that were matched, if any were. */
static bool learn(struct fitting *fitting, const struct snippet_store *store,
                  const struct dynamic_array *trains, const char *stage, sieve_error *error)
{
    struct probe_model *model = fitting->model;
    AUTO(pool) pool = {0};
    struct snippet_set set = {model, .trains = trains,
                              .duration = scan_valid_seconds(fitting->job->recording)};
    TRY(snippet_store_view(store, &set, &pool, error));
    pool_free(&fitting->banks);
    fitting->banks = (struct pool){0};
    const struct template_bank same_knots = {.knots = model->bank.knots,
                                             .first_shift = model->bank.first_shift,
                                             .knot_spacing = model->bank.knot_spacing};
    model->bank = fitting->settled ? same_knots : knots_lay(fitting->moves ? &model->motion : NULL);
    return probe_cluster(fitting->job, &set, stage, &model->bank, &fitting->banks, error);
}

/* A busy unit gives only some of its spikes, so that the rare ones stand out. */
static bool learn_from_matches(struct fitting *fitting, const struct relearning *round,
                               sieve_error *error)
{
    const struct probe_model *model = fitting->model;
    const struct recording *recording = fitting->job->recording;
    const float share = scan_share(recording, round->seconds);
    snippet_store_begin(fitting->store, model, share);
    AUTO(gathering) gathering = {model, .store = fitting->store};
    gathering.templates = model->bank.count;
    gathering.trains = TAKE(&gathering.pool, struct dynamic_array, model->bank.count);
    float *shares = TAKE(&gathering.pool, float, model->bank.count);
    TRY(pool_check(&gathering.pool, error));
    for (int template_id = 0; template_id < model->bank.count; template_id++)
        shares[template_id] =
            scan_share(recording, round->snippets / model->bank.rates[template_id]);
    const struct snippet_request request = {.unmatched_share = 1, .template_shares = shares};
    const struct scan scan = {round->matching,      share, model, &model->motion, &request, gather,
                              .context = &gathering};
    if (fitting->moves)
        TRY(refinement_start(&model->motion, &gathering.refinement, &gathering.pool, error));
    TRY(scan_run(fitting->job, &scan, error));
    if (fitting->moves)
        TRY(refinement_finish(&gathering.refinement, error));
    return learn(fitting, fitting->store, gathering.trains, round->learning, error);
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
    points_sort_by_depth(order, template_bank_units(&last), last.positions);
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
    AUTO(snippet_store) store = {0};
    AUTO(fitting) fitting = {job, model, .settled = true, .store = &store};
    return relearn(&fitting, pool, error);
}

bool probe_fit(const struct probe_job *job, const struct first_pass *first,
               struct snippet_store *store, struct probe_model *model, struct pool *pool,
               sieve_error *error)
{
    AUTO(fitting) fitting = {job, model, first->moves, .store = store};
    const struct motion *motion = &first->model.motion;
    *model = first->model;
    model->motion.shifts =
        pool_copy(pool, motion->shifts, (int64_t)motion->bins * motion->depths, sizeof(float));
    TRY(pool_check(pool, error) && learn(&fitting, &first->store, NULL, "finding units", error) &&
        relearn(&fitting, pool, error));
    /* Only the sample's motion has been refined so far. */
    return !fitting.moves ||
           scan_share(job->recording, RELEARNINGS[LENGTH(RELEARNINGS) - 1].seconds) >=
               tracking_matched_share(job, model, &model->motion) ||
           tracking_refine(job, model, &model->motion, error);
}
