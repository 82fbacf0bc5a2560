/* The settings as the stages see them. Each stage is given its own group. The table in table.c
 * gives every field its key, default, range and help. */
#pragma once

#include "settings/filter.h"
#include "types/polarity.h"
#include "types/rows.h"

/* The value of a number that is left to the data: `auto` in a .prm file. */
enum { AUTOMATIC = 0 };

enum toggle { TOGGLE_AUTO, TOGGLE_OFF, TOGGLE_ON };

/* A table of numbers, written out in the settings or named by the path of a file. */
struct table_setting {
    const char *path;
    const double *values;
    int rows, columns;
};

/* Channels in runs of `every`, or in `count` lists that lie end to end. Both 0: one group. */
struct groups_setting {
    int every, count;
    const int *sizes, *channels;
};

struct extra_path {
    const char *path;
    struct extra_path *next;
    struct extra_path *last; /* of the list, kept in its first */
};

enum input_format {
    FORMAT_AUTO,
    FORMAT_NPY,
    FORMAT_TEXT,
    FORMAT_BINARY,
    FORMAT_RAW,
    FORMAT_MATLAB,
    FORMAT_AXONA,
    FORMAT_BLACKROCK,
    FORMAT_INTAN,
    FORMAT_KLUSTERS,
    FORMAT_MTSCOMP,
    FORMAT_NEURALYNX,
    FORMAT_NWB,
    FORMAT_OPEN_EPHYS,
    FORMAT_PLEXON,
    FORMAT_SPIKEGLX
};
enum input_kind { KIND_AUTO, KIND_WAVEFORMS, KIND_FEATURES, KIND_RECORDING };
enum input_layout { LAYOUT_AUTO, LAYOUT_SIDE_BY_SIDE, LAYOUT_INTERLEAVED };
enum spike_axis { AXIS_AUTO, AXIS_FIRST, AXIS_MIDDLE, AXIS_LAST };
enum spike_clock { SPIKE_CLOCK_AUTO, SPIKE_CLOCK_STEADY, SPIKE_CLOCK_RESTARTS };

/* Here and below, a path that was not given is NULL. */
/* Files in one run, and so too the groups of its spikes. */
enum { MOST_INPUTS = 16384 };

struct input_settings {
    const char *path, *times, *model, *probe;
    struct extra_path *extra_paths; /* the files that follow `path` */
    int extra_count;
    enum toggle sessions, check_model;
    enum input_format format;
    enum input_kind kind;
    enum dtype dtype;
    int channels, samples;
    enum input_layout layout;
    const char *variable;
    enum spike_axis spike_axis;
    enum spike_clock clock;
    double sample_rate;
    int64_t offset;
    double gain;
    struct table_setting time_range, exclude;
    struct groups_setting groups;
};

static inline bool settings_give_groups(const struct input_settings *settings)
{
    return settings->probe || settings->groups.every || settings->groups.count;
}

enum export_format {
    EXPORT_PHY,
    EXPORT_KLUSTERS,
    EXPORT_TINT,
    EXPORT_WAVE_CLUS,
    EXPORT_NEURALYNX,
    EXPORT_NWB,
    EXPORT_COUNT
};

/* As output.export spells it. It is also the name of the export's folder. */
const char *export_name(enum export_format format);

struct output_settings {
    const char *dir;
    unsigned export;                                        /* a bit for each export_format */
    const char *start_time, *subject, *species, *sex, *age; /* for NWB */
};

struct detect_settings {
    double threshold;
    enum polarity polarity;
};

struct motion_settings {
    enum toggle correct;
};

struct align_settings {
    enum toggle enabled;
    enum polarity polarity;
};

enum pca_method { PCA_AUTO, PCA_SVD, PCA_NIPALS, PCA_NONE };
enum qr_method { QR_AUTO, QR_CHOLESKY, QR_HOUSEHOLDER };

struct pca_settings {
    enum pca_method method;
    enum qr_method qr;
    int components;
    enum toggle whiten;
};

