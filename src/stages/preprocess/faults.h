/* Why a sample of a trace is left out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where channels are lost for different reasons at once, the last in this list is named. */
enum fault {
    FAULT_NONE,
    FAULT_FLAT,
    FAULT_STUCK,
    FAULT_NOISE,
    FAULT_LOST_PACKET,
    FAULT_ARTEFACT,
    FAULT_EXCLUDED, /* by the recording's own list */
    FAULT_COUNT
};

/* What one channel has lost, by cause. */
struct fault_counts {
    int64_t samples[FAULT_COUNT];
    int64_t packets, artefacts; /* counted on the first channel of a group, and of them all */
};

static inline void fault_counts_add(struct fault_counts *sum, const struct fault_counts *part)
{
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        sum->samples[fault] += part->samples[fault];
    sum->packets += part->packets;
    sum->artefacts += part->artefacts;
}

/* A channel is of no use where its noise is over the first of these multiples of its usual level,
 * or under the second. */
static const float FAULT_NOISY = 2.5F, FAULT_FAINT = 0.15F;
