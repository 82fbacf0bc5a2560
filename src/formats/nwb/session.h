/* What an NWB file says about the recording session and its subject. */
#pragma once

#include "base/error.h"

enum nwb_field {
    NWB_START_TIME,
    NWB_REFERENCE_TIME, /* at which the file's clock reads 0 */
    NWB_DESCRIPTION,
    NWB_SESSION_ID,
    NWB_NOTES,

    NWB_SUBJECT_ID, /* this and all that follow belong to the subject */
    NWB_SPECIES,
    NWB_SEX,
    NWB_AGE,
    NWB_DATE_OF_BIRTH,
    NWB_STRAIN,
    NWB_GENOTYPE,
    NWB_WEIGHT,
    NWB_SUBJECT_DESCRIPTION,
    NWB_FIELD_COUNT
};

/* Where each field lies in a file. */
extern const char *const NWB_FIELD_PATHS[NWB_FIELD_COUNT];

enum { NWB_TEXT_BYTES = 4096 };

/* A field that is not known is empty. */
struct nwb_session {
    char fields[NWB_FIELD_COUNT][NWB_TEXT_BYTES];
};

bool nwb_session_read(const char *path, struct nwb_session *session, sieve_error *error);

/* Spells a date and time as NWB does, such as 2024-03-01T14:30:00+01:00. The seconds and the zone
 * are optional, and a space may stand for the T. False if the text is no such time. */
bool nwb_time_normalise(const char *text, char normal[NWB_TEXT_BYTES]);

/* NWB demands a zone. If the time has none, this appends the one that this computer had at that
 * date, and returns true. */
bool nwb_time_add_local_zone(char time[NWB_TEXT_BYTES]);
