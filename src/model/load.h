/* Loads a stored model, for `sort -m`, `stream -m`, `knn` and a result that is read back. */
#pragma once

#include "model/model.h"

/* The name of a channel group's folder within a result, for printf. */
#define GROUP_FOLDER "group-%d"

enum { WHOLE_RESULT = -1 };

/* Returns the model file that `given` refers to: the path itself or, for a folder, the model.json
 * in it or in that group's subfolder. Returns NULL if the pool fails. */
const char *model_locate(const char *given, int group, struct pool *pool);
bool model_exists(const char *given, int group);

/* Fills a zeroed model from that file, ready to apply. Errors name the file and the field. */
bool model_load(const char *given, int group, struct model *model, sieve_error *error);

/* The same, but it refuses a model that can sort nothing. */
bool model_load_for_recording(const char *given, int group, struct model *model,
                              sieve_error *error);

/* The same, but it also refuses a dense probe's, which sorts only whole recordings. */
bool model_load_to_sort(const char *given, int group, struct model *model, sieve_error *error);
