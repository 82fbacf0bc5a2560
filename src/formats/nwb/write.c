/* The layout is that of NWB 2.7. An object of one of the schema's types has three attributes that
 * name the type, its namespace and the object itself. The same units give the same bytes, so HDF5
 * keeps no times of its own, and the UUIDs are derived from the contents. */
#include "formats/nwb/write.h"

#include "base/digest.h"
#include "base/memory.h"
#include "formats/nwb/hdf5_library.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_SECONDS = 3600, UUID_BYTES = 37 };

/* A failure is remembered, and reported once at the end. */
struct output {
    const char *path;
    const struct nwb_units *units;
    hid_t file, text_type, date_type, group_options, dataset_options;
    uint64_t digest;
    int cause; /* errno at the first failure, or 0 */
};

static hid_t checked(struct output *output, hid_t outcome)
{
    if (outcome < 0 && !output->cause)
        output->cause = errno ? errno : EIO;
    return outcome;
}

static hid_t space_of(const struct array *array)
{
    const hsize_t shape[] = {array->shape[0], array->shape[1], array->shape[2]};
    return hdf5.H5Screate_simple(array->rank, shape, NULL);
}

static void put_attribute(struct output *output, hid_t owner, const char *name, hid_t type,
                          struct array array)
{
    const hid_t attribute =
        hdf5.H5Acreate2(owner, name, type, space_of(&array), H5P_DEFAULT, H5P_DEFAULT);
    checked(output, hdf5.H5Awrite(attribute, type, array.values));
}

static void put_text(struct output *output, hid_t owner, const char *name, const char *text)
{
    put_attribute(output, owner, name, output->text_type, (struct array){.values = (void *)&text});
}

static void put_number(struct output *output, hid_t owner, const char *name, double number)
{
    put_attribute(output, owner, name, hdf5_type(DTYPE_FLOAT64), (struct array){.values = &number});
}

/* Version 8 is the UUID whose bits are the maker's own choice. */
static void next_uuid(struct output *output, char uuid[UUID_BYTES])
{
    const uint64_t high = output->digest = digest_number(DIGEST_START, output->digest);
    const uint64_t low = digest_number(high, output->units->digest);
    snprintf(uuid, UUID_BYTES, "%08x-%04x-8%03x-8%03x-%012" PRIx64, (unsigned)(high >> 32),
             (unsigned)(high >> 16 & 0xffff), (unsigned)(high & 0xfff), (unsigned)(low >> 52),
             low & 0xffffffffffff);
}

static hid_t put_type(struct output *output, hid_t object, const char *namespace, const char *type)
{
    char uuid[UUID_BYTES];
    next_uuid(output, uuid);
    put_text(output, object, "namespace", namespace);
    put_text(output, object, "neurodata_type", type);
    put_text(output, object, "object_id", uuid);
    return object;
}

static hid_t add_group(struct output *output, const char *path)
{
    return checked(output, hdf5.H5Gcreate2(output->file, path, H5P_DEFAULT, output->group_options,
                                           H5P_DEFAULT));
}

static hid_t add_dataset(struct output *output, hid_t parent, const char *path, hid_t type,
                         struct array array)
{
    const hid_t dataset = hdf5.H5Dcreate2(parent, path, type, space_of(&array), H5P_DEFAULT,
                                          output->dataset_options, H5P_DEFAULT);
    checked(output, hdf5.H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.values));
    return dataset;
}

static void add_string(struct output *output, const char *path, hid_t type, const char *text)
{
    add_dataset(output, output->file, path, type, (struct array){.values = (void *)&text});
}

static void add_session(struct output *output)
{
    static const char *const groups[] = {"acquisition",       "analysis", "general",
                                         "processing",        "stimulus", "stimulus/presentation",
                                         "stimulus/templates"};
    put_type(output, output->file, "core", "NWBFile");
    put_text(output, output->file, "nwb_version", "2.7.0");
    for (int i = 0; i < LENGTH(groups); i++)
        add_group(output, groups[i]);

    char uuid[UUID_BYTES], created[32];
    next_uuid(output, uuid);
    add_string(output, "identifier", output->text_type, uuid);
    strftime(created, sizeof created, "%FT%T+00:00",
             gmtime_r(&output->units->created, &(struct tm){0}));
    add_dataset(output, output->file, "file_create_date", output->date_type,
                (struct array){(void *)&(const char *){created}, .rank = 1, .shape = {1}});

    hid_t subject = -1;
    for (int field = 0; field < NWB_FIELD_COUNT; field++) {
        const char *text = output->units->session->fields[field];
        const bool date = field <= NWB_REFERENCE_TIME || field == NWB_DATE_OF_BIRTH;
        if (*text && field >= NWB_SUBJECT_ID && subject < 0)
            subject = put_type(output, add_group(output, "general/subject"), "core", "Subject");
        if (*text)
            add_string(output, NWB_FIELD_PATHS[field], date ? output->date_type : output->text_type,
                       text);
    }
}

