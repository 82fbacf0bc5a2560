/* The file in which a stream lists the jumps of the rig's clock. It lies beside a group's spikes,
 * and holds nothing but these records, in the order in which the jumps came. */
#pragma once

#define STREAM_GAPS_NAME "gaps.live"

/* In seconds on the rig's clock. If the rig restarted, the stop is before the start. */
struct stream_gap {
    double start, stop;
};
