/* Knots are the evenly spaced shifts of the tissue at which a bank stores each template. */
#pragma once

#include "types/probe_model.h"

/* A bank with no templates, whose knots cover a motion and the tissue at rest. With NULL for the
 * motion it has one knot. */
struct template_bank knots_lay(const struct motion *motion);

/* The model's templates on knots that cover a motion. Beyond the model's own knots they are
 * interpolated between the contacts, which is exact where the shift repeats their layout. */
bool knots_cover(const struct probe_model *model, const struct motion *motion,
                 struct template_bank *bank, struct pool *pool, sieve_error *error);
