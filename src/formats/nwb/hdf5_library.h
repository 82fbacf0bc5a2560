/* libhdf5, loaded when an NWB file is met, since linking it would slow every start of the program.
 * It is only ever called in a child process. A damaged file can make it crash or spin, it reacts
 * badly to a full disk, and the end of the child releases whatever it has opened. */
#pragma once

#include "base/subprocess.h"
#include "types/rows.h"

#include <hdf5.h>

/* HDF5's constants would call the library through these, and it is not linked. */
#undef H5CHECK
#undef H5OPEN
#define H5CHECK
#define H5OPEN

/* clang-format off */
#define HDF5_FUNCTIONS(X)                                                                          \
    X(H5open) X(H5Eset_auto2) X(H5Iget_type) X(H5Oopen) X(H5Rcreate)                 \
    X(H5Fcreate) X(H5Fopen) X(H5Fclose) X(H5Fget_name) X(H5Zfilter_avail)                          \
    X(H5Pcreate) X(H5Pset_fclose_degree) X(H5Pset_obj_track_times) X(H5Pget_chunk)                 \
    X(H5Pget_nfilters) X(H5Pget_filter2) X(H5Pget_layout)                                          \
    X(H5Gcreate2) X(H5Gget_info) X(H5Lget_name_by_idx)                                             \
    X(H5Screate_simple) X(H5Sget_simple_extent_dims)                 \
    X(H5Sget_simple_extent_npoints) X(H5Sselect_hyperslab)                                         \
    X(H5Tcopy) X(H5Tequal) X(H5Tset_size) X(H5Tset_cset) X(H5Tget_class)          \
    X(H5Tget_size) X(H5Tget_sign) X(H5Tis_variable_str)                                            \
    X(H5Acreate2) X(H5Awrite) X(H5Aopen) X(H5Aread) X(H5Aget_type) X(H5Aget_space)                 \
    X(H5Dcreate2) X(H5Dwrite) X(H5Dopen2) X(H5Dread) X(H5Dget_type) X(H5Dget_space)                \
    X(H5Dget_offset) X(H5Dget_create_plist) X(H5Dget_storage_size)

#define HDF5_VARIABLES(X)                                                                          \
    X(H5P_CLS_FILE_ACCESS_ID_g) X(H5P_CLS_FILE_CREATE_ID_g) X(H5P_CLS_GROUP_CREATE_ID_g)           \
    X(H5P_CLS_DATASET_CREATE_ID_g) X(H5T_C_S1_g) X(H5T_STD_REF_OBJ_g)                              \
    X(H5T_STD_I8LE_g) X(H5T_STD_I16LE_g) X(H5T_STD_I32LE_g) X(H5T_STD_I64LE_g)                     \
    X(H5T_STD_U8LE_g) X(H5T_STD_U16LE_g) X(H5T_STD_U32LE_g) X(H5T_STD_U64LE_g)                     \
    X(H5T_IEEE_F32LE_g) X(H5T_IEEE_F64LE_g)
/* clang-format on */

#define HDF5_POINTER(symbol) __typeof__(symbol) *(symbol);
extern struct hdf5 {
    HDF5_FUNCTIONS(HDF5_POINTER)
    HDF5_VARIABLES(HDF5_POINTER)
} hdf5;

/* Loads the library, and runs the job in a child process, where it may use `hdf5`. */
bool hdf5_run(const struct subprocess_job *job, sieve_error *error);

/* The little-endian type of such values, or a negative number if there is none. */
hid_t hdf5_type(enum dtype dtype);
