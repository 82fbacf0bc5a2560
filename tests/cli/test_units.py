"""cluster.k = auto: finding the units."""

import numpy as np
import pytest
from helpers import read_table
from neurons import accuracies, neuron, together
from sklearn.datasets import make_blobs

FEATURES = {"input.kind": "features"}


@pytest.fixture(scope="module")
def sort_timed(sort, fresh_path):
    def sort_with_times(waveforms, times, settings=None):
        path = fresh_path(".npy")
        np.save(path, times)
        return sort(waveforms, {"input.times": path, **(settings or {})})

    return sort_with_times


@pytest.fixture(scope="module")
def tetrode():
    counts = [3000, 300, 1500, 800, 2000]
    return together(*(neuron(i, n, size=8 + 3 * i, seconds=200) for i, n in enumerate(counts)))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cluster.method": "gmm"},
        {"cluster.method": "kmeans"},
        {"cluster.covariance": "tied"},
        {"cluster.covariance": "diagonal"},
        {"compute.precision": "double"},
        {"pca.method": "nipals"},
        {"pca.whiten": "false"},
    ],
    ids=str,
)
def test_finds_the_units_of_a_tetrode(sort_timed, tetrode, settings):
    waveforms, times, truth = tetrode
    result = sort_timed(waveforms, times, settings)
    assert result.summary["units"] == 5
    assert accuracies(truth, result.labels).min() > 0.95


@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("count", [30, 200, 20000])
@pytest.mark.parametrize(
    "kind", [{}, {"size": 6}, {"size": 40}, {"tails": 5}, {"drift": 0.4}], ids=str
)
def test_one_neuron_is_one_unit(sort, sort_timed, channels, count, kind):
    waveforms, times = neuron(count, count, channels, **kind)
    for result in (sort(waveforms), sort_timed(waveforms, times)):
        assert result.summary["units"] == 1
        assert np.mean(result.labels == 1) > 0.95


def test_a_hundred_spikes_among_a_million_are_a_unit_and_the_million_only_one(sort_timed):
    waveforms, times = neuron(1, 1_000_000, channels=2, tails=8, drift=0.2)
    rare = np.random.default_rng(0).choice(len(times), 100, replace=False)
    waveforms[rare] = neuron(2, 100, channels=2, size=25)[0]
    truth = 1 + np.isin(np.arange(len(times)), rare)
    result = sort_timed(waveforms.astype(np.int16), times)
    assert result.summary["units"] == 2
    assert accuracies(truth, result.labels).min() > 0.9


def test_a_heavy_tail_does_not_crowd_out_a_rare_unit(sort):
    random = np.random.default_rng(1)
    rows = random.standard_normal((1_000_000, 10), np.float32)
    rows /= np.sqrt(random.chisquare(5, (len(rows), 1)) / 5).astype(np.float32)
    rows[::10000] = 1.1 * random.standard_normal((100, 10)) + 12 * np.eye(10)[0]
    truth = 1 + (np.arange(len(rows)) % 10000 == 0)
    assert accuracies(truth, sort(rows).labels).min() > 0.85


def test_collisions_are_no_unit(sort):
    neurons = [neuron(i, 20000, channels=2, size=14 + 4 * i) for i in range(3)]
    waveforms, _, _ = together(*neurons)
    random = np.random.default_rng(0)
    for spikes, _ in neurons:
        for lag in range(-3, 4):
            hit = random.choice(len(waveforms), 60)
            waveforms[hit] += np.roll(spikes.mean(axis=0), lag, axis=1)
    assert sort(waveforms).summary["units"] == 3


@pytest.mark.parametrize(("columns", "k"), [(1, 3), (2, 6), (8, 150), (300, 5)])
def test_finds_any_number_of_blobs(sort, columns, k):
    centres = np.random.default_rng(k).normal(0, 20, (k, columns))
    data, truth = make_blobs(200 * k, columns, centers=centres, random_state=0)
    result = sort(data, FEATURES)
    assert result.summary["units"] == k
    assert accuracies(truth + 1, result.labels).mean() > 0.97


def test_heavy_tails_of_bare_features_are_not_units(sort):
    data = np.random.default_rng(0).standard_t(3, (100_000, 8))
    assert sort(data, FEATURES).summary["units"] == 1


