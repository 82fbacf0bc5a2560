/* What a stream keeps in output.dir: the log of its answers, its models and a summary. */
#pragma once

#include "base/json_fields.h"
#include "base/task.h"
#include "commands/stream/groups.h"
#include "output/stream_directory.h"

/* Copies of the models and the summary. Only the saving thread uses them until it is done. */
struct snapshot {
    json_t *summary;
    struct model *models[SIEVE_MOST_GROUPS];
    struct pool pool;
};

struct stream_writer {
    struct stream_directory folder;
    struct groups *groups;
    const struct batch *batch;
    bool resuming;
    int64_t bad_before; /* in the runs that this one resumes */
    int64_t index_when_saved;
    double next_save;

    struct task saver;
    struct snapshot snapshot;
};

/* Locks the folder and, if input.model names it too, reads the state of the earlier run. */
bool stream_writer_claim(struct stream_writer *writer, struct groups *groups, bool replace,
                         sieve_error *error);

/* Begins to write. Call it last, so that bad settings leave the folder untouched. Sets the batch's
 * next index. */
bool stream_writer_start(struct stream_writer *writer, struct batch *batch, sieve_error *error);

/* Starts a save beside the stream if one is due, and reports the failure of the last. */
bool stream_writer_poll(struct stream_writer *writer, sieve_error *error);

/* Saves all, and waits for it. */
bool stream_writer_save(struct stream_writer *writer, sieve_error *error);
void stream_writer_free(struct stream_writer *writer);
