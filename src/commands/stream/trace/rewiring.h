/* Converting a trace's frames to the gain, sign and order of wires that its models expect. */
#pragma once

#include "commands/stream/trace/trace.h"

struct rewiring {
    const struct live_trace *trace;
    bool converts; /* or else the frames stay as they are */
    int slip;     /* the values that a pipe has lost, so that each frame begins in the one before */
    int *sources; /* of each column */
    float *factors;
    struct matrix input; /* the last frame, and room for the next block */
};

/* For blocks of up to so many frames. It is usable once the pool is checked. */
struct rewiring rewiring_take(const struct live_trace *trace, int frames, struct pool *pool);

/* Works out the conversion, from the gains that the rig and the models state and from what the
 * tests of the fit have found. */
void rewiring_plan(struct rewiring *rewiring);

static inline enum dtype rewiring_dtype(const struct rewiring *rewiring)
{
    return rewiring->converts ? DTYPE_FLOAT32 : rewiring->trace->recording.dtype;
}

void rewiring_convert(const struct rewiring *rewiring, const char *frames, int64_t count,
                      void *converted);
