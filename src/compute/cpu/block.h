/* The CPU kernels that work on one block of rows, offline and live. They run on the calling thread
 * and allocate nothing, and a row's result is the same bytes whatever rows share its block. */
#pragma once

#include "compute/backend.h"
#include "settings/settings.h"

enum { BLOCK_ROWS = 256 };

/* The `project` operation for one block. Each thread needs its own projector. */
struct projector;

/* The basis is dimensions x columns, or NULL. The alignment and the centre must outlive the
 * projector, and the settings must be ones that device_open accepts. NULL if the pool fails. */
struct projector *projector_create(struct pool *pool, const struct compute_settings *settings,
                                   const struct alignment *alignment, const double *centre,
                                   const double *basis, int dimensions, int columns);

/* Aligns, centres and projects the rows from `first` on, as many as `scores` has: up to BLOCK_ROWS.
 */
void projector_run(struct projector *projector, const struct source *rows, int64_t first,
                   const struct matrix *scores);

/* outputs[i] = the sum over j of taps[j] trace[i + j], for floats. It may read and write up to
 * CORRELATOR_SLACK values past the ends of the trace and the outputs. */
typedef void correlator(const void *taps, int length, const void *trace, void *outputs, int count);
enum { CORRELATOR_SLACK = 32 };

correlator *correlator_choose(const struct compute_settings *settings);

/* The two sides of the gradient of the sum of |x - point|^order, for an order above 1: the sum of
 * (gap / the side's largest gap)^(order - 1), and the same sum with each term over its gap. */
struct minkowski_gradient {
    double below, above, below_slope, above_slope;
};

/* The point lies strictly between the least and the most of the values. */
typedef struct minkowski_gradient gradient_kernel(const void *doubles, int64_t count, double order,
                                                  double point, double least, double most);
gradient_kernel *gradient_kernel_choose(const struct compute_settings *settings);
