/* The rows that the search works on. */
#pragma once

#include "stages/search/state.h"

/* Gives the search its rows and times, in `pool`: a bounded sample of the input, in time order,
 * without the lone rows. */
bool sample_rows(const struct search_input *input, struct search *search, struct pool *pool,
                 sieve_error *error);

/* Replaces the search's rows, times and heights by an even part of them, in `pool`. A small sample
 * stays as it is. */
bool sample_thin(struct search *search, struct pool *pool, sieve_error *error);

/* Lets the mixture drift, through epochs of about equal numbers of rows. */
bool sample_divide_time(struct search *search, sieve_error *error);
