/* Telling, among files of spikes, the electrodes from the sessions. An electrode is known by its
 * label, and a session by what is left of a path without that. */
#include "input/sessions.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* In seconds. Files that start closer together than the first limit were recorded simultaneously.
 * Beyond the second, the electrodes may have been moved, or the animal may be a different one. */
static const double SAME_MOMENT = 60, SAME_DAY = 24 * 3600;

enum electrode_identity { BY_LABEL, BY_NUMBER, ALL_ONE };

static bool is_same_electrode(enum electrode_identity identity, const struct dataset *a,
                              const struct dataset *b)
{
    if (identity == BY_LABEL)
        return strcmp(a->label, b->label) == 0;
    return identity == ALL_ONE || (a->group == b->group && a->group != NO_GROUP);
}

static int first_of_electrode(enum electrode_identity identity, const struct input *input,
                              int index)
{
    int first = 0;
    while (first < index &&
           !is_same_electrode(identity, &input->datasets[first], &input->datasets[index]))
        first++;
    return first;
}

static bool has_repeats(enum electrode_identity identity, const struct input *input)
{
    for (int i = 1; i < input->dataset_count; i++)
        if (first_of_electrode(identity, input, i) < i)
            return true;
    return false;
}

/* In seconds from some origin, or NaN. */
static double start_of(const struct dataset *file)
{
    struct tm date = {0};
    return file->start_time && strptime(file->start_time, "%Y-%m-%dT%H:%M:%S", &date)
               ? (double)timegm(&date)
               : NAN;
}

/* Two Blackrock systems number their electrodes alike, and so do two of Open Ephys's detectors,
 * whose folders lie in one named "spikes". */
static bool were_recorded_at_once(const struct dataset *a, const struct dataset *b)
{
    if (a->format == &blackrock_spikes_format)
        return fabs(start_of(a) - start_of(b)) < SAME_MOMENT;
    const char *spikes = a->format == &open_ephys_spikes_format ? strstr(a->path, "spikes/") : NULL;
    for (const char *later = spikes; later; later = strstr(later + 1, "spikes/"))
        spikes = later;
    return spikes && strncmp(a->path, b->path, spikes - a->path + strlen("spikes/")) == 0;
}

/* Unless the user asks for sessions, only an electrode's name that comes from the rig is
 * trusted. */
static bool recognise_sessions(const struct input *input, bool *found, sieve_error *error)
{
    *found = false;
    for (int i = 1; i < input->dataset_count; i++) {
        const struct dataset *file = &input->datasets[i];
        const struct dataset *first = &input->datasets[first_of_electrode(BY_LABEL, input, i)];
        if (first == file)
            continue;
        *found = file->format->from_rig && file->format == first->format &&
                 !were_recorded_at_once(first, file);
        if (!*found)
            return true;
        if (fabs(start_of(file) - start_of(first)) > SAME_DAY)
            return FAIL(error, SIEVE_BAD_SETTING,
                        "%s and %s are both of %s, but were recorded over a day apart; set "
                        "input.sessions=true to sort them as one, or sort each alone and link "
                        "their units with `spikesieve track`",
                        first->name, file->name, file->label);
    }
    return true;
}

/* Names that the user chose, as in day1_tt3.npy and day2_tt3.npy, may share only a number. If they
 * share nothing, each file is a session of the one electrode. */
static enum electrode_identity choose_identity(const struct input *input)
{
    bool named = false;
    for (int i = 0; i < input->dataset_count; i++)
        named |= input->datasets[i].named_by_file;
    return named || has_repeats(BY_LABEL, input) ? BY_LABEL
           : has_repeats(BY_NUMBER, input)       ? BY_NUMBER
                                                 : ALL_ONE;
}

/* trial.8 gives "trial", day/TT1_0001.ntt "day/_0001", and of1_tt3.npy, by its number, "of1_tt". */
static char *session_key(enum electrode_identity identity, const struct dataset *file,
                         struct pool *pool)
{
    char *key = pool_print(pool, "%s", file->path);
    if (!key || identity == ALL_ONE)
        return key;
    char *name = basename(key), *dot = strrchr(name, '.'), *cut = NULL;
    if (dot)
        *dot = '\0';
    for (char *at = identity == BY_LABEL ? key : name; *at; at++)
        if (identity == BY_LABEL
                ? strncmp(at, file->label, strlen(file->label)) == 0
                : at > name && isalpha((unsigned char)at[-1]) && isdigit((unsigned char)*at))
            cut = at;
    if (cut) {
        const char *rest =
            cut + (identity == BY_LABEL ? strlen(file->label) : strspn(cut, "0123456789"));
        memmove(cut, rest, strlen(rest) + 1);
    }
    return key;
}

static bool has_electrode(const struct session_plan *plan, int session, int index)
{
    for (int i = 0; i < index; i++)
        if (plan->session_of[i] == session && plan->electrode_of[i] == plan->electrode_of[index])
            return true;
    return false;
}

static bool assign_files(enum electrode_identity identity, struct input *input,
                         struct session_plan *plan, sieve_error *error)
{
    const char *keys[SESSIONS_LIMIT];
    int sessions = 0;
    for (int i = 0; i < input->dataset_count; i++) {
        const int first = first_of_electrode(identity, input, i);
        plan->electrode_of[i] = first < i ? plan->electrode_of[first] : plan->electrodes++;
        const char *key = session_key(identity, &input->datasets[i], &input->pool);
        TRY(pool_check(&input->pool, error));
        int session = 0;
        while (session < sessions &&
               (strcmp(keys[session], key) != 0 || has_electrode(plan, session, i)))
            session++;
        if (session == SESSIONS_LIMIT)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: a sort takes up to %d sessions; sort them in parts",
                        input->datasets[i].name, SESSIONS_LIMIT);
        keys[session] = key;
        plan->session_of[i] = session;
        sessions += session == sessions;
    }
    plan->sessions = sessions;
    return true;
}

/* A folder lists "of1, of2, sleep" by name, and the drift must be followed in time. */
static void order_by_date(const struct input *input, const struct session_plan *plan)
{
    double starts[SESSIONS_LIMIT] = {0};
    for (int i = input->dataset_count - 1; i >= 0; i--)
        if (isnan(starts[plan->session_of[i]] = start_of(&input->datasets[i])))
            return;
    for (int i = 0; i < input->dataset_count; i++) {
        const int own = plan->session_of[i];
        plan->session_of[i] = 0;
        for (int other = 0; other < plan->sessions; other++)
            plan->session_of[i] +=
                starts[other] < starts[own] || (starts[other] == starts[own] && other < own);
    }
}

bool session_files_plan(const struct input_settings *settings, struct input *input,
                        struct session_plan *plan, sieve_error *error)
{
    *plan = (struct session_plan){.session_of = TAKE(&input->pool, int, input->dataset_count),
                                  .electrode_of = TAKE(&input->pool, int, input->dataset_count)};
    bool wanted = settings->sessions == TOGGLE_ON;
    TRY(pool_check(&input->pool, error) &&
        (settings->sessions != TOGGLE_AUTO || recognise_sessions(input, &wanted, error)));
    if (!wanted)
        return true;
    TRY(assign_files(choose_identity(input), input, plan, error));
    if (plan->sessions > 1 && plan->electrodes == input->dataset_count)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "input.sessions is true, but no electrode is in two of the files (%s is of "
                    "%s); leave it out, or name sessions of the same electrodes",
                    input->datasets->name, input->datasets->label);
    if (settings->extra_count == 0)
        order_by_date(input, plan);
    if (plan->sessions == 1)
        *plan = (struct session_plan){0};
    return true;
}
