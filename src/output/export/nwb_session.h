/* The start time and the subject of an NWB export. They come from the settings or from the input,
 * and are never made up. */
#pragma once

#include "formats/nwb/session.h"
#include "output/export/writer.h"

bool nwb_session_is_input(const struct export_group *group);

/* Fills a zeroed session. Fails if there is no start time, as NWB demands one. The observer,
 * which may be NULL, is told what is missing. */
bool nwb_session_gather(const struct export_job *job, const sieve_observer *observer,
                        struct nwb_session *session, sieve_error *error);
