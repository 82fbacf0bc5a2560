"""Timestamps that are out of order, repeated, reset, damaged or a day long."""

import numpy as np
import pytest
from helpers import read_table
from neurons import accuracies, neuron, together
from rigs import write_neuralynx

RATE, DAY, SECONDS = 30000, 86400, 120


@pytest.fixture(scope="module")
def spikes():
    """They drift so far that they are split if their order in time is lost."""
    keys = {"seconds": SECONDS, "drift": 0.4}
    return together(*[neuron(seed, 800, size=8 + 4 * seed, **keys) for seed in (1, 2, 4)])


@pytest.fixture(scope="module")
def sort_timed(sort, fresh_path):
    def sort_with_times(rows, times, settings=None, **options):
        np.save(path := fresh_path(".npy"), times)
        return sort(
            rows, {"input.times": path, "input.sample_rate": RATE} | (settings or {}), **options
        )

    return sort_with_times


def assert_right(result, truth):
    assert accuracies(truth, result.labels).min() > 0.98
    units = read_table(result.path / "units.csv")
    assert [unit["verdict"] for unit in units] == ["good"] * 3
    assert [float(unit["rate"]) for unit in units] == pytest.approx([800 / SECONDS] * 3, rel=0.1)


@pytest.mark.parametrize("step", [1, -1])
def test_a_pause_of_the_rig_does_not_count_towards_rates(sort_timed, spikes, step):
    rows, times, truth = (values[::step] for values in spikes)
    result = sort_timed(rows, times + 600 * (times > 50), {"input.clock": "steady"})
    assert_right(result, truth)
    (pause,) = read_table(result.path / "intervals.csv")
    assert [float(pause["start"]), float(pause["stop"])] == pytest.approx([50, 650], abs=0.5)
    assert result.labels[np.argsort(abs(times - 50))[:4]].all()


def exported_samples(result):
    (path,) = (result.path / "klusters").glob("*.res.*")
    return np.loadtxt(path, np.int64)


@pytest.mark.parametrize("order", ["shuffled", "backwards", "by unit"])
def test_rows_in_any_order(sort_timed, spikes, order):
    rows, times, truth = spikes
    order = {
        "shuffled": np.random.default_rng(0).permutation(len(rows)),
        "backwards": np.arange(len(rows))[::-1],
        "by unit": np.argsort(truth, kind="stable"),
    }[order]
    result = sort_timed(rows[order], times[order], {"output.export": "klusters"})
    assert_right(result, truth[order])
    assert np.array_equal(result.times, times[order])
    assert np.array_equal(exported_samples(result), np.rint(times * RATE))


def test_an_array_whose_clock_starts_again_must_say_so(sort_timed, spikes):
    rows, times, truth = spikes
    message = sort_timed(rows, times % 45, status=1).stderr
    assert f"at row {np.searchsorted(times, 45)} " in message
    assert "input.clock=restarts" in message
    result = sort_timed(rows, times % 45, {"input.clock": "restarts"})
    assert_right(result, truth)
    assert np.abs(result.times - times).max() <= 2
    assert np.array_equal(sort_timed(rows, times % 45, {"input.clock": "steady"}).times, times % 45)


def test_a_rig_s_clock_runs_on_where_it_starts_again(run, sort, spikes, tmp_path):
    rows, times, truth = spikes
    ticks = np.rint(times % 45 * 1e6).astype(np.int64)
    result = sort(write_neuralynx(tmp_path / "TT1.ntt", rows.round(), ticks))
    assert "the clock starts again" in result.stderr
    assert_right(result, truth)
    kept = np.loadtxt(result.path / "spikes.csv", delimiter=",", skiprows=1, usecols=1)
    assert np.array_equal(kept, ticks)
    run("export", result.path, "klusters")
    assert np.abs(exported_samples(result) / 32000 - times).max() <= 2


@pytest.mark.parametrize("wild", [0, 4e9])
def test_one_damaged_timestamp_changes_no_other(sort, spikes, tmp_path, wild):
    rows, times, truth = spikes
    ticks = np.rint((times + 1.7e9) * 1e6).astype(np.int64)
    ticks[1200] = wild * 1e6
    result = sort(write_neuralynx(tmp_path / "TT1.ntt", rows.round(), ticks))
    assert_right(result, truth)
    assert np.allclose(result.times, ticks / 1e6, rtol=0, atol=1e-6)


def test_repeated_times_are_told_and_spoil_no_label(sort_timed, spikes):
    rows, times, truth = spikes
    for copies, stamps in (1, times.round()), (1, 0 * times), (2, times):
        result = sort_timed(rows.repeat(copies, axis=0), stamps.repeat(copies))
        assert "repeat the time before them" in result.stderr
        assert accuracies(truth.repeat(copies), result.labels).min() > 0.98


def test_a_day_of_sample_numbers(sort_timed, spikes):
    """They pass 2^31, and single precision would not tell milliseconds apart."""
    rows, times, truth = spikes
    samples = np.rint((times + DAY) * RATE).astype(np.int64)
    result = sort_timed(rows, samples / RATE, {"output.export": "klusters,phy"})
    assert_right(result, truth)
    assert np.array_equal(np.load(result.path / "phy/rig_times.npy"), samples / RATE)
    samples -= samples[0] // RATE * RATE  # the exports begin with the first spike's second
    assert np.array_equal(exported_samples(result), samples)
    assert np.array_equal(np.load(result.path / "phy/spike_times.npy").ravel(), samples)


@pytest.mark.parametrize("clock", ["a day on", "starts again"])
def test_a_stream_learns_the_same_on_any_clock(run, spikes, clock):
    rows, times, truth = spikes
    records = np.zeros(len(rows), [("time", "<i8"), ("row", "<f4", rows.shape[1:])])
    records["time"] = np.rint((times + DAY if clock == "a day on" else times % 35) * RATE)
    records["row"] = rows
    settings = {"input.format": "binary", "input.dtype": "float32", "input.sample_rate": RATE}
    settings |= {"input.channels": 4, "input.samples": 32}
    settings |= {"stream.timestamps": 1, "stream.replay": 1}
    lines = run("stream", settings=settings, stdin=records.tobytes()).stdout.splitlines()
    answers = np.loadtxt(lines, np.int64, delimiter=",", usecols=(1, 3))
    assert np.array_equal(answers[:, 0], records["time"])
    assert accuracies(truth[2000:], answers[2000:, 1]).min() > 0.98