def test_drift_is_followed_where_one_neuron_takes_anothers_place(sort_timed):
    """One ends where the other began, so only time tells them apart."""
    random = np.random.default_rng(0)
    times, truth = np.sort(random.uniform(0, 1, 8000)), random.integers(1, 3, 8000)
    data = np.outer(8 * (1.5 * times + truth), [1, 0.5]) + random.normal(size=(8000, 2))
    order = random.permutation(8000)
    followed = sort_timed(data[order], 1000 * times[order], FEATURES)
    frozen = sort_timed(data, 1000 * times, FEATURES | {"cluster.drift": "false"})
    assert accuracies(truth[order], followed.labels).min() > 0.99
    assert accuracies(truth, frozen.labels).max() < 0.8


@pytest.mark.parametrize("seed", range(6))
def test_neurons_that_drift_around_each_other_stay_apart(sort_timed, seed):
    """They are always 5 deviations apart, but in another direction at each time."""
    random = np.random.default_rng(seed)
    times = np.sort(random.uniform(0, 1, 2400))
    truth = random.choice([1, 2, 3], 2400, p=[0.2, 0.6, 0.2])
    angles = 2 * np.pi * (truth / 3 + 0.5 * times)
    data = random.normal(size=(2400, 6))
    data[:, :3] += np.c_[2.9 * np.cos(angles), 2.9 * np.sin(angles), 6 * times]
    others = random.normal(size=(8000, 6)) + 20 * np.eye(6)[random.integers(4, 6, 8000)]
    times = np.r_[times, random.uniform(0, 1, 8000)]
    labels = sort_timed(np.r_[data, others], 1000 * times, FEATURES).labels
    assert accuracies(truth, labels[:2400]).min() > 0.9


def test_refractory_periods_decide_a_close_case(sort_timed):
    """The same two peaks are one neuron if they share a refractory period, and else two."""
    random = np.random.default_rng(0)
    data = random.normal(size=(10000, 3))
    data[5000:, 0] += 2.6
    one = random.permutation(neuron(0, 10000, 1, seconds=200)[1])
    two = np.r_[neuron(1, 5000, 1, seconds=200)[1], neuron(2, 5000, 1, seconds=200)[1]]
    settings = FEATURES | {"input.clock": "steady"}
    assert [sort_timed(data, t, settings).summary["units"] for t in (one, two)] == [1, 2]


def test_a_neuron_with_opposite_peaks_on_two_wires_is_one_unit(sort_timed):
    """Noise decides which of its peaks is larger, and they are a sample apart."""
    waveforms, times = neuron(1, 2000, channels=1, jitter=0)
    spike = waveforms.mean(axis=0)
    noise = np.random.default_rng(0).normal(0, 20, (2000, 2, 32))
    result = sort_timed(np.r_[spike, -np.roll(spike, 1)] + noise, times)
    assert result.summary["units"] == 1


@pytest.mark.parametrize("factor", [8, 50])
def test_a_very_noisy_wire_does_not_hide_the_others(sort_timed, sort, tetrode, factor):
    waveforms, times, truth = tetrode
    walk = np.random.default_rng(0).normal(size=(len(truth), waveforms.shape[2] + 3))
    noise = sum(walk[:, lag : lag + waveforms.shape[2]] for lag in range(4)) / 2
    noisy = waveforms.astype(np.float32)
    noisy[:, 1] += factor * waveforms[:, :, 0].std() * noise
    result = sort_timed(noisy, times)
    assert accuracies(truth, result.labels).min() > 0.9
    weights = result.model["alignment"]["weights"]
    assert weights == [1, pytest.approx(2 / factor, rel=0.4), 1, 1]
    assert np.mean(sort(noisy, None, "-m", result.path).labels == result.labels) > 0.99


def with_gain(waveforms, gains):
    """Scales the spikes and leaves their noise as it is."""
    return waveforms + (gains[:, None, None] - 1).astype(np.float32) * waveforms.mean(axis=0)


@pytest.mark.parametrize("channels", [1, 4])
def test_the_small_spikes_of_bursts_stay_with_their_neuron(sort_timed, channels):
    """The same waveforms are two neurons if the small ones do not follow the large ones."""
    random = np.random.default_rng(0)
    gains = np.repeat([1, 0.65], [2000, 600])
    waveforms = with_gain(neuron(3, 2600, channels, size=40)[0], gains)
    first = np.cumsum(0.02 + random.exponential(0.1, 2000))
    in_bursts = random.choice(first, 600, replace=False) + random.uniform(0.003, 0.008, 600)
    apart = np.cumsum(0.02 + random.exponential(0.38, 600))
    results = [sort_timed(waveforms, np.r_[first, later]) for later in (in_bursts, apart)]
    assert [result.summary["units"] for result in results] == [1, 2]