static hid_t add_column(struct output *output, hid_t table, const char *type,
                        struct nwb_column column)
{
    const hid_t values = column.array.dtype ? hdf5_type(column.array.dtype) : output->text_type;
    const hid_t dataset = add_dataset(output, table, column.name, values, column.array);
    if (column.description)
        put_text(output, dataset, "description", column.description);
    return put_type(output, dataset, "hdmf-common", type);
}

static void add_spike_times(struct output *output, hid_t table)
{
    const struct nwb_units *units = output->units;
    const int64_t spikes = units->count > 0 ? (int64_t)units->ends[units->count - 1] : 0;
    const hid_t times = add_column(output, table, "VectorData",
                                   (struct nwb_column){"spike_times",
                                                       "Each unit's spike times, in seconds.",
                                                       {units->times, DTYPE_FLOAT64, 1, {spikes}}});
    if (units->sample_rate > 0)
        put_number(output, times, "resolution", 1 / units->sample_rate);
    const hid_t index =
        add_column(output, table, "VectorIndex",
                   (struct nwb_column){"spike_times_index",
                                       "Where each unit's spike times end.",
                                       {units->ends, DTYPE_UINT64, 1, {units->count}}});
    hobj_ref_t target = 0;
    checked(output, hdf5.H5Rcreate(&target, table, "spike_times", H5R_OBJECT, -1));
    put_attribute(output, index, "target", *hdf5.H5T_STD_REF_OBJ_g,
                  (struct array){.values = &target});
}

static void add_units(struct output *output, const char **names)
{
    const struct nwb_units *units = output->units;
    const hid_t table = put_type(output, add_group(output, "units"), "core", "Units");
    put_text(output, table, "description", "Units that spikesieve " SIEVE_VERSION " found.");
    add_column(output, table, "ElementIdentifiers",
               (struct nwb_column){"id", NULL, {units->ids, DTYPE_INT64, 1, {units->count}}});
    add_spike_times(output, table);
    int count = 0;
    names[count++] = "spike_times";
    if (units->waveforms.values) {
        const hid_t means =
            add_column(output, table, "VectorData",
                       (struct nwb_column){names[count++] = "waveform_mean",
                                           "Each unit's mean waveform.", units->waveforms});
        put_number(output, means, "sampling_rate", units->sample_rate);
        put_text(output, means, "unit", "volts");
    }
    for (int i = 0; i < units->column_count; i++) {
        add_column(output, table, "VectorData", units->columns[i]);
        names[count++] = units->columns[i].name;
    }
    put_attribute(output, table, "colnames", output->text_type,
                  (struct array){(void *)names, .rank = 1, .shape = {count}});
}

static hid_t string_type(H5T_cset_t characters)
{
    const hid_t type = hdf5.H5Tcopy(*hdf5.H5T_C_S1_g);
    hdf5.H5Tset_size(type, H5T_VARIABLE);
    hdf5.H5Tset_cset(type, characters);
    return type;
}

static hid_t options_without_times(hid_t class)
{
    const hid_t options = hdf5.H5Pcreate(class);
    hdf5.H5Pset_obj_track_times(options, false);
    return options;
}

/* Runs in the child, and answers with the cause of a failure. */
static bool write_file(const void *context, void *answer, sieve_error *error)
{
    struct output output = *(const struct output *)context;
    AUTO(pool) pool = {0};
    const char **names = TAKE(&pool, const char *, output.units->column_count + 2);
    TRY(pool_check(&pool, error));
    output.text_type = string_type(H5T_CSET_UTF8);
    output.date_type = string_type(H5T_CSET_ASCII);
    output.group_options = options_without_times(*hdf5.H5P_CLS_GROUP_CREATE_ID_g);
    output.dataset_options = options_without_times(*hdf5.H5P_CLS_DATASET_CREATE_ID_g);
    const hid_t creation = options_without_times(*hdf5.H5P_CLS_FILE_CREATE_ID_g);
    const hid_t access = hdf5.H5Pcreate(*hdf5.H5P_CLS_FILE_ACCESS_ID_g);
    hdf5.H5Pset_fclose_degree(access, H5F_CLOSE_STRONG); /* closing the file closes all in it */

    output.file = checked(&output, hdf5.H5Fcreate(output.path, H5F_ACC_EXCL, creation, access));
    add_session(&output);
    add_units(&output, names);
    if (!output.cause)
        checked(&output, hdf5.H5Fclose(output.file));
    *(int *)answer = output.cause;
    return true;
}

bool nwb_write(const char *path, const struct nwb_units *units, sieve_error *error)
{
    const struct output output = {.path = path, .units = units, .digest = units->digest};
    int cause = EIO;
    const struct subprocess_job job = {.run = write_file,
                                       .context = &output,
                                       .answer = &cause,
                                       .size = sizeof cause,
                                       .seconds = MOST_SECONDS,
                                       .crash_message = "the HDF5 library crashed while writing"};
    const bool ran = hdf5_run(&job, error);
    errno = cause;
    return ran && cause == 0;
}
