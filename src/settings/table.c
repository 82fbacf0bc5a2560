/* Every setting. A new one needs a field in settings.h, named as its key, and an entry here; then
 * `build/spikesieve settings --markdown > docs/reference/settings.md` renews the reference page. */
#include "settings/table.h"

#define KEY(field, default_text, ...)                                                              \
    {                                                                                              \
        .name = #field, .offset = offsetof(struct sieve_settings, field),                          \
        .size = sizeof((struct sieve_settings){0}.field), .initial = default_text, __VA_ARGS__     \
    }
#define WHOLE(from, to) .type = KEY_WHOLE, .least = (from), .most = (to)
#define REAL(from, to) .type = KEY_REAL, .least = (from), .most = (to)
#define OR_AUTO .automatic = true
#define PATH .type = KEY_PATH
#define TABLE .type = KEY_TABLE
#define CHOICE(...) .type = KEY_CHOICE, .choices = {__VA_ARGS__}

/* clang-format off */
#define DTYPES                                                                                     \
    CHOICE([DTYPE_UNKNOWN] = "auto", [DTYPE_INT8] = "int8", [DTYPE_UINT8] = "uint8",               \
           [DTYPE_INT16] = "int16", [DTYPE_UINT16] = "uint16", [DTYPE_INT32] = "int32",            \
           [DTYPE_UINT32] = "uint32", [DTYPE_INT64] = "int64", [DTYPE_UINT64] = "uint64",          \
           [DTYPE_FLOAT16] = "float16", [DTYPE_FLOAT32] = "float32 single",                        \
           [DTYPE_FLOAT64] = "float64 double")
#define SWITCH CHOICE([TOGGLE_OFF] = "false off no 0", [TOGGLE_ON] = "true on yes 1")
#define SWITCH_OR_AUTO                                                                             \
    CHOICE([TOGGLE_AUTO] = "auto", [TOGGLE_OFF] = "false off no 0", [TOGGLE_ON] = "true on yes 1")
#define RECORDS CHOICE([RECORDS_TEXT] = "text csv", [RECORDS_BINARY] = "binary")
#define POLARITIES                                                                                 \
    CHOICE([POLARITY_AUTO] = "auto", [POLARITY_NEGATIVE] = "negative neg",                         \
           [POLARITY_POSITIVE] = "positive pos", [POLARITY_BOTH] = "both")
#define DEVICES CHOICE([DEVICE_AUTO] = "auto", [DEVICE_CPU] = "cpu", [DEVICE_GPU] = "gpu")

#define EXPORTS                                                                                    \
    [EXPORT_PHY] = "phy", [EXPORT_KLUSTERS] = "klusters", [EXPORT_TINT] = "tint",                  \
    [EXPORT_WAVE_CLUS] = "wave_clus", [EXPORT_NEURALYNX] = "neuralynx", [EXPORT_NWB] = "nwb"

const char *export_name(enum export_format format)
{
    static const char *const names[] = {EXPORTS};
    return names[format];
}

