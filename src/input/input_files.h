/* Which files an input consists of, and which group each electrode becomes. */
#pragma once

#include "input/reader.h"

/* Lists the files that the settings name, and for each folder those in it that are to be read. The
 * list ends with NULL. */
bool input_files_list(const struct input_settings *settings, const sieve_observer *observer,
                      struct pool *pool, const char ***paths, sieve_error *error);

/* Gives each dataset a group of its own, and orders them by it. An electrode keeps its own number
 * unless an earlier one has it; the others follow the highest. */
void input_files_number(struct dataset *datasets, int count, const sieve_observer *observer);