enum cluster_method { CLUSTER_TMIX, CLUSTER_GMM, CLUSTER_KMEANS };
enum cluster_init { INIT_KMEANS_PLUS_PLUS, INIT_RANDOM, INIT_GIVEN };
enum covariance { COVARIANCE_FULL, COVARIANCE_DIAGONAL, COVARIANCE_TIED, COVARIANCE_SPHERICAL };
enum metric_kind {
    METRIC_EUCLIDEAN,
    METRIC_MANHATTAN,
    METRIC_MINKOWSKI,
    METRIC_COSINE,
    METRIC_AUTO
};

struct cluster_settings {
    enum cluster_method method;
    enum metric_kind metric;
    double order;
    int k;
    enum cluster_init init;
    struct table_setting centers;
    int local_trials;
    int max_iter;
    double tolerance;
    int restarts;
    enum covariance covariance;
    double variance_floor;
    double freedom;
    double split_bias;
    enum toggle drift;
};

enum device_choice { DEVICE_AUTO, DEVICE_CPU, DEVICE_GPU };
enum instruction_set { ISA_AUTO, ISA_BASELINE, ISA_AVX2, ISA_AVX512 };

/* Empty if they are to be found. */
enum { MOST_GPUS = 32 };
struct gpus_setting {
    int count;
    int numbers[MOST_GPUS];
};

struct compute_settings {
    enum device_choice device, m_step;
    enum precision precision;
    enum instruction_set instructions;
    int threads;
    struct gpus_setting gpus;
    double gpu_memory;

    /* These are not keys. They give this job's place among the groups that share the cards. */
    int group_index, group_count;
};

enum record_format { RECORDS_TEXT, RECORDS_BINARY };

enum stream_source { SOURCE_STDIN, SOURCE_OPEN_EPHYS, SOURCE_INTAN, SOURCE_SPIKEGLX };

struct stream_settings {
    enum stream_source source;
    const char *address; /* NULL for the rig program's own port on this machine */
    int probe;
    enum toggle timestamps, groups;
    enum record_format output;
    double save_interval;
    enum toggle keep_spikes;
    int learn_spikes;
    enum toggle adapt, replay;
};

enum simulate_kind { SIMULATE_SPIKES, SIMULATE_BLOBS, SIMULATE_RECORDING };
enum { SIMULATE_MOST_SAMPLES = 1024 };

struct simulate_settings {
    enum simulate_kind kind;
    int64_t spikes;
    int units;
    enum dtype dtype;
    double firing_rate, refractory;

    int channels, samples;
    double sample_rate, amplitude, variation, jitter, noise, drift;
    double duration;

    struct table_setting means;
    int dimensions;
    double spread;

    enum record_format format;
    double pace;
    int groups;
};

enum compare_by { COMPARE_AUTO, COMPARE_ROWS, COMPARE_TIMES };

struct compare_settings {
    const char *sorting, *sorting_times, *truth, *truth_times;
    enum compare_by by;
    double window;
    enum toggle curated;
};

struct knn_settings {
    const char *references, *queries, *labels;
    int k;
};

/* A plain copy is a view: it may be changed freely, and is not freed. */
struct sieve_settings {
    int64_t seed;
    struct input_settings input;
    struct output_settings output;
    struct filter_settings filter;
    struct detect_settings detect;
    struct motion_settings motion;
    struct align_settings align;
    struct pca_settings pca;
    struct cluster_settings cluster;
    struct compute_settings compute;
    struct stream_settings stream;
    struct simulate_settings simulate;
    struct compare_settings compare;
    struct knn_settings knn;
    struct grid *grid;  /* the `sweep` group, or NULL */
    sieve_ranks *ranks; /* that share the work, or NULL */
    struct pool pool;   /* owns the strings and tables */
};

/* Writes every setting that affects a sort, except those of output, as a .prm file that loads back
 * to the same values. The caller checks the stream for errors. */
void settings_write(const struct sieve_settings *settings, FILE *file);

/* The same for the settings of a simulation. */
void settings_write_simulation(const struct sieve_settings *settings, FILE *file);

/* The same for the settings of a stream. */
void settings_write_stream(const struct sieve_settings *settings, FILE *file);

/* The same for the settings of a search for neighbours. */
void settings_write_knn(const struct sieve_settings *settings, FILE *file);
