#include "output/export/nwb_session.h"

#include "base/observer.h"

#include <jansson.h>
#include <string.h>
#include <strings.h>

bool nwb_session_is_input(const struct export_group *group)
{
    const char *dot = strrchr(group->path, '.');
    return dot && strcasecmp(dot, ".nwb") == 0;
}

static void set_field(struct nwb_session *session, enum nwb_field field, const char *text)
{
    snprintf(session->fields[field], NWB_TEXT_BYTES, "%s", text);
}

/* With several NWB files, only the fields on which they all agree are kept. */
static bool gather_from_nwb(const struct export_job *job, struct nwb_session *session,
                            sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct nwb_session *other = TAKE(&pool, struct nwb_session, 1);
    TRY(pool_check(&pool, error) && nwb_session_read(job->groups->path, session, error));
    for (int i = 1; i < job->group_count; i++) {
        const struct export_group *group = &job->groups[i];
        if (!nwb_session_is_input(group) || strcmp(group->path, group[-1].path) == 0)
            continue;
        TRY(nwb_session_read(group->path, other, error));
        for (int field = 0; field < NWB_FIELD_COUNT; field++)
            if (strcmp(session->fields[field], other->fields[field]) != 0)
                set_field(session, field, "");
    }
    return true;
}

/* A rig opens its files one after another, so the earliest is the start. */
static void gather_from_headers(const struct export_job *job, struct nwb_session *session)
{
    char *start = session->fields[NWB_START_TIME], own[NWB_TEXT_BYTES];
    for (int i = 0; i < job->group_count; i++) {
        const struct dataset *file =
            job->recording ? job->recording->files->leader : job->groups[i].dataset;
        if (file && file->start_time && nwb_time_normalise(file->start_time, own) &&
            (!*start || strcmp(own, start) < 0))
            set_field(session, NWB_START_TIME, own);
    }
}

/* NWB's strings are UTF-8, as JSON's are. */
static bool is_text(const char *bytes)
{
    json_t *text = json_string(bytes);
    json_decref(text);
    return text && strlen(bytes) < NWB_TEXT_BYTES;
}

static bool gather_from_settings(const struct output_settings *settings,
                                 struct nwb_session *session, sieve_error *error)
{
    if (settings->start_time) {
        if (!nwb_time_normalise(settings->start_time, session->fields[NWB_START_TIME]))
            return FAIL(error, SIEVE_BAD_SETTING,
                        "output.start_time must be a date and time such as "
                        "2024-03-01T14:30:00+01:00, not '%s'",
                        settings->start_time);
        set_field(session, NWB_REFERENCE_TIME, "");
    }
    const struct {
        const char *key, *text;
        enum nwb_field field;
    } given[] = {{"subject", settings->subject, NWB_SUBJECT_ID},
                 {"species", settings->species, NWB_SPECIES},
                 {"sex", settings->sex, NWB_SEX},
                 {"age", settings->age, NWB_AGE}};
    for (int i = 0; i < LENGTH(given); i++) {
        if (given[i].text && !is_text(given[i].text))
            return FAIL(error, SIEVE_BAD_SETTING, "output.%s must be UTF-8 text of under %d bytes",
                        given[i].key, NWB_TEXT_BYTES);
        if (given[i].text)
            set_field(session, given[i].field, given[i].text);
    }
    return true;
}

/* Most rigs write their local time with no zone. The file itself says that one was assumed. */
static void complete_zones(const sieve_observer *observer, struct nwb_session *session)
{
    nwb_time_add_local_zone(session->fields[NWB_REFERENCE_TIME]);
    if (!nwb_time_add_local_zone(session->fields[NWB_START_TIME]))
        return;
    set_field(session, NWB_NOTES,
              "The start time was recorded without a time zone. Its zone here is that of the "
              "computer that wrote this file.");
    observer_note(observer,
                  "the start time has no time zone, so this computer's is used: %s; if the rig "
                  "was in another, set output.start_time",
                  session->fields[NWB_START_TIME]);
}

bool nwb_session_gather(const struct export_job *job, const sieve_observer *observer,
                        struct nwb_session *session, sieve_error *error)
{
    if ((job->recording || job->groups->dataset) && nwb_session_is_input(job->groups))
        TRY(gather_from_nwb(job, session, error));
    else
        gather_from_headers(job, session);
    TRY(gather_from_settings(job->settings, session, error));
    if (!*session->fields[NWB_START_TIME])
        return FAIL(
            error, SIEVE_BAD_SETTING,
            "%s: the nwb export needs the date and time at which the recording began, and "
            "the input does not give one; add -s output.start_time=2024-03-01T14:30:00+01:00"
            ", with your own values",
            job->groups->path);
    if (!*session->fields[NWB_REFERENCE_TIME])
        memcpy(session->fields[NWB_REFERENCE_TIME], session->fields[NWB_START_TIME],
               NWB_TEXT_BYTES);
    if (!*session->fields[NWB_DESCRIPTION])
        set_field(session, NWB_DESCRIPTION, "Spike sorting of an extracellular recording.");
    complete_zones(observer, session);
    if (!*session->fields[NWB_SUBJECT_ID])
        observer_note(observer,
                      "the NWB file names no subject, which archives ask for; set output.subject, "
                      "output.species, output.sex and output.age to add one");
    return true;
}
