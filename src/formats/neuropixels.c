#include "formats/neuropixels.h"

#include <string.h>

static const float SHANK_PITCH = 250;

/* clang-format off */
static const struct neuropixels_model models[] = {
    {" NP1000 NP1001 NP1010 NP1011 NP1012 NP1013 NP1014 PRB_1_2_0480_2 PRB_1_4_0480_1"
     " PRB_1_4_0480_1_C ",             2,  480,   32,   20, {27, 11},         12},
    {" NP1015 NP1016 NP1017 ",         2,  480,   32,   20, {27, 27},         12},
    {" NP1020 NP1021 NP1030 NP1031 ",  2, 2208,   87,   20, {27, 11},         12},
    {" NP1022 NP1032 NP1033 NP1040 NP1041 NP1042 NP1050 NP1051 ",
                                       2, 2208,  103,   20, {11, 11},         12},
    {" NP1100 ",                       8,   48,    6,    6, {14, 14},         12},
    {" NP1110 ",                       8,  768,    6,    6, {15.5F, 15.5F},   12},
    {" NP1120 ",                       2,  192, 4.5F, 4.5F, {6.75F, 6.75F},   12},
    {" NP1121 ",                       1,  384,    0,    3, {6.25F, 6.25F},   12},
    {" NP1122 ",                      16,   24,    3,    3, {12.5F, 12.5F},   12},
    {" NP1123 ",                      12,   32, 4.5F, 4.5F, {10.25F, 10.25F}, 12},
    {" NP1200 NP1210 ",                2,   64,   32,   31, {56.5F, 36.5F},    0},
    {" NP1300 NP1400 ",                2,  480,   48,   20, {11, 11},         12},
    {" NP2000 NP2003 NP2004 NP2005 NP2010 NP2013 NP2014 NP2020 NP2021 PRB2_1_2_0640_0"
     " PRB2_4_2_0640_0 ",              2,  640,   32,   15, {27, 27},         16},
    {" NP3000 ",                       1,  128,    0,   15, {59, 59},          0},
};
/* clang-format on */

const struct neuropixels_model *neuropixels_find(const char *part)
{
    char word[40];
    snprintf(word, sizeof word, " %.32s ", part);
    for (int i = 0; i < LENGTH(models); i++)
        if (strstr(models[i].parts, word))
            return &models[i];
    return NULL;
}

struct contact neuropixels_contact(const struct neuropixels_model *model, int shank, int column,
                                   int row)
{
    const float across = model->offsets[row % 2] + (float)column * model->column_pitch;
    return (struct contact){across + (float)shank * SHANK_PITCH, (float)row * model->row_pitch,
                            shank};
}

/* Neighbouring channels go to two converters, which work at the same time. */
int neuropixels_slot(int slots, int channel)
{
    return channel % (2 * slots) / 2;
}

/* A probe of the first generation spends a thirteenth slot on its slow band. */
float neuropixels_delay(int slots, int slot)
{
    return (float)slot / (float)(slots + (slots == NEUROPIXELS_1_SLOTS));
}
