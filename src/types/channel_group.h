/* Channels that see the same neurons, and so are sorted together. */
#pragma once

enum { RECORDING_MOST_CHANNELS = 4096 };

/* A neuron seen on more channels than this is on a dense probe, which needs another method. */
enum { GROUP_MOST_CHANNELS = 16 };

struct channel_group {
    int number; /* from 0, or as the file numbers it */
    int count;
    int channels[GROUP_MOST_CHANNELS]; /* columns of the frames; none is in two groups */
};
