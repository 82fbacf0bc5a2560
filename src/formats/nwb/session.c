#include "formats/nwb/session.h"

#include "formats/nwb/values.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char *const NWB_FIELD_PATHS[NWB_FIELD_COUNT] = {
    [NWB_START_TIME] = "session_start_time",
    [NWB_REFERENCE_TIME] = "timestamps_reference_time",
    [NWB_DESCRIPTION] = "session_description",
    [NWB_SESSION_ID] = "general/session_id",
    [NWB_NOTES] = "general/notes",
    [NWB_SUBJECT_ID] = "general/subject/subject_id",
    [NWB_SPECIES] = "general/subject/species",
    [NWB_SEX] = "general/subject/sex",
    [NWB_AGE] = "general/subject/age",
    [NWB_DATE_OF_BIRTH] = "general/subject/date_of_birth",
    [NWB_STRAIN] = "general/subject/strain",
    [NWB_GENOTYPE] = "general/subject/genotype",
    [NWB_WEIGHT] = "general/subject/weight",
    [NWB_SUBJECT_DESCRIPTION] = "general/subject/description",
};

static bool read_fields(const void *path, void *answer, sieve_error *error)
{
    struct nwb_session *session = answer;
    hid_t file;
    TRY(nwb_open(path, &file, error));
    for (int field = 0; field < NWB_FIELD_COUNT; field++) {
        const char *text = nwb_text(nwb_dataset(file, NWB_FIELD_PATHS[field]));
        snprintf(session->fields[field], NWB_TEXT_BYTES, "%s",
                 strlen(text) < NWB_TEXT_BYTES ? text : "");
    }
    return true;
}

bool nwb_session_read(const char *path, struct nwb_session *session, sieve_error *error)
{
    if (nwb_ask(path, read_fields, path, session, sizeof *session, 0, error))
        return true;
    error_prefix(error, "%s", path);
    return false;
}

bool nwb_time_normalise(const char *text, char normal[NWB_TEXT_BYTES])
{
    static const char pattern[] =
        "[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9][T ][0-2][0-9]:[0-5][0-9]"
        "?(:[0-5][0-9]?(.+([0-9])))?(Z|[+-][01][0-9]?(?(:)[0-5][0-9]))";
    struct tm time = {0};
    TRY(fnmatch(pattern, text, FNM_EXTMATCH) == 0 && strptime(text, "%F", &time));
    const char *clock = text + strlen("2024-03-01T"), *rest = strptime(clock, "%R", &time);
    const int day = time.tm_mday;
    timegm(&time); /* which turns the 30th of February into a day in March */
    TRY(rest && time.tm_mday == day);
    snprintf(normal, NWB_TEXT_BYTES, "%.10sT%.5s%s%s", text, clock, *rest == ':' ? "" : ":00",
             rest);
    return true;
}

bool nwb_time_add_local_zone(char time[NWB_TEXT_BYTES])
{
    struct tm local = {.tm_isdst = -1};
    const char *rest = strptime(time, "%FT%T", &local);
    TRY(rest && !strpbrk(rest, "Z+-"));
    mktime(&local);
    const long minutes = labs(local.tm_gmtoff) / 60;
    const size_t length = strlen(time);
    snprintf(time + length, NWB_TEXT_BYTES - length, "%c%02ld:%02ld",
             local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return true;
}
