/* The cases that test_operations runs on every device. Each takes the index of a shape, and
 * returns false, having done nothing, past its last one. */
#pragma once

#include "trial.h"

typedef bool operation_case(struct trial *trial, int index);

operation_case gram_case, householder_case, project_case, align_case, label_sums_case;
operation_case seeding_case, seeding_copies_case, lloyd_case, lloyd_far_case;
operation_case lloyd_steps_case, lloyd_ties_case;
operation_case mixture_case, hard_assignment_case, em_jobs_case;
operation_case classify_case, classify_metric_case, isolation_case;
operation_case neighbours_case;
