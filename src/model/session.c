#include "model/model.h"

#include <math.h>

/* In nats. If the spikes do come from a session, its log-likelihood ratio falls below -DOUBT with a
 * probability of at most exp(-DOUBT). No single spike counts for more than MOST_A_SPIKE, since it
 * may be an artefact. */
static const double DOUBT = 10, MOST_A_SPIKE = 8, CERTAINTY = 200;
enum { MOST_SPIKES = 4096 };

bool session_record(struct model *model, const double *times, int64_t count, sieve_error *error)
{
    if (model->mixture.epochs == 1)
        return true;
    model->sessions = TAKE(&model->pool, struct model_session, 1);
    TRY(pool_check(&model->pool, error));
    double start = INFINITY, stop = -INFINITY;
#pragma omp simd reduction(min : start) reduction(max : stop)
    for (int64_t row = 0; row < count; row++) {
        start = times[row] < start ? times[row] : start;
        stop = times[row] > stop ? times[row] : stop;
    }
    model->sessions[0] = (struct model_session){start, stop, 0};
    model->session = model->session_count = 1;
    return true;
}

/* A recording's epochs are in recorded time, and not on the rig's clock. */
static struct model_session describe_part(const struct model *model,
                                          const struct session_span *part, double frame_rate)
{
    if (frame_rate > 0)
        return (struct model_session){0, (double)part->frames / frame_rate,
                                      (double)part->first_frame / frame_rate};
    if (model->clock == CLOCK_ROWS)
        return (struct model_session){0, (double)part->count - 1, (double)part->first};
    return (struct model_session){part->start - part->shift, part->stop - part->shift, part->shift};
}

bool session_record_parts(struct model *model, struct sessions parts, double frame_rate,
                          sieve_error *error)
{
    if (model->session_count != 1 || parts.count == 0)
        return true;
    struct model_session *sessions = TAKE(&model->pool, struct model_session, parts.count + 1);
    TRY(pool_check(&model->pool, error));
    sessions[0] = model->sessions[0];
    model->sessions = sessions;
    for (int i = 0; i < parts.count; i++) {
        const struct model_session part = describe_part(model, &parts.list[i], frame_rate);
        if (parts.list[i].count > 0 && part.shift != 0)
            sessions[model->session_count++] = part;
    }
    return true;
}

double session_time(const struct model *model, double time)
{
    return model->session > 0 ? time + model->sessions[model->session - 1].shift : INFINITY;
}

static double log_density(struct classifier *classifier, const struct matrix *features, double time)
{
    return *classifier_score(classifier, features, &time).log_densities;
}

int session_test_add(struct session_test *test, const struct model *model,
                     struct classifier *classifier, const struct matrix *features, double time)
{
    const double final = log_density(classifier, features, INFINITY);
    int likeliest = 0;
    double most = -DOUBT;
    bool open = false; /* whether some session is still in question */
    for (int i = 0; i < model->session_count; i++) {
        const struct model_session *session = &model->sessions[i];
        if (time >= session->start && time <= session->stop) {
            const double ratio = log_density(classifier, features, time + session->shift) - final;
            test->log_likelihood_ratios[i] +=
                isnan(ratio) ? 0 : fmax(-MOST_A_SPIKE, fmin(ratio, MOST_A_SPIKE));
            test->entered[i] = true;
        }
        open |= time <= session->stop && fabs(test->log_likelihood_ratios[i]) < CERTAINTY;
        if (test->entered[i] && test->log_likelihood_ratios[i] > most) {
            most = test->log_likelihood_ratios[i];
            likeliest = i + 1;
        }
    }
    test->settled = !open || ++test->spikes >= MOST_SPIKES;
    return likeliest;
}

bool session_choose(struct model *model, const struct source *features, const double *times,
                    sieve_error *error)
{
    AUTO(pool) pool = {0};
    const struct matrix one = matrix_take(&pool, 1, features->columns, model->precision);
    struct classifier classifier = model_classifier(model, &(struct compute_settings){0}, &pool);
    TRY(pool_check(&pool, error));
    struct session_test test = {0};
    const int64_t count =
        times && model->mixture.epochs > 1 ? smaller(features->rows, MOST_SPIKES) : 0;
    model->session = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = i * features->rows / count;
        features->read(features, row, NULL, &one);
        model->session = session_test_add(&test, model, &classifier, &one, times[row]);
    }
    return true;
}
