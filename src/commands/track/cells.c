/* Each session is compared with the one before it, and then with earlier ones for the neurons that
 * were silent or lost in between. A cell has at most one unit in a session. */
#include "base/observer.h"
#include "commands/track/tracking.h"

#include <string.h>

enum { MOST_SESSIONS_BACK = 5 };

/* A false link puts two neurons' data together, and so costs more than a missed one. */
static const double LEAST_PROBABILITY = 0.7;

static int count_labelled(const struct tracked_session *session, const char *label)
{
    int count = 0;
    for (int i = 0; *label && i < session->group_count; i++)
        count += strcmp(session->groups[i].shown.label, label) == 0;
    return count;
}

/* Electrodes are known by their labels, and where those do not settle it, by their numbers. */
static bool is_same_electrode(const struct tracked_session *earlier, const struct report_group *a,
                              const struct tracked_session *later, const struct report_group *b)
{
    if (earlier->group_count == 1 && later->group_count == 1)
        return true;
    const bool a_is_unique = count_labelled(later, a->label) == 1;
    const bool b_is_unique = count_labelled(earlier, b->label) == 1;
    if ((a_is_unique || b_is_unique) && strcmp(a->label, b->label) != 0)
        return false;
    return (a_is_unique && b_is_unique) || a->number == b->number;
}

static bool check_channels(const struct tracked_session *earlier, const struct tracked_group *a,
                           const struct tracked_session *later, const struct tracked_group *b,
                           sieve_error *error)
{
    const struct track_units *one = &a->compared, *other = &b->compared;
    return one->count == 0 || other->count == 0 || (one->positions && other->positions) ||
           one->channel_count == other->channel_count ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s has %d channels in group %d, but %s has %d; name results of the same "
                "electrodes",
                earlier->path, one->channel_count, a->shown.number, later->path,
                other->channel_count);
}

static void link_lines(struct tracked_line *lines, int earlier, int later, double probability)
{
    struct tracked_line *from = &lines[earlier], *to = &lines[later], *first = &lines[from->first];
    if (to->linked || first->last_session == to->unit.session)
        return;
    if (!from->linked)
        from->unit.probability = probability;
    from->linked = to->linked = true;
    to->unit.probability = probability;
    to->first = from->first;
    first->last_session = to->unit.session;
}

/* If no link supports the estimated shift, the shift is left as it was. */
static bool link_groups(struct tracking *tracking, const struct tracked_group *earlier,
                        const struct tracked_group *later, double *shift, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct track_pairs pairs;
    const int count = earlier->compared.count;
    double *chances = TAKE(&pool, double, count + later->compared.count);
    TRY(pool_check(&pool, error) &&
        track_compare(&earlier->compared, &later->compared, &pool, &pairs, error));
    for (const struct track_pair *pair = pairs.list; pair && pair < pairs.list + pairs.count;
         pair++) {
        chances[pair->earlier] += pair->probability;
        chances[count + pair->later] += pair->probability;
        if (pair->probability < LEAST_PROBABILITY)
            continue;
        link_lines(tracking->lines, earlier->lines[pair->earlier], later->lines[pair->later],
                   pair->probability);
        *shift = pairs.shift;
    }
    for (int i = 0; pairs.count > 0 && i < count + later->compared.count; i++) {
        const int whole = i < count ? pairs.wholes[0][i] : count + pairs.wholes[1][i - count];
        struct tracked_line *line =
            &tracking->lines[i < count ? earlier->lines[i] : later->lines[i - count]];
        line->chance = fmin(fmax(line->chance, chances[whole]), 1);
    }
    return true;
}

/* Counts in `shared` the electrodes that both have. */
static bool link_sessions(struct tracking *tracking, const struct tracked_session *earlier,
                          const struct tracked_session *later, int *shared,
                          const sieve_observer *observer, sieve_error *error)
{
    for (const struct tracked_group *b = later->groups; b < later->groups + later->group_count; b++)
        for (const struct tracked_group *a = earlier->groups;
             a < earlier->groups + earlier->group_count; a++) {
            if (!is_same_electrode(earlier, &a->shown, later, &b->shown))
                continue;
            double shift = NAN;
            ++*shared;
            TRY(observer_allows(observer, error) && check_channels(earlier, a, later, b, error) &&
                link_groups(tracking, a, b, &shift, error));
            if (later == earlier + 1 && isfinite(shift))
                observer_note(observer,
                              "%s: group %d lies %+ld micrometres from where it did in %s",
                              later->path, b->shown.number, lround(shift), earlier->path);
        }
    return true;
}

bool tracking_link(struct tracking *tracking, const sieve_observer *observer, sieve_error *error)
{
    const struct tracked_session *sessions = tracking->sessions;
    for (int later = 1; later < tracking->session_count; later++) {
        int shared = 0;
        observer_progress(observer, "tracking", (later - 1.0) / (tracking->session_count - 1));
        for (int back = 1; back <= smaller(later, MOST_SESSIONS_BACK); back++)
            TRY(link_sessions(tracking, &sessions[later - back], &sessions[later], &shared,
                              observer, error));
        if (shared == 0)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: has no electrode, by label or by number, that the results before it "
                        "have; name results of the same electrodes, or their group-N folders",
                        sessions[later].path);
    }
    for (int i = 0, cells = 0; i < tracking->line_count; i++) {
        struct tracked_line *line = &tracking->lines[i];
        line->unit.cell = line->first == i ? ++cells : tracking->lines[line->first].unit.cell;
        if (!line->linked)
            line->unit.probability = 1 - line->chance;
    }
    return true;
}
