/* A very large spike reaches beyond its template's channels and window. What remains of it there
 * forms clusters of its own, called echoes. They are recognised by their fixed lag from the large
 * spike. */
#pragma once

#include "types/snippet_set.h"

/* Marks the clusters most of whose members are echoes. The bank has a template for each cluster. */
bool echoes_find(const struct snippet_set *set, const struct snippet_cluster *clusters,
                 const struct template_bank *bank, int threads, bool *echoes, sieve_error *error);
