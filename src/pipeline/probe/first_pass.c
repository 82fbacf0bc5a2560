#include "pipeline/probe/first_pass.h"

#include "base/observer.h"
#include "pipeline/probe/calibrate.h"
#include "pipeline/probe/tracking.h"

/* The first units are learnt from this many seconds of the recording. */
static const double FIRST_SECONDS = 120;

struct peak_gathering {
    struct first_pass *pass;
    struct dynamic_array *located; /* NULL if the motion is not wanted */
};

static bool gather(void *context, const struct block_findings *findings, sieve_error *error)
{
    const struct peak_gathering *gathering = context;
    struct first_pass *pass = gathering->pass;
    if (gathering->located)
        TRY(tracking_locate(&pass->model, findings, gathering->located, error));
    return snippet_store_add(&pass->store, findings, error);
}

/* The motion needs spikes from every second of the recording, but snippets for the first units are
 * kept from a smaller sample. */
static bool find_peaks(const struct probe_job *job, struct first_pass *pass, struct pool *pool,
                       sieve_error *error)
{
    struct probe_model *model = &pass->model;
    const bool locates = job->settings->motion.correct != TOGGLE_OFF;
    const float share = scan_share(job->recording, FIRST_SECONDS);
    snippet_store_begin(&pass->store, model, share);
    AUTO(dynamic_array) located = {0};
    struct peak_gathering gathering = {pass, locates ? &located : NULL};
    const struct snippet_request request = {.unmatched_share = 1};
    const struct scan scan = {.stage = "finding spikes",
                              .share = locates ? fmaxf(share, tracking_first_share(job)) : share,
                              .model = model,
                              .request = &request,
                              .take = gather,
                              .context = &gathering};
    return scan_run(job, &scan, error) &&
           tracking_register(job, model, &located, &model->motion, &pass->moves, pool, error);
}

bool first_pass_run(const struct probe_job *job, const struct channel_group *group,
                    struct first_pass *pass, struct pool *pool, sieve_error *error)
{
    const double began = clock_seconds();
    pass->model = (struct probe_model){0};
    TRY(probe_calibrate(job, group, &pass->model, pool, error) &&
        find_peaks(job, pass, pool, error));
    pass->seconds = clock_seconds() - began;
    pass->done = true;
    return true;
}

void first_pass_free(struct first_pass *pass)
{
    snippet_store_free(&pass->store);
}
