/* The state of reading a .prm file from libconfig's tree into the settings. */
#pragma once

#include "settings/grid.h"

#include <libconfig.h>

struct prm_reader {
    struct sieve_settings *settings;
    const char *folder; /* what relative paths start from */
    int line;           /* the place reached, for messages */
    int *key_lines;     /* where each key was set, or 0 */
    struct grid *grid;  /* this file's, or NULL */
    bool old_filter;    /* before version 3, filter.low was what filter.butterworth is */
    char *text;
    config_t tree;
    struct pool pool;
};

/* ---- prm_read.c ---- */

/* NULL for a list or a group. */
const char *text_of(const config_setting_t *node);

/* The node's name, after that of its group unless that is empty. NULL if the pool fails. */
char *name_of(const char *group, const config_setting_t *node, struct pool *pool);

int *key_lines_take(struct pool *pool);

bool prm_read_value(struct prm_reader *reader, const struct key *key, const config_setting_t *node,
                    sieve_error *error);

/* A key, or a group of keys. */
bool prm_read_entry(struct prm_reader *reader, const config_setting_t *node, sieve_error *error);

/* ---- prm_grid.c ---- */

/* Whether an entry of the file is `sweep`, or begins with it. */
bool is_grid_entry(const config_setting_t *node);
bool prm_read_grid(struct prm_reader *reader, const config_setting_t *node, sieve_error *error);