@pytest.mark.parametrize(
    "levels", [(1, 0.75), (1, 1, 1, 1, 1.3), (1, 0.7, 1), (1, 0.75, 0.55)], ids=str
)
def test_a_neuron_whose_height_steps_is_one_unit(sort_timed, levels):
    waveforms, times = neuron(4, 1800, size=50, seconds=200)
    stepping = with_gain(waveforms, np.repeat(levels, 1800 // len(levels))), times
    waveforms, times, truth = together(stepping, neuron(5, 1000, size=30, seconds=200))
    result = sort_timed(waveforms, times)
    assert result.summary["units"] == 2
    assert accuracies(truth, result.labels).min() > 0.99


@pytest.mark.parametrize("seed", [0, 1])
def test_a_bursting_neuron_whose_height_steps_is_one_unit(sort_timed, seed):
    random = np.random.default_rng(seed)
    intervals = 0.003 + random.exponential(np.where(random.random(1200) < 0.3, 0.004, 0.15))
    gains = (1 - 0.3 * np.exp(-intervals / 0.012)) * np.repeat([1, 0.7], [960, 240])
    stepping = with_gain(neuron(4, 1200, size=60)[0], gains), np.cumsum(intervals)
    waveforms, times, truth = together(stepping, neuron(5, 800, size=30, seconds=130))
    assert accuracies(truth, sort_timed(waveforms, times).labels).min() > 0.98


@pytest.mark.parametrize("channels", [1, 4])
def test_chewing_among_cut_spikes_loses_no_neuron(sort_timed, channels):
    random = np.random.default_rng(0)
    starts = np.repeat(30 + np.arange(60) / 4, 60)
    chews = 300 * random.standard_normal((len(starts), 1, 32), np.float32)
    chewing = neuron(0, len(starts), channels, size=0)[0] + chews
    neurons = [neuron(i, 600, channels, size=9 * i, seconds=100) for i in (1, 2)]
    waveforms, times, truth = together(*neurons, (chewing, starts + np.arange(3600) % 60 / 600))
    quiet = (times < 30) | (times > 45)
    assert accuracies(truth[quiet], sort_timed(waveforms, times).labels[quiet]).min() > 0.95


def test_a_neuron_that_starts_when_another_stops_is_a_unit_of_its_own(sort_timed):
    early, (late, times) = neuron(1, 900, size=20, seconds=99), neuron(2, 900, size=20, seconds=99)
    waveforms, times, truth = together(early, (late, times + early[1][-1]))
    assert accuracies(truth, sort_timed(waveforms, times).labels).min() > 0.99


def background(seed, count, threshold=5):
    """The spikes of many distant neurons that reach a threshold, in deviations of the noise."""
    random = np.random.default_rng(seed)
    sizes = random.uniform(3, 5, 60)
    made = [neuron(100 + i, count // 30, size=size, seconds=300) for i, size in enumerate(sizes)]
    waveforms, times, _ = together(*made)
    crossed = waveforms[:, :, 9:12].min(axis=(1, 2)) < -20 * threshold
    return waveforms[crossed], times[crossed]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_small_neurons_stand_out_of_the_thresholds_background(sort_timed, seed):
    small = [neuron(i, count, size=9, seconds=300) for i, count in enumerate([50, 120, 400])]
    waveforms, times, truth = together(*small, background(0, 12000))
    result = sort_timed(waveforms, times, {"seed": seed})
    assert accuracies(truth, result.labels)[:3].min() > 0.8


def test_the_good_units_of_a_real_tetrode_come_back_with_other_seeds(sort, shared):
    first, *others = (sort(shared / "data/neuralynx/Sample1.ntt", {"seed": s}) for s in (1, 2, 3))
    units = read_table(first.path / "units.csv")
    good = [unit["verdict"] == "good" for unit in units]
    assert any(good)
    for other in others:
        assert accuracies(first.labels, other.labels)[good].min() > 0.97


def test_the_bias_leans_towards_splitting_or_joining(sort):
    data = make_blobs(9000, 2, centers=[(0, 0), (2.2, 0), (0, 4.2)], random_state=0)[0]
    biases = (-1, 0, 0.4)
    units = [sort(data, FEATURES | {"cluster.split_bias": b}).summary["units"] for b in biases]
    assert units == [1, 2, 3]


@pytest.mark.parametrize("channels", [1, 4])
def test_both_polarities_are_aligned(sort, channels):
    sizes = [10, -10, 20, -20]
    made = [neuron(i, 1000, channels, size, jitter=1.5, seconds=99) for i, size in enumerate(sizes)]
    waveforms, _, truth = together(*made)
    result = sort(waveforms)
    assert result.summary["units"] == 4
    assert accuracies(truth, result.labels).min() > 0.97


def test_alignment_takes_the_jitter_out_of_the_features(sort):
    waveforms = neuron(0, 3000, size=40, jitter=1)[0]
    settings = {"cluster.k": 1, "pca.whiten": "false"}
    spreads = [sort(waveforms, settings | {"align.enabled": on}).features.var() for on in (1, 0)]
    assert spreads[0] < 0.4 * spreads[1]


@pytest.mark.parametrize("count", [20, 30, 50, 90, 200])
def test_the_features_of_few_spikes_keep_the_neurons_apart(sort, count):
    waveforms, _, truth = together(*(neuron(i, count, size=30 + 10 * i) for i in range(3)))
    assert accuracies(truth, sort(waveforms, {"cluster.k": 3}).labels).min() > 0.95


def test_the_explained_variances_are_those_of_the_features(sort, tetrode):
    result = sort(tetrode[0], {"cluster.k": 1})
    ratios = np.array(result.summary["explained_variance_ratio"])
    variances = result.features.var(axis=0)
    assert ratios / ratios[0] == pytest.approx(variances / variances[0], rel=0.02)


def test_whitening_gives_the_noise_unit_variance(sort):
    variances = sort(neuron(0, 8000)[0], {"cluster.k": 1}).features.var(axis=0)
    assert 0.8 < np.median(variances) < 1.3


@pytest.mark.parametrize(
    ("factor", "offset"), [(1e-6, 0), (1, 3000), (1, [[9], [-400], [0], [70]])]
)
def test_scale_and_offset_leave_the_labels(sort_timed, tetrode, factor, offset):
    waveforms, times, _ = tetrode
    changed = sort_timed(waveforms * factor + np.float32(offset), times)
    assert np.mean(changed.labels == sort_timed(waveforms, times).labels) > 0.99


def test_artefacts_get_no_unit_and_do_no_harm(sort_timed, tetrode):
    waveforms, times, truth = (array.copy() for array in tetrode)
    random = np.random.default_rng(0)
    hit = random.random(len(truth)) < 0.01
    waveforms[hit] = random.normal(0, 1000, waveforms[hit].shape).cumsum(axis=2)
    result = sort_timed(waveforms, times)
    probabilities = np.genfromtxt(result.path / "spikes.csv", delimiter=",", skip_header=1)[:, 3]
    assert np.all(result.labels[hit] == 0)
    assert accuracies(truth[~hit], result.labels[~hit]).min() > 0.95
    assert np.array_equal(probabilities == 0, result.labels == 0)
    assert probabilities.max() <= 1


def test_a_flood_of_blank_rows_does_no_harm(sort, tetrode):
    waveforms, _, truth = tetrode
    blank = np.random.default_rng(0).random(3 * len(truth)) < 0.67
    rows = np.zeros((len(blank), *waveforms.shape[1:]), np.float32)
    count = min(np.sum(~blank), len(truth))
    real = np.flatnonzero(~blank)[:count]
    rows[real] = waveforms[:count]
    assert accuracies(truth[:count], sort(rows).labels[real]).min() > 0.95


@pytest.mark.parametrize(("distinct", "copies"), [(1, 1), (2, 1), (10, 1), (1, 5000)])
def test_few_or_identical_spikes_are_one_unit_that_is_not_good(sort, distinct, copies):
    result = sort(np.repeat(neuron(0, distinct)[0], copies, axis=0))
    assert np.all(result.labels == 1)
    assert "good" not in (result.path / "units.csv").read_text()


def test_any_thread_count_gives_the_same_bytes(sort_timed):
    waveforms, times, _ = together(*(neuron(i, 20000, drift=0.3) for i in range(4)))
    one, five = (sort_timed(waveforms, times, {"compute.threads": n}) for n in (1, 5))
    for name in ("labels.npy", "model.json", "units.csv"):
        assert (one.path / name).read_bytes() == (five.path / name).read_bytes()
