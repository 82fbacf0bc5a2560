/* A block of Intan RHX's waveform port is a magic number and its frames. A frame is a 32-bit
 * timestamp, and a 16-bit value for each channel. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { INTAN_MAGIC = 0x2EF07A08, INTAN_BLOCK_FRAMES = 128, INTAN_ZERO = 32768 };
static const double INTAN_MICROVOLTS = 0.195;

static inline size_t intan_frame_bytes(int channels)
{
    return sizeof(uint32_t) + sizeof(uint16_t) * channels;
}

static inline size_t intan_block_bytes(int channels)
{
    return sizeof(uint32_t) + INTAN_BLOCK_FRAMES * intan_frame_bytes(channels);
}
