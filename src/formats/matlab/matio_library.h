/* matio, loaded when a MATLAB file is met. It brings HDF5, curl and thirty libraries more, and
 * linking them would more than double the time that the program takes to start. */
#pragma once

#include "base/error.h"

#include <matio.h>

#define MATIO_FUNCTIONS(X)                                                                         \
    X(Mat_LogInitFunc)                                                                             \
    X(Mat_Open)                                                                                    \
    X(Mat_CreateVer)                                                                               \
    X(Mat_VarCreate)                                                                               \
    X(Mat_VarWrite)                                                                                \
    X(Mat_Close)                                                                                   \
    X(Mat_VarReadNextInfo)                                                                         \
    X(Mat_VarRead)                                                                                 \
    X(Mat_VarFree)                                                                                 \
    X(Mat_VarGetNumberOfFields)                                                                    \
    X(Mat_VarGetStructFieldByIndex)                                                                \
    X(Mat_VarGetStructFieldByName)

#define MATIO_POINTER(function) __typeof__(function) *(function);
struct matio {
    MATIO_FUNCTIONS(MATIO_POINTER)
};

/* NULL on failure. Neither matio nor HDF5 prints afterwards. */
const struct matio *matio_load(sieve_error *error);

/* The first fault that matio met on this thread since matio_load, or NULL. It may have returned
 * values all the same. */
const char *matio_complaint(void);
