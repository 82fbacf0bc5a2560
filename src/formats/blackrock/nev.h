/* What Blackrock's two kinds of file share. */
#pragma once

#include "formats/dataset.h"

/* Takes the date that a header has at these bytes, as Windows stores one. */
void blackrock_set_start(struct dataset *dataset, const char *bytes);

/* The microvolts per count that a .nev file gives for an electrode, or 0. */
double blackrock_nev_gain(const struct mapped_file *contents, int electrode);
