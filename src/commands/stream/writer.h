/* What a stream keeps in output.dir: the log of its answers, its models and a summary. */
#pragma once

#include "output/stream_directory.h"
#include "base/task.h"
#include "base/json_fields.h"
#include "commands/stream/groups.h"

/* Copies of what is to be saved, which the saving thread has to itself until it is done. */
struct snapshot {
    json_t *summary;
    struct model *models[SIEVE_MOST_GROUPS];
    struct pool pool;
};

struct journal {
    struct growing_folder folder;
    struct groups *groups;
    const struct batch *batch;
    bool resuming;
    int64_t bad_before; /* in the runs that this one resumes */
    int64_t index_when_saved;
    double next_save;

    struct task saver;
    struct snapshot snapshot;
};

/* Locks the folder and, if input.model names it too, reads how the earlier run stood. */
bool journal_claim(struct journal *journal, struct groups *groups, bool replace,
                   sieve_error *error);

/* Begins to write, once all else is known to be in order. Sets the batch's next index. */
bool journal_start(struct journal *journal, struct batch *batch, sieve_error *error);

/* Starts a save beside the stream if one is due, and reports the failure of the last. */
bool journal_tend(struct journal *journal, sieve_error *error);

/* Saves all, and waits for it. */
bool journal_save(struct journal *journal, sieve_error *error);
void journal_free(struct journal *journal);
