/* A rig's program, as a source of frames. It is only read: nothing here starts or stops it.
 *
 * A rig that is not there yet, has paused or has dropped the connection is waited for, and the
 * observer is told. Each protocol is one file that defines a rig_protocol. */
#pragma once

#include "formats/dataset.h"
#include "rigs/address.h"

/* In seconds: how long a program may take to answer. */
static const double RIG_PATIENCE = 3;

struct rig_layout {
    int channels; /* 0 until it is known */
    double sample_rate;
    enum dtype dtype;
    double *microvolts;       /* of a count, on each channel */
    struct contact *contacts; /* or NULL. One that is not in use has no shank */
};

/* Packed frames, which hold until the next read. */
struct rig_block {
    const char *frames;
    int64_t count;
    int64_t first; /* the rig's sample number */
    bool jumps;    /* whether that does not follow the last block */
};

struct rig {
    /* The caller sets these. */
    const struct stream_settings *settings;
    const sieve_observer *observer;
    int channels_expected; /* for a program that does not report its channels, or 0 */

    const struct rig_protocol *protocol;
    struct address address;
    const char *name;
    struct rig_layout layout; /* from the first block on */
    int64_t next;             /* the sample that is to follow */
    int64_t jumps;

    /* Of the present connection. The protocol fills in its layout by its first block. */
    void *state;
    struct rig_layout offered;
    bool delivering;
    struct pool connection_pool;

    double last_block, next_attempt; /* on the clock */
    char trouble[256];               /* the last problem that was reported */
    struct pool pool;
};

/* Checks the settings, and connects to nothing yet. */
bool rig_open(struct rig *rig, sieve_error *error);
void rig_free(struct rig *rig);

/* Waits about so many seconds for a block, which has no frames if none came. It fails only if
 * waiting longer cannot help. */
bool rig_read(struct rig *rig, double seconds, struct rig_block *block, sieve_error *error);

/* ---- For the protocols ---- */

/* A failure of SIEVE_SYSTEM closes the connection, and it is tried again. */
struct rig_protocol {
    const char *program;
    const char *advice; /* on what to do in it if nothing comes */
    size_t state_size;  /* the state begins as zeros */
    bool (*connect)(struct rig *rig, sieve_error *error);
    bool (*read)(struct rig *rig, double deadline, struct rig_block *block, sieve_error *error);
    void (*close)(struct rig *rig);
};

extern const struct rig_protocol open_ephys_protocol, intan_protocol, spikeglx_protocol;

/* Checks what the program has said, and makes it the offered layout, with this gain throughout. */
bool rig_offer(struct rig *rig, double channels, double sample_rate, enum dtype dtype,
               double microvolts, sieve_error *error);

/* A higher sample number can only come from a damaged message. */
static const int64_t RIG_HIGHEST_SAMPLE = INT64_C(1) << 52;
