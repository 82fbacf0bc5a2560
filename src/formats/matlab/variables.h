/* The numeric arrays in a MATLAB file, through matio. Damage can make it, or HDF5 under it, crash
 * or spin, so only child processes open the file. */
#pragma once

#include "formats/format.h"
#include "formats/matlab/matio_library.h"

struct variable {
    char name[3 * 64]; /* a struct's field is named as in MATLAB, par.sr */
    enum dtype dtype;
    int rank; /* without the axes of length 1, which `shape` has last; 0 if empty */
    int64_t shape[3];
    double count; /* of values */
    const struct variable *next;
};

struct matlab_file {
    const struct matio *matio;
    const char *path;
    size_t size;
    const struct variable *variables; /* real ones, of up to three axes */
    struct pool pool;
};

bool matlab_file_open(const struct dataset *dataset, struct matlab_file *file, sieve_error *error);
void matlab_file_free(struct matlab_file *file);

/* In any letter case if none has exactly that name. NULL if there is none. */
const struct variable *matlab_find(const struct matlab_file *file, const char *name);

/* Copies the values, first axis fastest, into `pool`. */
bool matlab_read(const struct matlab_file *file, const struct variable *variable, struct pool *pool,
                 void **values, sieve_error *error);

/* The same, as doubles. */
bool matlab_read_doubles(const struct matlab_file *file, const struct variable *variable,
                         struct pool *pool, double **values, sieve_error *error);
