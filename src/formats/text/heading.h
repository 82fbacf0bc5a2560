/* What the name above a column says of it. */
#pragma once

#include "formats/text/line.h"

/* ROLE_TIME, ROLE_IGNORED for an index or a label, and else ROLE_VALUE. */
enum role heading_role(struct text name);

/* How many of the unit in a name such as "Time (ms)" or "ms" make a second: `sample_rate` for
 * samples, and NaN where it gives none. */
double heading_ticks_per_second(struct text name, double sample_rate);

/* Whether the column says which unit a spike belongs to. */
bool heading_is_unit(struct text name);

/* Whether it says which electrode recorded the spike. */
bool heading_is_channel(struct text name);
