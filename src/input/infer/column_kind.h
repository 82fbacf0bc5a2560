/* What one column of a table with no header holds, judged by its values. */
#pragma once

#include "formats/format.h"

/* At each end of a table, at most this many columns hold something other than samples. */
enum { MOST_EXTRA_COLUMNS = 4, FEWEST_JUDGED_ROWS = 12 };

enum column_kind {
    COLUMN_SAMPLES,
    COLUMN_LABELS,
    COLUMN_LABELS_FROM_ONE,
    COLUMN_INDEX,
    /* The remaining kinds are times, in rising order of certainty. */
    COLUMN_UNKNOWN,
    COLUMN_SHUFFLED_TIMES,
    COLUMN_TIMES
};

struct rows columns_of(struct rows rows, int first, int count);

/* The waveforms lie towards higher columns if `inward` is 1, and towards lower ones if it is -1. */
enum column_kind column_kind_judge(const struct rows *rows, int column, int inward);

/* Whether, of two columns of labels, the first is numbered more like units than the second. */
bool column_kind_units_first(const struct rows *rows, int first, int second);
