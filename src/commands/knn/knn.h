/* What a search for neighbours reads from files. */
#pragma once

#include "input/labels.h"
#include "math/neighbours.h"
#include "model/model.h"

/* The references or the queries. */
struct knn_side {
    struct input input;
    struct rows features; /* if a model made them */
    struct named_rows rows;
    const double *times; /* or NULL */
};

struct knn_input {
    const char *reference_path, *label_path, *model_path; /* the last two may be NULL */
    bool references_are_features;                         /* as a result's are */

    struct model model;
    struct knn_side references, queries;
    struct labels labels;
    struct pool pool;
};

/* Fills in the paths: a result folder stands for three of its files. */
bool knn_input_find(const struct sieve_settings *settings, struct knn_input *input,
                    sieve_error *error);
/* The request points into the input. */
bool knn_input_read(const struct sieve_settings *settings, const sieve_observer *observer,
                    struct knn_input *input, struct neighbour_request *request, sieve_error *error);
void knn_input_free(struct knn_input *input);
