/* The header of Intan's .rhd, from a recording controller, and .rhs, from a stimulating one. */
#pragma once

#include "formats/format.h"

enum intan_signal {
    INTAN_AMPLIFIER,
    INTAN_AUXILIARY,
    INTAN_SUPPLY,
    INTAN_BOARD_ADC,
    INTAN_DIGITAL_IN,
    INTAN_BOARD_DAC = INTAN_DIGITAL_IN, /* in a .rhs */
    INTAN_SIGNAL_TYPES = 7
};

struct intan_header {
    const char *at, *end; /* what follows the part that has been read */
    bool overrun;

    bool stimulates, has_dc;
    int major, minor;
    float sample_rate;
    enum dtype clock;
    int64_t block_frames, thermometers;
    int64_t enabled[INTAN_SIGNAL_TYPES];
};

bool intan_recognise(const struct mapped_file *contents);
bool intan_header_read(const struct mapped_file *contents, struct intan_header *header,
                       sieve_error *error);

/* In bytes. */
int64_t intan_block_size(const struct intan_header *header);
