/* intervals.csv: what was left out of a sort. docs/reference/results.md defines its columns. */
#pragma once

#include "types/intervals.h"

/* Writes a struct intervals, in order of time; a file_filler. */
bool intervals_csv_write(FILE *file, const void *content);
