"""units.csv: the measures against SpikeInterface's, and the verdicts against known units."""

import numpy as np
import pandas as pd
import pytest
from spikeinterface.metrics.quality.misc_metrics import isi_violations, presence_ratio
from spikeinterface.metrics.quality.pca_metrics import (
    mahalanobis_metrics,
    nearest_neighbors_metrics,
)

BY_TIME = ["rate", "isi_violation_ratio", "presence_ratio"]
ISOLATION = ["isolation_distance", "l_ratio"]
HIT_RATES = ["nn_hit_rate", "nn_miss_rate"]
SAMPLES = np.arange(32) - 10
SPIKE = 0.3 * np.exp(-(((SAMPLES - 7) / 4) ** 2)) - np.exp(-((SAMPLES / 2.5) ** 2))


@pytest.fixture(scope="module")
def assess(sort, fresh_path):
    """assess(rows, settings, times) gives the result, and its units.csv as a table."""

    def sort_and_read(rows, settings=None, times=None):
        settings = dict(settings or {})
        if times is not None:
            settings["input.times"] = fresh_path(".npy")
            np.save(settings["input.times"], times)
        result = sort(rows, settings)
        return result, pd.read_csv(result.path / "units.csv", index_col="unit")

    return sort_and_read


def clusters_in_line(counts, dimensions, apart=3.0):
    rng = np.random.default_rng(0)
    groups = [rng.normal(apart * i, 1, (count, dimensions)) for i, count in enumerate(counts)]
    return rng.permutation(np.concatenate(groups))


def noisy(shape, heights):
    noise = np.random.default_rng(1).normal(size=(len(heights), 1, len(shape)))
    return np.asarray(heights)[:, None, None] * shape + noise


def neuron_over_background():
    """A neuron 14 deep, and a crowd of small spikes of which only those beyond 5 were detected."""
    rng = np.random.default_rng(2)
    rows = noisy(SPIKE, np.r_[np.full(600, 14), rng.uniform(2, 4, 30000)])
    return rng.permutation(rows[rows.min(axis=(1, 2)) < -5])


def assert_isolation_equals_the_reference(result, units):
    features = result.features.astype(float)
    expected = [mahalanobis_metrics(features, result.labels, unit) for unit in units.index]
    np.testing.assert_allclose(units[ISOLATION], expected, rtol=3e-4, atol=1e-10)
    assert units["l_ratio"].notna().all()


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("dimensions", [2, 5, 17])
def test_isolation_equals_spikeinterface(assess, dimensions, precision):
    rows = clusters_in_line([300, 1500, 4000], dimensions, 5 / np.sqrt(dimensions)) + 1e4
    result, units = assess(rows, {"cluster.k": 3, "compute.precision": precision})
    assert_isolation_equals_the_reference(result, units)
    assert units["isolation_distance"].isna().tolist() == (2 * units["count"] > len(rows)).tolist()


def assert_hit_rates_equal_the_reference(result, units, sample=slice(None)):
    features, labels = result.features[sample].astype(float), result.labels[sample]
    expected = [nearest_neighbors_metrics(features, labels, unit, 10000, 5) for unit in units.index]
    np.testing.assert_allclose(units[HIT_RATES], expected, rtol=1e-5, equal_nan=False)


@pytest.mark.parametrize(("dimensions", "apart"), [(2, 2), (2, 4), (17, 1), (17, 2), (17, 9)])
def test_hit_rates_equal_spikeinterface(assess, dimensions, apart):
    rows = clusters_in_line([4, 300, 1500, 600], dimensions, apart) + 100
    centres = np.outer(np.arange(4), np.full(dimensions, apart)) + 100
    settings = {"cluster.method": "kmeans", "cluster.centers": centres, "cluster.max_iter": 1}
    assert_hit_rates_equal_the_reference(*assess(rows, settings))


def test_hit_rates_of_many_small_units(assess):
    settings = {"cluster.method": "kmeans", "cluster.k": 20}
    assert_hit_rates_equal_the_reference(*assess(clusters_in_line([700], 3), settings))


def test_hit_rates_of_one_unit_and_of_a_sample(assess):
    assert assess(clusters_in_line([50], 2), {"cluster.k": 1})[1][
        HIT_RATES
    ].to_numpy().tolist() == [[1, 0]]
    result, units = assess(clusters_in_line([20000, 10000], 2, 2), {"cluster.k": 2})
    assert_hit_rates_equal_the_reference(result, units, slice(None, None, 3))


def test_spikes_without_a_unit_count_among_the_others(assess, simulate):
    rows = simulate({"simulate.spikes": 3000, "simulate.units": 3}).waveforms.astype(float)
    rows[::150] += np.random.default_rng(0).normal(0, 3000, rows[::150].shape)
    result, units = assess(rows)
    assert np.any(result.labels == 0)
    assert_isolation_equals_the_reference(result, units)
    assert_hit_rates_equal_the_reference(result, units)


def test_many_rows_give_the_same_isolation_at_any_thread_count(assess):
    settings = {"cluster.k": 12, "cluster.method": "kmeans", "cluster.max_iter": 5}
    rows = clusters_in_line([10000] * 12, 3)
    (result, one), (_, five) = (assess(rows, settings | {"compute.threads": n}) for n in (1, 5))
    assert one.equals(five)
    assert_isolation_equals_the_reference(result, one)


def test_isolation_is_undefined_when_singular_or_too_wide(assess):
    narrow = clusters_in_line([300, 300], 3)
    for rows in np.c_[narrow, narrow[:, 0] - narrow[:, 1]], clusters_in_line([300, 300], 129):
        settings = {"cluster.k": 2, "cluster.method": "kmeans", "input.kind": "features"}
        assert assess(rows, settings)[1][ISOLATION].isna().all(axis=None)


