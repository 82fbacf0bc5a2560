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
        .help = "The seed of all random choices. The same input, settings and seed give the same "
                "result."),

    KEY(input.path, "", .type = KEY_INPUTS,
        .help = "The files or the rig's folder to sort, or `-` for standard input. Each file of "
                "cut spikes is its own group, and the files of a recording are joined. This is "
                "the same as INPUT."),
    KEY(input.format, "auto",
        CHOICE([FORMAT_AUTO] = "auto", [FORMAT_NPY] = "npy", [FORMAT_TEXT] = "text csv",
               [FORMAT_BINARY] = "binary", [FORMAT_RAW] = "raw", [FORMAT_MATLAB] = "matlab mat",
               [FORMAT_AXONA] = "axona", [FORMAT_BLACKROCK] = "blackrock", [FORMAT_INTAN] = "intan",
               [FORMAT_KLUSTERS] = "klusters", [FORMAT_MTSCOMP] = "mtscomp cbin",
               [FORMAT_NEURALYNX] = "neuralynx", [FORMAT_NWB] = "nwb",
               [FORMAT_OPEN_EPHYS] = "open_ephys", [FORMAT_PLEXON] = "plexon",
               [FORMAT_SPIKEGLX] = "spikeglx"),
        .help = "The format of the input. `binary` means cut spikes with no header, and `raw` "
                "means a continuous recording with no header. `auto` recognises the format from "
                "the file."),
    KEY(input.kind, "auto",
        CHOICE([KIND_AUTO] = "auto", [KIND_WAVEFORMS] = "waveforms", [KIND_FEATURES] = "features",
               [KIND_RECORDING] = "recording"),
        .help = "What an array holds. With `auto`, a long and smooth array is a recording, and "
                "rows that share a peak are waveforms. A note says what was chosen."),
    KEY(input.dtype, "auto", DTYPES,
        .help = "The type of the values in a `binary` or `raw` file. They must be little-endian."),
    KEY(input.channels, "auto", WHOLE(1, 4096), OR_AUTO,
        .help = "The number of channels in a waveform or a recording, if the file does not say. "
                "`auto` works it out from the waveforms."),
    KEY(input.samples, "auto", WHOLE(1, 100000), OR_AUTO,
        .help = "The number of samples on each channel of a waveform, if the file does not say."),
    KEY(input.layout, "auto",
        CHOICE([LAYOUT_AUTO] = "auto", [LAYOUT_SIDE_BY_SIDE] = "side_by_side",
               [LAYOUT_INTERLEAVED] = "interleaved"),
        .help = "Whether a row lists one channel after another (`side_by_side`) or one sample "
                "after another (`interleaved`). `auto` works it out from the waveforms, or "
                "assumes `side_by_side` if you give `input.channels` or `input.samples`."),
    KEY(input.variable, "", .type = KEY_NAME,
        .help = "Which variable to read from a MATLAB file, such as `waves` or `unit.waves`, or "
                "which series to read from an NWB file."),
    KEY(input.spike_axis, "auto",
        CHOICE([AXIS_AUTO] = "auto", [AXIS_FIRST] = "first rows", [AXIS_MIDDLE] = "middle",
               [AXIS_LAST] = "last columns"),
        .help = "Which axis of an array counts the spikes. Use `last` if each column is a spike. "
                "`auto` means the first axis, or the longest in a MATLAB file, and stops the run "
                "if the values contradict that."),
    KEY(input.sample_rate, "auto", REAL(1, 1e7), OR_AUTO,
        .help = "The sample rate in Hz, if the file does not say."),
    KEY(input.gain, "auto", REAL(1e-9, 1e9), OR_AUTO,
        .help = "The microvolts in one count, if the file does not say. Amplitudes and templates "
                "are then given in microvolts."),
    KEY(input.sessions, "auto", SWITCH_OR_AUTO,
        .help = "Whether the inputs are sessions of the same electrodes, to be sorted together. "
                "`auto` assumes so if two of a rig's files name the same electrode, if a "
                "recording comes in several folders, or if its clock stops between two files."),
    KEY(input.time_range, "", TABLE,
        .help = "The start and the stop of the period to sort, such as (60, 600), in seconds on "
                "the rig's clock."),
    KEY(input.exclude, "", TABLE,
        .help = "Periods to leave out, each as a start and a stop in seconds on the rig's clock. "
                "Cut spikes in those periods get unit 0."),
    KEY(input.offset, "0", WHOLE(0, 1e15),
        .help = "The number of bytes of header to skip at the start of each `raw` file."),
    KEY(input.groups, "auto", .type = KEY_GROUPS,
        .help = "Which channels of a recording are sorted together. Use 1 for separate wires, 4 "
                "for tetrodes, or lists of channels counted from 0. `auto` takes the groups from "
                "`input.probe` or the file, or else makes one group of all the channels."),
    KEY(input.probe, "", PATH,
        .help = "A probeinterface JSON file with the positions of the contacts. Each shank is a "
                "group, and is divided at any gap of over 100 micrometres."),
    KEY(input.times, "", PATH,
        .help = "A .npy or text file with each spike's time in seconds."),
    KEY(input.clock, "auto",
        CHOICE([SPIKE_CLOCK_AUTO] = "auto", [SPIKE_CLOCK_STEADY] = "steady",
               [SPIKE_CLOCK_RESTARTS] = "restarts"),
        .help = "What it means if spike times step back and rise again. `steady` keeps them as "
                "they are. `restarts` means that the clock restarted, and shifts the later "
                "times. `auto` assumes a restart in a rig's file, and otherwise stops the run if "
                "in doubt."),
    KEY(input.model, "", PATH,
        .help = "A result folder or a model.json to apply, instead of fitting a new model. This "
                "is the same as `-m`."),
    KEY(input.check_model, "true", SWITCH,
        .help = "Whether `sort -m` and `stream` test that the model fits the spikes, and correct "
                "for another gain, sign or order of wires. `sort -m` then also gives new neurons "
                "their own units. With `false`, the model is applied exactly as it is."),

    KEY(output.dir, "", PATH,
        .help = "The result folder. This is the same as `-o`."),
    KEY(output.export, "", .type = KEY_CHOICES, .choices = {EXPORTS},
        .help = "The formats that `sort` also exports, each into a folder of that name within "
                "the result."),
    KEY(output.start_time, "", .type = KEY_NAME,
        .help = "The date and time at which the recording began, such as "
                "`2024-03-01T14:30:00+01:00`. An NWB export needs it if the input does not say."),
    KEY(output.subject, "", .type = KEY_NAME,
        .help = "The subject's name or number, for an NWB export."),
    KEY(output.species, "", .type = KEY_NAME,
        .help = "The subject's species in Latin, such as `Mus musculus`, for an NWB export."),
    KEY(output.sex, "", .type = KEY_NAME,
        .help = "The subject's sex, for an NWB export. Archives expect `F`, `M`, `O` for other, "
                "or `U` for unknown."),
    KEY(output.age, "", .type = KEY_NAME,
        .help = "The subject's age, for an NWB export. Archives expect a duration such as "
                "`P90D`, which is 90 days."),

    KEY(filter.low, "auto", REAL(60, 1e5), OR_AUTO,
        .help = "The lower corner of a recording's filter in Hz, where half the power passes. "
                "With `auto` it follows from `filter.butterworth`, and is by default about 750 Hz."),
    KEY(filter.butterworth, "300", REAL(FILTER_LOWEST_EDGE, 1e5),
        .help = "The frequency in Hz of the Butterworth stage from which the high-pass filter is "
                "built. It is used only if `filter.low` is `auto`."),
    KEY(filter.high, "6000", REAL(100, 1e6),
        .help = "The upper corner of a recording's filter in Hz. It is lowered if it comes near "
                "half the sample rate."),
    KEY(filter.reference, "none",
        CHOICE([REFERENCE_NONE] = "none", [REFERENCE_MEDIAN] = "median"),
        .help = "With `median`, the median of all the sorted channels is subtracted from each. "
                "This suits arrays, but on a single tetrode it would remove the spikes too. A "
                "large dense probe is always referenced in this way."),

    KEY(detect.threshold, "4.5", REAL(2, 1000),
        .help = "How high a spike in a recording must be, in standard deviations of the noise."),
    KEY(detect.polarity, "auto", POLARITIES,
        .help = "The sign of the spikes in a recording. `auto` finds it for each group."),

    KEY(motion.correct, "auto", SWITCH_OR_AUTO,
        .help = "Whether the tissue's motion along a probe is estimated and corrected. This "
                "needs the positions of the contacts. `auto` corrects it only if that helps. "
                "With `false`, a shank of up to 16 contacts is sorted like a tetrode."),

    KEY(align.enabled, "true", SWITCH,
        .help = "Whether waveforms are shifted by fractions of a sample to line up their peaks."),
    KEY(align.polarity, "auto", POLARITIES,
        .help = "The sign of the peaks that are lined up. With `both`, each spike has its own "
                "sign. `auto` finds it from the waveforms."),

    KEY(pca.method, "auto",
        CHOICE([PCA_AUTO] = "auto", [PCA_SVD] = "svd", [PCA_NIPALS] = "nipals",
               [PCA_NONE] = "none"),
        .help = "How the principal components are computed. `none` clusters the rows as they "
                "are. `auto` uses `svd` for waveforms, for over 64 features, or if you give "
                "`pca.components`, and otherwise `none`."),
    KEY(pca.qr, "auto",
        CHOICE([QR_AUTO] = "auto", [QR_CHOLESKY] = "cholesky", [QR_HOUSEHOLDER] = "householder"),
        .help = "Which QR factorisation comes before the SVD. `auto` uses the faster `cholesky` "
                "where that is accurate, and otherwise `householder`."),
    KEY(pca.components, "auto", WHOLE(1, 100000), OR_AUTO,
        .help = "The number of principal components to keep as features. `auto` keeps 11 for a "
                "single wire and 4 more for each further channel, up to 24. It keeps fewer if "
                "there are very few or very many spikes."),
    KEY(pca.whiten, "true", SWITCH,
        .help = "Whether waveforms are whitened by their noise before the principal components "
                "are computed."),

    KEY(cluster.method, "tmix",
        CHOICE([CLUSTER_TMIX] = "tmix", [CLUSTER_GMM] = "gmm",
               [CLUSTER_KMEANS] = "kmeans k-means"),
        .help = "The clustering model: a mixture of t-distributions, a mixture of Gaussians, or "
                "k-means."),
    KEY(cluster.k, "auto", WHOLE(1, 1000000), OR_AUTO,
        .help = "The number of clusters. `auto` finds it from the data. If you give a number, "
                "every spike gets a cluster, although a mixture may leave a cluster empty."),
    KEY(cluster.metric, "auto",
        CHOICE([METRIC_EUCLIDEAN] = "euclidean l2", [METRIC_MANHATTAN] = "manhattan l1 cityblock",
               [METRIC_MINKOWSKI] = "minkowski", [METRIC_COSINE] = "cosine",
               [METRIC_AUTO] = "auto"),
        .help = "The distance that `knn` uses, and k-means with a given `cluster.k`. `auto` "
                "means `euclidean`, unless you give `cluster.order`, or give `knn` a model with "
                "another metric."),
    KEY(cluster.order, "auto", REAL(1, 1e6), OR_AUTO,
        .help = "The order p of the Minkowski distance. An order of 1 is `manhattan`, and 2 is "
                "`euclidean`."),
    KEY(cluster.split_bias, "0", REAL(-1, 1),
        .help = "Makes the search find more units (above 0) or fewer (below 0). Try 0.3 or -0.3. "
                "A value of 1 halves the separation that two units need, and -1 doubles it."),
    KEY(cluster.drift, "true", SWITCH,
        .help = "Whether the units' mean waveforms may change during the session. This needs "
                "`cluster.k = auto`."),
    KEY(cluster.init, "kmeans++",
        CHOICE([INIT_KMEANS_PLUS_PLUS] = "kmeans++ k-means++", [INIT_RANDOM] = "random",
               [INIT_GIVEN] = "given"),
        .help = "How the starting centres are chosen: by greedy k-means++, at random, or from "
                "`cluster.centers`."),
    KEY(cluster.centers, "", TABLE,
        .help = "The starting centres, one in each row, in the input's coordinates. They also "
                "set `cluster.k`, and the units keep their order."),
    KEY(cluster.local_trials, "auto", WHOLE(1, 1000), OR_AUTO,
        .help = "How many candidates k-means++ tries for each centre. `auto` tries 2 + ln k, and "
                "1 gives plain k-means++."),
    KEY(cluster.max_iter, "300", WHOLE(1, 1e9),
        .help = "The largest number of iterations in one fit."),
    KEY(cluster.tolerance, "1e-4", REAL(0, 1e6),
        .help = "A fit ends when an iteration changes less than this. For a mixture, the change "
                "is in the mean log-likelihood. For k-means, it is the centres' total squared "
                "movement divided by the features' mean variance."),
    KEY(cluster.restarts, "auto", WHOLE(1, 1000000), OR_AUTO,
        .help = "How many fits are made from different starts, of which the best is kept. `auto` "
                "makes several on small data, and fewer on large data."),
    KEY(cluster.covariance, "full",
        CHOICE([COVARIANCE_FULL] = "full", [COVARIANCE_DIAGONAL] = "diagonal diag",
               [COVARIANCE_TIED] = "tied", [COVARIANCE_SPHERICAL] = "spherical"),
        .help = "The shape of a mixture's components: any ellipsoid (`full`), one along the axes "
                "(`diagonal`), the same for all (`tied`), or a sphere."),
    KEY(cluster.freedom, "7", REAL(1, 1000),
        .help = "The degrees of freedom of the t-distributions. Fewer give heavier tails."),
    KEY(cluster.variance_floor, "1e-6", REAL(0, 1),
        .help = "The fraction of the features' mean variance that is added to each component's "
                "variances, so that none can collapse."),

    KEY(compute.device, "auto", DEVICES,
        .help = "Where the work is done. `auto` chooses the device that should be faster. `gpu` "
                "is an error if there is no GPU."),
    KEY(compute.m_step, "auto", DEVICES,
        .help = "Where a fit on the GPU updates its clusters. With `cpu`, the assignments are "
                "copied back in every iteration."),
    KEY(compute.gpus, "auto", .type = KEY_GPUS,
        .help = "Which GPUs share the work, counted from 0. `auto` adds cards of the same model "
                "as card 0 if the job is large enough."),
    KEY(compute.gpu_memory, "auto", REAL(0.001, 1e6), OR_AUTO,
        .help = "How many gigabytes of each GPU one group may use. Data that do not fit are sent "
                "in parts. `auto` allows all the memory."),
    KEY(compute.precision, "single",
        CHOICE([PRECISION_SINGLE] = "single float32", [PRECISION_DOUBLE] = "double float64"),
        .help = "The floating-point precision of the features, and of the arithmetic on each "
                "spike."),
    KEY(compute.instructions, "auto",
        CHOICE([ISA_AUTO] = "auto", [ISA_BASELINE] = "baseline", [ISA_AVX2] = "avx2",
               [ISA_AVX512] = "avx512 avx-512"),
        .help = "Which vector instructions the CPU uses. `auto` takes the widest that it has."),
    KEY(compute.threads, "auto", WHOLE(1, 1024), OR_AUTO,
        .help = "The number of CPU threads. `auto` uses all available cores. The result does not "
                "depend on it."),

    KEY(stream.source, "stdin",
        CHOICE([SOURCE_STDIN] = "stdin", [SOURCE_OPEN_EPHYS] = "open_ephys",
               [SOURCE_INTAN] = "intan", [SOURCE_SPIKEGLX] = "spikeglx"),
        .help = "Where the live input comes from: standard input, or a rig's program. Without "
                "`-o`, `simulate` plays the part of that program."),
    KEY(stream.address, "", .type = KEY_NAME,
        .help = "Where that program listens: HOST, PORT or HOST:PORT. By default it is this "
                "machine, at port 5556 for `open_ephys`, 5000 for `intan` and 4142 for `spikeglx`."),
    KEY(stream.probe, "0", WHOLE(0, 255),
        .help = "Which of SpikeGLX's probes is read: 0 for imec0, and so on."),
    KEY(stream.timestamps, "false", SWITCH,
        .help = "Whether each input record begins with its time. That is seconds in text, or an "
                "int64 sample number in binary."),
    KEY(stream.groups, "false", SWITCH,
        .help = "Whether each input record has a group number, from 0 to 1023, before its "
                "values. In binary it is an int32. Each group has its own model."),
    KEY(stream.output, "text", RECORDS,
        .help = "Whether each answer is a line of text or a binary record of 40 bytes."),
    KEY(stream.save_interval, "10", REAL(0.01, 1e6),
        .help = "How often an adapting model is saved, in seconds. A new unit is saved at once."),
    KEY(stream.keep_spikes, "true", SWITCH,
        .help = "With `-o`, whether each spike's values are saved too, in 4 bytes each. `report`, "
                "`export` and `curate` need them."),
    KEY(stream.learn_spikes, "2000", WHOLE(20, 1e7),
        .help = "How many of a group's first spikes a model is learnt from, if none is given. "
                "Those spikes get unit 0."),
    KEY(stream.adapt, "auto", SWITCH_OR_AUTO,
        .help = "Whether the model follows drift and admits new neurons. `auto` is on for a model "
                "that the stream learnt, and off for a given one."),
    KEY(stream.replay, "auto", SWITCH_OR_AUTO,
        .help = "Whether the stream waits for each fit, so that the same input always gives the "
                "same answers. `auto` is on only if standard input is a file."),

    KEY(simulate.kind, "spikes",
        CHOICE([SIMULATE_SPIKES] = "spikes", [SIMULATE_BLOBS] = "blobs",
               [SIMULATE_RECORDING] = "recording"),
        .help = "What to simulate: cut spikes, Gaussian blobs of points, or a continuous "
                "recording."),
    KEY(simulate.spikes, "10000", WHOLE(1, 1e12),
        .help = "The number of cut spikes, or of points in all the blobs."),
    KEY(simulate.duration, "60", REAL(0.001, 1e7),
        .help = "The length of a recording, in seconds."),
    KEY(simulate.units, "auto", WHOLE(1, 10000), OR_AUTO,
        .help = "The number of neurons or blobs. `auto` means one for each of `simulate.means`, "
                "or else 5."),
    KEY(simulate.dtype, "auto",
        CHOICE([DTYPE_UNKNOWN] = "auto", [DTYPE_INT16] = "int16",
               [DTYPE_FLOAT32] = "float32 single", [DTYPE_FLOAT64] = "float64 double"),
        .help = "The type of the values that are written. `auto` means `int16` for spikes and "
                "`float32` for blobs."),
    KEY(simulate.firing_rate, "8", REAL(0.001, 1e6),
        .help = "The mean firing rate in Hz. Each neuron has from half to one and a half times "
                "this rate."),
    KEY(simulate.refractory, "0.002", REAL(0, 1),
        .help = "The shortest time between two spikes of one unit, in seconds."),
    KEY(simulate.channels, "4", WHOLE(1, 1024),
        .help = "The number of channels in each group."),
    KEY(simulate.samples, "32", WHOLE(4, SIMULATE_MOST_SAMPLES),
        .help = "The number of samples on each channel of a cut spike. The trough lies a third "
                "of the way along."),
    KEY(simulate.sample_rate, "25000", REAL(1000, 1e6),
        .help = "The sample rate in Hz."),
    KEY(simulate.amplitude, "300", REAL(0, 1e9),
        .help = "The depth of the largest neuron's trough. The others range down to 0.4 times "
                "this."),
    KEY(simulate.variation, "0.06", REAL(0, 1),
        .help = "How much a neuron's amplitude varies from spike to spike, as the standard "
                "deviation of its logarithm."),
    KEY(simulate.jitter, "0.5", REAL(0, 4),
        .help = "The largest random shift of a cut spike, in samples. Cutting at the nearest "
                "sample gives 0.5."),
    KEY(simulate.noise, "15", REAL(0, 1e9),
        .help = "The standard deviation of the noise on each channel."),
    KEY(simulate.drift, "0", REAL(0, 1),
        .help = "How far each neuron's amplitudes move towards those of another position during "
                "the run. 1 is all the way."),
    KEY(simulate.means, "", TABLE,
        .help = "The means of the blobs, one in each row. By default they are random, between "
                "-10 and 10."),
    KEY(simulate.dimensions, "auto", WHOLE(1, 100000), OR_AUTO,
        .help = "The number of dimensions of the blobs. `auto` takes it from `simulate.means`, "
                "or else uses 2."),
    KEY(simulate.spread, "1", REAL(0, 1e9),
        .help = "The standard deviation of a blob along each axis."),
    KEY(simulate.format, "text", RECORDS,
        .help = "Whether `-o -` plays text or binary records. `stream.timestamps` and "
                "`stream.groups` add their fields."),
    KEY(simulate.pace, "1", REAL(0, 1e6),
        .help = "How many times faster than real time the data are played. 0 means as fast as "
                "they are read."),
    KEY(simulate.groups, "1", WHOLE(1, SIEVE_MOST_GROUPS),
        .help = "The number of groups in a recording or a played stream, each with its own "
                "neurons. Group g uses the seed plus g."),

    KEY(knn.references, "", PATH,
        .help = "The file or result folder in which neighbours are sought. This is the same as "
                "REFERENCES."),
    KEY(knn.queries, "", PATH,
        .help = "The rows whose neighbours are sought. By default they are the references "
                "themselves. This is the same as QUERIES."),
    KEY(knn.labels, "", PATH,
        .help = "A file with a label for each reference. The neighbours' labels vote on each "
                "query's. It replaces a result folder's own labels."),
    KEY(knn.k, "5", WHOLE(1, 1024),
        .help = "The number of neighbours to find for each query."),

    KEY(compare.sorting, "", PATH,
        .help = "The sorting to score: a result folder, a file of labels, or a file of times and "
                "labels. This is the same as SORTING."),
    KEY(compare.truth, "", PATH,
        .help = "The true sorting, in any of the same forms. This is the same as TRUTH. If you "
                "give it to `sort`, the report marks the true centres."),
    KEY(compare.sorting_times, "", PATH,
        .help = "A file with the times of the sorting's spikes. They are seconds, or samples of "
                "`input.sample_rate` if all are whole numbers."),
    KEY(compare.truth_times, "", PATH,
        .help = "A file with the times of the true spikes, in the same form."),
    KEY(compare.by, "auto",
        CHOICE([COMPARE_AUTO] = "auto", [COMPARE_ROWS] = "rows", [COMPARE_TIMES] = "times"),
        .help = "How spikes are matched. `auto` matches them by row if both sides list the same "
                "spikes, and otherwise by time."),
    KEY(compare.window, "0.0004", REAL(0, 0.1),
        .help = "How far apart the times of two matching spikes may be, in seconds."),
    KEY(compare.curated, "false", SWITCH,
        .help = "Whether spikes that have no true unit are left out of the scores. Use it if the "
                "truth is a manual sorting."),

    {0},
};
/* clang-format on */