const struct key KEYS[] = {
    KEY(seed, "1", WHOLE(0, 1e15),
        .help = "Starts every random choice. The same input, settings and seed give the same "
                "result."),

    KEY(input.path, "", .type = KEY_INPUTS,
        .help = "The spikes or the recording to sort, a rig's folder, or `-` for stdin. Several "
                "files of spikes are a group each, and several of a recording are joined. The "
                "same as INPUT."),
    KEY(input.format, "auto",
        CHOICE([FORMAT_AUTO] = "auto", [FORMAT_NPY] = "npy", [FORMAT_TEXT] = "text csv",
               [FORMAT_BINARY] = "binary", [FORMAT_RAW] = "raw", [FORMAT_MATLAB] = "matlab mat",
               [FORMAT_AXONA] = "axona", [FORMAT_BLACKROCK] = "blackrock", [FORMAT_INTAN] = "intan",
               [FORMAT_KLUSTERS] = "klusters", [FORMAT_MTSCOMP] = "mtscomp cbin",
               [FORMAT_NEURALYNX] = "neuralynx", [FORMAT_NWB] = "nwb",
               [FORMAT_OPEN_EPHYS] = "open_ephys", [FORMAT_PLEXON] = "plexon",
               [FORMAT_SPIKEGLX] = "spikeglx"),
        .help = "The format of the input. `binary` is waveforms with no header, and `raw` is a "
                "continuous recording with none. `auto` tells from the file."),
    KEY(input.kind, "auto",
        CHOICE([KIND_AUTO] = "auto", [KIND_WAVEFORMS] = "waveforms", [KIND_FEATURES] = "features",
               [KIND_RECORDING] = "recording"),
        .help = "What an array holds. `auto` means a recording where it is long and runs "
                "smoothly, or waveforms where the rows share a peak, and says what it chose."),
    KEY(input.dtype, "auto", DTYPES,
        .help = "The type of the values in a `binary` or `raw` file, which are little-endian."),
    KEY(input.channels, "auto", WHOLE(1, 4096), OR_AUTO,
        .help = "Channels in a waveform or a recording, where the file does not say. `auto` tells "
                "from the waveforms."),
    KEY(input.samples, "auto", WHOLE(1, 100000), OR_AUTO,
        .help = "Samples on each channel of a waveform, where the file does not say."),
    KEY(input.layout, "auto",
        CHOICE([LAYOUT_AUTO] = "auto", [LAYOUT_SIDE_BY_SIDE] = "side_by_side",
               [LAYOUT_INTERLEAVED] = "interleaved"),
        .help = "Whether a row is channel after channel, or sample after sample. `auto` is "
                "`side_by_side` given `input.channels` or `input.samples`, and otherwise tells "
                "from the waveforms."),
    KEY(input.variable, "", .type = KEY_NAME,
        .help = "The array to read from a MATLAB file, such as `waves` or `unit.waves`, or "
                "the series to read from an NWB file, where several could be meant."),
    KEY(input.spike_axis, "auto",
        CHOICE([AXIS_AUTO] = "auto", [AXIS_FIRST] = "first rows", [AXIS_MIDDLE] = "middle",
               [AXIS_LAST] = "last columns"),
        .help = "The axis of a bare array that counts the spikes: `last` if each column is one. "
                "`auto` is the first or, in a MATLAB file, the longest, and stops the run if the "
                "values disagree."),
    KEY(input.sample_rate, "auto", REAL(1, 1e7), OR_AUTO,
        .help = "Samples a second, where the file does not say."),
    KEY(input.gain, "auto", REAL(1e-9, 1e9), OR_AUTO,
        .help = "The microvolts of one count, where the file does not say. Amplitudes and "
                "templates are then given in microvolts."),
    KEY(input.sessions, "auto", SWITCH_OR_AUTO,
        .help = "Whether the inputs are sessions of the same electrodes, to be sorted as one. "
                "`auto` takes them so if a rig's files name an electrode twice, or if a "
                "recording comes in several folders or its clock stops between two files."),
    KEY(input.time_range, "", TABLE,
        .help = "The start and the stop of the time to sort, as in (60, 600). They are seconds on "
                "the clock of `times.npy`."),
    KEY(input.exclude, "", TABLE,
        .help = "Stretches of time to leave out, each as a start and a stop in the same seconds. "
                "In a file of cut spikes, those that are left out get unit 0."),
    KEY(input.offset, "0", WHOLE(0, 1e15),
        .help = "Bytes to skip at the start of each `raw` file, for a header."),
    KEY(input.groups, "auto", .type = KEY_GROUPS,
        .help = "The channels of a recording that are sorted together, counted from 0. A channel "
                "in no list is left out. `auto` is those of `input.probe` or of the file, or else "
                "one group of all."),
    KEY(input.probe, "", PATH,
        .help = "A probeinterface JSON file. Each shank is a group, divided where its contacts "
                "are over 100 micrometres apart."),
    KEY(input.times, "", PATH,
        .help = "A .npy or text file with each spike's time in seconds."),
    KEY(input.clock, "auto",
        CHOICE([SPIKE_CLOCK_AUTO] = "auto", [SPIKE_CLOCK_STEADY] = "steady",
               [SPIKE_CLOCK_RESTARTS] = "restarts"),
        .help = "What it means when the times of spikes step back and rise again: that they are "
                "right as they are, or that the clock started again and they must run on. `auto` "
                "is `restarts` for a rig's file, and otherwise stops the run if in doubt."),
    KEY(input.model, "", PATH,
        .help = "A model.json, or a result folder, to apply instead of fitting one. The same as "
                "`-m`."),
    KEY(input.check_model, "true", SWITCH,
        .help = "Whether `sort -m` tests that the model fits the spikes, converts it to another "
                "gain, sign or order of wires, and gives new neurons units of their own. With "
                "`false` the model is applied exactly as it is."),

    KEY(output.dir, "", PATH,
        .help = "The result folder. The same as `-o`."),
    KEY(output.export, "", .type = KEY_CHOICES, .choices = {EXPORTS},
        .help = "Other programs' formats that `sort` also writes, each into a folder of that name "
                "within the result."),
    KEY(output.start_time, "", .type = KEY_NAME,
        .help = "NWB export: the date and time at which the recording began, such as "
                "`2024-03-01T14:30:00+01:00`. It is needed if the input does not say."),
    KEY(output.subject, "", .type = KEY_NAME,
        .help = "NWB export: the subject's name or number."),
    KEY(output.species, "", .type = KEY_NAME,
        .help = "NWB export: the subject's species, in Latin, such as `Mus musculus`."),
    KEY(output.sex, "", .type = KEY_NAME,
        .help = "NWB export: the subject's sex. Archives expect `F`, `M`, `O` for other or `U` for "
                "unknown."),
    KEY(output.age, "", .type = KEY_NAME,
        .help = "NWB export: the subject's age. Archives expect a duration such as `P90D`, which "
                "is 90 days."),

    KEY(filter.low, "300", REAL(FILTER_LOWEST_EDGE, 1e5),
        .help = "Recordings: the corner of the high-pass filter, in Hz. Its slope is gentle: with "
                "the default band, the gain is 0.26 there, and a half at 500 Hz."),
    KEY(filter.high, "6000", REAL(100, 1e6),
        .help = "Recordings: the upper edge, in Hz. It is kept below the Nyquist frequency."),
    KEY(filter.reference, "none",
        CHOICE([REFERENCE_NONE] = "none", [REFERENCE_MEDIAN] = "median"),
        .help = "Recordings: `median` takes the median of all the sorted channels off each. It "
                "suits arrays; on one tetrode it would take the spikes off too."),

    KEY(detect.threshold, "4.5", REAL(2, 1000),
        .help = "Recordings: how far a spike must get, in standard deviations of the noise."),
    KEY(detect.polarity, "auto", POLARITIES,
        .help = "Recordings: the sign of the spikes. `auto` tells from each group's trace."),

    KEY(motion.correct, "auto", SWITCH_OR_AUTO,
        .help = "Recordings with contact positions: whether the tissue's motion along the probe is "
                "estimated and corrected. `auto` corrects it only where that helps."),

    KEY(align.enabled, "true", SWITCH,
        .help = "Whether waveforms are shifted, by fractions of a sample, to line up their peaks."),
    KEY(align.polarity, "auto", POLARITIES,
        .help = "The sign of those peaks; with `both`, each spike has its own. `auto` tells from "
                "the waveforms."),

    KEY(pca.method, "auto",
        CHOICE([PCA_AUTO] = "auto", [PCA_SVD] = "svd", [PCA_NIPALS] = "nipals",
               [PCA_NONE] = "none"),
        .help = "How the principal components are found; `none` clusters the rows as they are. "
                "`auto` is `svd` for waveforms or when `pca.components` is given, else `none`."),
    KEY(pca.qr, "auto",
        CHOICE([QR_AUTO] = "auto", [QR_CHOLESKY] = "cholesky", [QR_HOUSEHOLDER] = "householder"),
        .help = "How the centred rows are reduced to a triangle. `auto` is the faster `cholesky` "
                "where that is accurate, else `householder`."),
    KEY(pca.components, "auto", WHOLE(1, 100000), OR_AUTO,
        .help = "Principal components to keep as features. `auto` is up to 24; for waveforms, 11 "
                "and 4 for each further channel, or fewer if there are very few or very many spikes."),
    KEY(pca.whiten, "true", SWITCH,
        .help = "Whether waveforms are whitened by their noise before the components are taken."),

    KEY(cluster.method, "tmix",
        CHOICE([CLUSTER_TMIX] = "tmix", [CLUSTER_GMM] = "gmm",
               [CLUSTER_KMEANS] = "kmeans k-means"),
        .help = "A mixture of t-distributions, a mixture of Gaussians, or k-means."),
    KEY(cluster.k, "auto", WHOLE(1, 1000000), OR_AUTO,
        .help = "The number of clusters. Given a number, there are that many and every row "
                "gets one, but that a mixture may leave one empty. `auto` finds the units from the data."),
    KEY(cluster.metric, "auto",
        CHOICE([METRIC_EUCLIDEAN] = "euclidean l2", [METRIC_MANHATTAN] = "manhattan l1 cityblock",
               [METRIC_MINKOWSKI] = "minkowski", [METRIC_COSINE] = "cosine",
               [METRIC_AUTO] = "auto"),
        .help = "The distance for k-means with a given `cluster.k`, and for `knn`. `auto` is "
                "`minkowski` if `cluster.order` is given; for `knn`, that of any model; else "
                "`euclidean`."),
    KEY(cluster.order, "auto", REAL(1, 1e6), OR_AUTO,
        .help = "The order p of the Minkowski distance: the sum of the differences' p-th powers, "
                "to the power 1 / p. 1 is `manhattan` and 2 is `euclidean`."),
    KEY(cluster.split_bias, "0", REAL(-1, 1),
        .help = "With `cluster.k = auto`, leans towards more units (above 0) or fewer (below). "
                "1 halves the separation that two units need, and -1 doubles it."),
    KEY(cluster.drift, "true", SWITCH,
        .help = "With `cluster.k = auto`, whether a mixture's means may move through the "
                "recording."),
    KEY(cluster.init, "kmeans++",
        CHOICE([INIT_KMEANS_PLUS_PLUS] = "kmeans++ k-means++", [INIT_RANDOM] = "random",
               [INIT_GIVEN] = "given"),
        .help = "The first centres: rows picked by greedy k-means++, rows picked at random, or "
                "`cluster.centers`."),
    KEY(cluster.centers, "", TABLE,
        .help = "The first centres, one a row, in the input's coordinates. They take the place of "
                "k-means++ and set `cluster.k`, and the units keep their order."),
    KEY(cluster.local_trials, "auto", WHOLE(1, 1000), OR_AUTO,
        .help = "Candidates that k-means++ tries for each centre. `auto` is 2 + ln k; 1 is plain "
                "k-means++."),
    KEY(cluster.max_iter, "300", WHOLE(1, 1e9),
        .help = "The most iterations in one run."),
    KEY(cluster.tolerance, "1e-4", REAL(0, 1e6),
        .help = "A run ends when an iteration changes less than this: for k-means, the total "
                "squared movement of the centres over the mean column variance; for mixtures, the "
                "mean log-likelihood. 0 runs until nothing changes or `cluster.max_iter`."),
    KEY(cluster.restarts, "auto", WHOLE(1, 1000000), OR_AUTO,
        .help = "Runs from different starts, of which the best is kept. `auto` is several on "
                "small data and fewer on large."),
    KEY(cluster.covariance, "full",
        CHOICE([COVARIANCE_FULL] = "full", [COVARIANCE_DIAGONAL] = "diagonal diag",
               [COVARIANCE_TIED] = "tied", [COVARIANCE_SPHERICAL] = "spherical"),
        .help = "The shape of a mixture's components: any ellipsoid, one along the axes, one "
                "shared by all, or a sphere."),
    KEY(cluster.freedom, "7", REAL(1, 1000),
        .help = "The t-distributions' degrees of freedom. Fewer give heavier tails."),
    KEY(cluster.variance_floor, "1e-6", REAL(0, 1),
        .help = "The share of the mean column variance that a mixture adds to each variance, so "
                "that no component collapses, whatever the data's scale."),

    KEY(compute.device, "auto", DEVICES,
        .help = "Where the work is done. `auto` chooses by the job's size; `gpu` is an error "
                "without one."),
    KEY(compute.m_step, "auto", DEVICES,
        .help = "Where a run on the GPU sums its clusters. With `cpu`, labels or responsibilities "
                "return to the host in every iteration."),
    KEY(compute.gpus, "auto", .type = KEY_GPUS,
        .help = "The cards that share a run on the GPU, counted from 0. `auto` is as many as "
                "the job repays, of those that are the same model as card 0."),
    KEY(compute.gpu_memory, "auto", REAL(0.001, 1e6), OR_AUTO,
        .help = "The gigabytes of each card that one channel group may use. Rows that do not fit "
                "pass through the card in turn. `auto` is all of it."),
    KEY(compute.precision, "single",
        CHOICE([PRECISION_SINGLE] = "single float32", [PRECISION_DOUBLE] = "double float64"),
        .help = "The precision of the features and of the arithmetic on each row."),
    KEY(compute.instructions, "auto",
        CHOICE([ISA_AUTO] = "auto", [ISA_BASELINE] = "baseline", [ISA_AVX2] = "avx2",
               [ISA_AVX512] = "avx512 avx-512"),
        .help = "The CPU's vector instructions. `auto` is the widest that it has."),
    KEY(compute.threads, "auto", WHOLE(1, 1024), OR_AUTO,
        .help = "CPU threads. `auto` is all available cores. The result does not depend on it."),

    KEY(stream.source, "stdin",
        CHOICE([SOURCE_STDIN] = "stdin", [SOURCE_OPEN_EPHYS] = "open_ephys",
               [SOURCE_INTAN] = "intan", [SOURCE_SPIKEGLX] = "spikeglx"),
        .help = "Where the input comes from: stdin, or a rig's program. `simulate` stands in for "
                "that program if it is given no `-o`."),
    KEY(stream.address, "", .type = KEY_NAME,
        .help = "Where that program listens: HOST, PORT or HOST:PORT. By default it is this "
                "machine, at port 5556 for `open_ephys`, 5000 for `intan` and 4142 for `spikeglx`."),
    KEY(stream.probe, "0", WHOLE(0, 255),
        .help = "Which of SpikeGLX's probes is read: 0 for imec0, and so on."),
    KEY(stream.timestamps, "false", SWITCH,
        .help = "Whether each record begins with its time: seconds in text, an int64 count of "
                "samples in binary."),
    KEY(stream.groups, "false", SWITCH,
        .help = "Whether each record has a channel group's number, from 0 to 1023, before its "
                "values: an int32 in binary. Each group has its own model."),
    KEY(stream.output, "text", RECORDS,
        .help = "Whether an answer is a line or a record of 40 bytes."),
    KEY(stream.save_interval, "10", REAL(0.01, 1e6),
        .help = "Seconds between saves of a model that adapts. A new unit is saved at once."),
    KEY(stream.keep_spikes, "true", SWITCH,
        .help = "With `-o`, whether each spike's values are saved too, in 4 bytes each. `report`, "
                "`export` and `curate` need them."),
    KEY(stream.learn_spikes, "2000", WHOLE(20, 1e7),
        .help = "With no model, how many of a group's first spikes it is learnt from. They are "
                "answered with unit 0."),
    KEY(stream.adapt, "auto", SWITCH_OR_AUTO,
        .help = "Whether the model follows drift and admits new neurons. `auto` is on for a model "
                "that the stream learnt, and off for a given one."),
    KEY(stream.replay, "auto", SWITCH_OR_AUTO,
        .help = "Whether the stream waits for each fit, so that the same input gives the same "
                "answers. `auto` is on only when stdin is a file."),

    KEY(simulate.kind, "spikes",
        CHOICE([SIMULATE_SPIKES] = "spikes", [SIMULATE_BLOBS] = "blobs",
               [SIMULATE_RECORDING] = "recording"),
        .help = "Spike waveforms in correlated noise, round Gaussian blobs of points, or a "
                "continuous recording, which takes the keys of spikes too."),
    KEY(simulate.spikes, "10000", WHOLE(1, 1e12),
        .help = "Rows to make, of spikes or blobs."),
    KEY(simulate.duration, "60", REAL(0.001, 1e7),
        .help = "A recording's length, in seconds."),
    KEY(simulate.units, "auto", WHOLE(1, 10000), OR_AUTO,
        .help = "Neurons or blobs. `auto` is one for each of `simulate.means`, or else 5."),
    KEY(simulate.dtype, "auto",
        CHOICE([DTYPE_UNKNOWN] = "auto", [DTYPE_INT16] = "int16",
               [DTYPE_FLOAT32] = "float32 single", [DTYPE_FLOAT64] = "float64 double"),
        .help = "The type of the values written. `auto` is `int16` for spikes and `float32` for "
                "blobs."),
    KEY(simulate.firing_rate, "8", REAL(0.001, 1e6),
        .help = "A unit's mean spikes a second. Blobs all have this rate; neurons have from half "
                "to one and a half times it."),
    KEY(simulate.refractory, "0.002", REAL(0, 1),
        .help = "The shortest time between two spikes of one unit, in seconds."),
    KEY(simulate.channels, "4", WHOLE(1, 1024),
        .help = "Spikes: channels in a waveform."),
    KEY(simulate.samples, "32", WHOLE(4, SIMULATE_MOST_SAMPLES),
        .help = "Spikes: samples on each channel. The trough lies a third of the way along."),
    KEY(simulate.sample_rate, "25000", REAL(1000, 1e6),
        .help = "Spikes: samples a second."),
    KEY(simulate.amplitude, "300", REAL(0, 1e9),
        .help = "Spikes: the depth of the largest unit's trough. The other units are spread down "
                "to 0.4 times this."),
    KEY(simulate.variation, "0.06", REAL(0, 1),
        .help = "Spikes: the standard deviation of the logarithm of a unit's amplitude, from "
                "spike to spike."),
    KEY(simulate.jitter, "0.5", REAL(0, 4),
        .help = "Spikes: each is shifted by up to this many samples, either way. 0.5 is what "
                "cutting at the nearest sample leaves."),
    KEY(simulate.noise, "15", REAL(0, 1e9),
        .help = "Spikes: the standard deviation of the noise."),
    KEY(simulate.drift, "0", REAL(0, 1),
        .help = "Spikes: how far each unit's amplitudes move, over the whole run, towards those "
                "at another place. 1 is all the way."),
    KEY(simulate.means, "", TABLE,
        .help = "Blobs: their means, one a row. Without it they are drawn from a cube that runs "
                "from -10 to 10."),
    KEY(simulate.dimensions, "auto", WHOLE(1, 100000), OR_AUTO,
        .help = "Blobs: columns. `auto` is as many as `simulate.means` has, or else 2."),
    KEY(simulate.spread, "1", REAL(0, 1e9),
        .help = "Blobs: the standard deviation along each axis."),
    KEY(simulate.format, "text", RECORDS,
        .help = "With `-o -`: lines or binary records, which begin as `stream.timestamps` and "
                "`stream.groups` say."),
    KEY(simulate.pace, "1", REAL(0, 1e6),
        .help = "With `-o -`: how many times faster than real time the spikes are played. 0 is "
                "as fast as they are read."),
    KEY(simulate.groups, "1", WHOLE(1, SIEVE_MOST_GROUPS),
        .help = "For a recording, or with `-o -`: channel groups, each with its own units. Group g "
                "is the simulation whose seed is g more."),

    KEY(knn.references, "", PATH,
        .help = "The rows among which neighbours are found: a file, or a result folder. The same "
                "as REFERENCES."),
    KEY(knn.queries, "", PATH,
        .help = "The rows whose neighbours are found. Without it, each reference's are found "
                "among the others. The same as QUERIES."),
    KEY(knn.labels, "", PATH,
        .help = "A file with a label for each reference, by whose vote the queries are labelled. "
                "It takes the place of a result folder's own."),
    KEY(knn.k, "5", WHOLE(1, 1024),
        .help = "Neighbours for each query."),

    KEY(compare.sorting, "", PATH,
        .help = "The sorting to score: a folder, or a file of labels or of times and labels. The "
                "same as SORTING."),
    KEY(compare.truth, "", PATH,
        .help = "What it is scored against, in any of the same forms. The same as TRUTH. A sort's report shows its centres."),
    KEY(compare.sorting_times, "", PATH,
        .help = "A file with the time of each of the sorting's spikes, in seconds or, if all are "
                "whole, in samples of `input.sample_rate`."),
    KEY(compare.truth_times, "", PATH,
        .help = "The same for the truth's spikes."),
    KEY(compare.by, "auto",
        CHOICE([COMPARE_AUTO] = "auto", [COMPARE_ROWS] = "rows", [COMPARE_TIMES] = "times"),
        .help = "How spikes are matched. `auto` is `rows` where both sides have as many and no "
                "times disagree, else `times`."),
    KEY(compare.window, "0.0004", REAL(0, 0.1),
        .help = "The most that the times of two matching spikes differ by, in seconds."),
    KEY(compare.curated, "false", SWITCH,
        .help = "Whether the spikes that the truth gives no unit are left out of the scores, as "
                "suits a manual sorting."),

    {0},
};
/* clang-format on */