def test_unsorted_negative_and_repeated_times_equal_spikeinterface(assess):
    rows = clusters_in_line([3000, 3000], 2, 20)
    times = np.random.default_rng(0).uniform(-100, 330, len(rows)).round(3)
    times[rows[:, 0] > 10] /= 3
    result, units = assess(rows, {"cluster.k": 2}, times)
    edges = times.min() + 60 * np.arange(np.ptp(times) // 60 + 1)
    for unit in 1, 2:
        train = np.sort(times[result.labels == unit])
        violations = isi_violations([train], np.ptp(times))[0]
        expected = [len(train) / np.ptp(times), violations, presence_ratio(train, edges)]
        assert units.loc[unit, BY_TIME].tolist() == pytest.approx(expected, rel=1e-5)
    assert units["presence_ratio"].min() < 1
    assert result.stdout.count("multi-unit: refractory violations") == 2


def test_what_needs_times_is_undefined_without_them(assess):
    rows = clusters_in_line([100, 100], 2, 20)
    for times in None, np.full(200, 7.0):
        _, units = assess(rows, {"cluster.k": 2}, times)
        assert units[[*BY_TIME, "snr"]].isna().all(axis=None)
        assert units["noise_source"].tolist() == ["none"] * 2
        assert units["verdict"].tolist() == ["good"] * 2
    _, brief = assess(rows, {"cluster.k": 2}, np.linspace(0, 59, 200))
    assert brief[BY_TIME].isna().to_numpy().tolist() == [[False, False, True]] * 2


def test_snr_is_the_template_over_the_residuals(assess):
    _, units = assess(7 * noisy(SPIKE, np.full(2000, 9)) + 500)
    assert units["snr"].tolist() == pytest.approx([9 * -SPIKE.min()], rel=0.03)
    assert units["noise_source"].tolist() == ["residuals"]


def test_estimated_errors_are_the_true_ones_where_the_model_is_right(assess):
    rng = np.random.default_rng(0)
    truth = rng.random(40000) < 0.2
    rows = rng.normal(size=(len(truth), 2)) + 2 * truth[:, None]
    settings = {"cluster.k": 2, "cluster.method": "gmm", "cluster.tolerance": 1e-8}
    result, units = assess(rows, settings)
    found = result.labels == 1
    errors = [np.mean(~truth[found]), np.mean(~found[truth])]
    assert units.loc[1, ["false_positives", "misses"]].tolist() == pytest.approx(errors, abs=0.02)
    assert units["verdict"].tolist() == ["multi-unit", "good"]


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-6, 0), (-1, 0), (1, 1e4)])
def test_background_is_not_good_at_any_scale_or_offset(assess, gain, offset):
    result, units = assess(gain * neuron_over_background() + offset)
    assert units.query("verdict == 'good'")["count"].tolist() == pytest.approx([600], abs=5)
    assert "multi-unit: at the threshold" in result.stdout


@pytest.mark.parametrize(
    ("count", "spikes", "drift"), [(1, 200, 0), (1, 9000, 0), (4, 9000, 0), (3, 9000, 0.4)]
)
def test_clean_units_are_good_where_there_is_no_threshold(assess, simulate, count, spikes, drift):
    data = simulate({"simulate.units": count, "simulate.spikes": spikes, "simulate.drift": drift})
    assert assess(data.waveforms, None, data.times)[1]["verdict"].tolist() == ["good"] * count


def test_a_rare_unit_below_all_the_others_is_good(assess):
    rows = noisy(SPIKE, np.r_[np.full(100, 10), np.full(40000, 30)])
    centres = [10 * SPIKE, 30 * SPIKE]
    _, units = assess(rows, {"cluster.centers": centres, "cluster.method": "kmeans"})
    assert units["verdict"].tolist() == ["good"] * 2


@pytest.mark.parametrize(
    "rows",
    [
        noisy(SPIKE, [10]),
        noisy(SPIKE, [10] * 10),
        np.tile(SPIKE, (500, 1, 1)),
        noisy(SPIKE, [0] * 500),
        noisy(SAMPLES == 0, [10] * 500),
        noisy(np.cos(SAMPLES), [10] * 500),
        noisy(abs(SAMPLES - 5) < 10, [10] * 500),
    ],
    ids=["one", "ten", "identical", "flat", "glitch", "oscillation", "plateau"],
)
def test_what_is_no_neuron_is_noise(assess, rows):
    assert set(assess(rows, {"input.kind": "waveforms"})[1]["verdict"]) == {"noise"}


def test_crossings_of_pure_noise_are_noise(assess):
    trace = np.random.default_rng(0).normal(size=2_000_000)
    crossings = np.flatnonzero(trace[50:-50] < -3.2) + 50
    _, units = assess(trace[crossings[:, None, None] + SAMPLES], {"input.kind": "waveforms"})
    assert set(units["verdict"]) == {"noise"}


def test_timestamps_read_back_to_the_nanosecond(assess):
    times = np.array([0, -0.25, 1 / 3, 0.9999999999, 86400.000000001, 1.7e9 + 1e-6, 1e30, 120])
    result, _ = assess(clusters_in_line([len(times)], 2), {"cluster.k": 1}, times)
    lines = (result.path / "spikes.csv").read_text().splitlines()[1:]
    assert np.abs([float(line.split(",")[1]) for line in lines] - times).max() <= 5e-10
