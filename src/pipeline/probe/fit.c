#include "pipeline/probe/fit.h"

#include "pipeline/probe/calibrate.h"
#include "pipeline/probe/cluster.h"
#include "pipeline/probe/snippet_store.h"
#include "pipeline/probe/tracking.h"
#include "stages/motion/knots.h"

/* The first units are learnt from this many seconds of the recording. */
static const double FIRST_SECONDS = 120;

/* A sample is matched and the units are learnt anew in these rounds. Half as many seconds would do
 * for neurons that fire once a second, but lose some that fire once in five. */
static const struct relearning {
    double seconds;
    double snippets;                 /* about so many of a template's spikes are learnt from */
    const char *matching, *learning; /* the stages */
} RELEARNINGS[] = {{150, 400, "trying units, 1 of 2", "refining, 1 of 2"},
                   {300, 600, "trying units, 2 of 2", "refining, 2 of 2"}};

/* What one pass over the recording gathers. */
struct gathering {
    const struct probe_model *model;
    struct snippet_store *store;
    struct dynamic_array located;
    bool locates;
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
    dynamic_array_free(&gathering->located);
    pool_free(&gathering->pool);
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
    return snippet_store_add(gathering->store, findings, error);
}

struct fitting {
    const struct probe_job *job;
    struct probe_model *model;
    bool moves;
    bool settled; /* whether the motion and the knots are to stay as they are */
    struct snippet_store store;
    struct pool banks; /* of the rounds */
};

static void fitting_free(struct fitting *fitting)
{
    snippet_store_free(&fitting->store);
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
    struct snippet_set set = {.trains = gathering->trains,
                              .duration = scan_valid_seconds(fitting->job->recording)};
    TRY(snippet_store_view(&fitting->store, &set, &gathering->pool, error));
    pool_free(&fitting->banks);
    fitting->banks = (struct pool){0};
    const struct template_bank same_knots = {.knots = model->bank.knots,
                                             .first_shift = model->bank.first_shift,
                                             .knot_spacing = model->bank.knot_spacing};
    model->bank = fitting->settled ? same_knots : knots_lay(fitting->moves ? &model->motion : NULL);
    return probe_cluster(fitting->job, &set, stage, &model->bank, &fitting->banks, error);
}

/* The first pass. The motion needs spikes from every second of the recording, but snippets for the
 * first units are kept from a smaller sample. */
static bool learn_from_peaks(struct fitting *fitting, struct pool *pool, sieve_error *error)
{
    struct probe_model *model = fitting->model;
    const float share = share_of(fitting, FIRST_SECONDS);
    snippet_store_begin(&fitting->store, model, share);
    AUTO(gathering) gathering = {model, &fitting->store,
                                 .locates = fitting->job->settings->motion.correct != TOGGLE_OFF};
    const struct snippet_request request = {.unmatched_share = 1};
    const struct scan scan = {"finding spikes",
                              gathering.locates ? fmaxf(share, tracking_first_share(fitting->job))
                                                : share,
                              model,
                              NULL,
                              &request,
                              gather,
                              .context = &gathering};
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
    const float share = share_of(fitting, round->seconds);
    snippet_store_begin(&fitting->store, model, share);
    AUTO(gathering) gathering = {model, .store = &fitting->store};
    gathering.templates = model->bank.count;
    gathering.trains = TAKE(&gathering.pool, struct dynamic_array, model->bank.count);
    float *shares = TAKE(&gathering.pool, float, model->bank.count);
    TRY(pool_check(&gathering.pool, error));
    for (int template_id = 0; template_id < model->bank.count; template_id++)
        shares[template_id] = share_of(fitting, round->snippets / model->bank.rates[template_id]);
    const struct snippet_request request = {.unmatched_share = 1, .template_shares = shares};
    const struct scan scan = {round->matching,      share, model, &model->motion, &request, gather,
                              .context = &gathering};
    if (fitting->moves)
        TRY(refinement_start(&model->motion, &gathering.refinement, &gathering.pool, error));
    TRY(scan_run(fitting->job, &scan, error));
    if (fitting->moves)
        TRY(refinement_finish(&gathering.refinement, error));
    return learn(fitting, &gathering, round->learning, error);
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
           share_of(&fitting, RELEARNINGS[LENGTH(RELEARNINGS) - 1].seconds) >=
               tracking_matched_share(job, model, &model->motion) ||
           tracking_refine(job, model, &model->motion, error);
}
