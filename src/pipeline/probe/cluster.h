/* From snippets to templates: the search for units in each neighbourhood, and then stitching. */
#pragma once

#include "pipeline/probe/scan.h"
#include "types/snippet_set.h"

/* The bank's knots must be set, and its arrays come from the pool. */
bool probe_cluster(const struct probe_job *job, const struct snippet_set *set, const char *stage,
                   struct template_bank *bank, struct pool *pool, sieve_error *error);
