"""A recording is scanned in stretches of 10 s. A stream, which has none, is the reference."""

import io
import json

import numpy as np
import pytest
from helpers import assert_same_result, raw_settings, read_table
from numpy.testing import assert_array_equal
from wires import SECONDS, Rig

BORDERS = (10, 20)


@pytest.fixture(scope="module")
def sort_rig(sort, fresh_path):
    def sort_frames(rig, settings=None, *arguments):
        rig.frames.tofile(path := fresh_path(".bin"))
        return sort(path, rig.settings | (settings or {}), *arguments)

    return sort_frames


@pytest.fixture(scope="module")
def fitted(sort_rig):
    return sort_rig(Rig())


def streamed(run, rig, model):
    """The samples and units of a stream's answers."""
    text = run("stream", "-m", model, settings=rig.settings, stdin=rig.frames.tobytes()).stdout
    return np.loadtxt(io.StringIO(text), delimiter=",", usecols=(1, 3), unpack=True)


def assert_same_as_stream(run, rig, result):
    samples, units = streamed(run, rig, result.path)
    assert_array_equal(np.rint(result.times * rig.rate), samples)
    assert_array_equal(result.labels, units)


@pytest.mark.parametrize("lag", [-1, 0, 3])
def test_overlapping_spikes_at_a_border_are_found_once(run, sort_rig, fitted, lag):
    rig = Rig()
    for border in BORDERS:
        for unit, step in (0, 0), (2, -14), (1, 17):
            first, place = round(rig.trains[unit][5] * rig.rate), border * rig.rate + lag + step
            rig.trace[place - 20 : place + 40] += rig.trace[first - 20 : first + 40]
    result = sort_rig(rig, None, "-m", fitted.path)
    for border in BORDERS:
        assert np.sum(np.abs(result.times - border) < 0.0015) >= 2
    assert_same_as_stream(run, rig, result)


def test_faults_that_span_borders_are_joined(run, sort_rig, fitted):
    """The noisy wire stays out for as long as it is over twice its usual level."""
    rig = Rig()
    level = np.select([rig.clock < 7, rig.clock < 8, rig.clock < 21], [0, 40, 25], 0)
    rig.trace[:, 1] += level * rig.random.normal(size=len(level))
    rig.trace[(rig.clock > 9.5) & (rig.clock < 22), 3] = 77
    results = [
        sort_rig(rig, {"compute.threads": threads, "input.check_model": False}, "-m", fitted.path)
        for threads in (1, 3)
    ]
    assert_same_result(*results)
    rows = read_table(results[0].path / "intervals.csv")
    found = [(float(row["start"]), float(row["stop"]), row["channels"]) for row in rows]
    assert [channels for _, _, channels in found] == ["1", "1 3", "3"]
    assert np.allclose([span[:2] for span in found], [(7, 9.5), (9.5, 21.2), (21.2, 22)], atol=0.1)
    assert "12.5 s on channel 3" in results[0].stderr
    assert "14.2 s on channel 1" in results[0].stderr
    assert_same_as_stream(run, rig, results[0])


def test_what_the_first_pass_leaves_for_the_second_changes_no_spike(sort_rig):
    """The first stretch is steady on every wire, the second on some, and the third is scanned again
    with the second's trackers. A given model's last pass inherits nothing."""
    rig = Rig()
    level = np.select([rig.clock < 17, rig.clock < 18, rig.clock < 23], [0, 40, 25], 0)
    rig.trace[:, 1] += level * rig.random.normal(size=len(level))
    rig.trace[(rig.clock > 12) & (rig.clock < 12.5), 3] = 77
    result = sort_rig(rig)
    again = sort_rig(rig, {"input.check_model": False}, "-m", result.path)
    for name in "times.npy", "labels.npy", "intervals.csv":
        assert (result.path / name).read_bytes() == (again.path / name).read_bytes(), name


@pytest.mark.parametrize("trouble", ["hum", "raised noise"])
def test_what_a_lead_in_only_approaches_changes_few_spikes(run, sort_rig, trouble):
    rig = Rig()
    if trouble == "hum":
        phase = 2 * np.pi * (50 * rig.clock + 0.2 * np.sin(rig.clock / 4))
        rig.trace += 25 * (np.sin(11 * phase) + np.sin(19 * phase))[:, None]
    else:
        rig.trace += 16 * (rig.clock > 16)[:, None] * rig.random.normal(size=rig.trace.shape)
    result = sort_rig(rig)
    assert ("Hz" in result.stderr) == (trouble == "hum")
    samples, found = streamed(run, rig, result.path)[0], np.rint(result.times * rig.rate)
    assert len(np.setxor1d(samples, found)) <= 0.003 * len(found)
    assert rig.match(result.times, result.labels, start=1)[1] > 0.95


@pytest.mark.parametrize(("seconds", "status"), [(0.05, 0), (3, 1)])
def test_an_export_bears_a_few_spikes_that_are_not_found_again(
    run, fresh_path, sort_rig, seconds, status
):
    """A weakened spike stands for one that other rounding puts under the threshold."""
    rig = Rig()
    result = sort_rig(rig)
    row = np.flatnonzero((np.diff(result.times) > 0.06) & (result.labels[:-1] > 0))[3]
    first = round(result.times[row] * rig.rate)
    rig.trace[first - 20 : first + round(seconds * rig.rate)] *= 0.2
    rig.frames.tofile(path := fresh_path(".bin"))
    keys = {"input.path": path}
    process = run("export", result.path, "phy", "-o", fresh_path(), settings=keys, status=status)
    assert ("is not the data" in process.stderr) == bool(status)


@pytest.mark.parametrize(("factor", "status"), [(1.002, 0), (1.2, 1)])
def test_an_export_bears_the_slightly_other_filter_of_another_release(
    run, fresh_path, sort_rig, factor, status
):
    result = sort_rig(Rig())
    model = result.model
    model["recording"]["low"] *= factor
    (result.path / "model.json").write_text(json.dumps(model))
    process = run("export", result.path, "phy", "-o", fresh_path(), status=status)
    assert ("is not the data" in process.stderr) == bool(status)


def test_a_long_recording_is_learnt_from_a_sample_and_sorted_whole(sort, fresh_path):
    """One neuron shrinks by a third, and the other is rare."""
    rate, seconds, random = 5000, 60 * SECONDS, np.random.default_rng(0)
    trace = random.standard_normal(rate * seconds, np.float32) * 10
    common = np.arange(rate // 2, len(trace) - rate, rate // 2)
    rare = common[::24] + rate // 4
    trace[common[:, None] + np.arange(-1, 3)] += np.outer(
        np.linspace(180, 120, len(common)), [-0.4, -1, -0.2, 0.3]
    )
    trace[rare[:, None] + np.arange(-2, 4)] += [-100, -300, -420, -300, 0, 150]
    trace.round().astype("<i2").tofile(path := fresh_path(".bin"))
    result = sort(path, raw_settings(1, rate))
    samples, units = np.rint(result.times * rate), []
    for train in common, rare:
        labels = result.labels[np.isin(samples, train[:, None] + [-1, 0, 1])]
        units.append(np.bincount(labels).argmax())
        assert np.sum(labels == units[-1]) > 0.98 * len(train)
    assert units[0] != units[1]
    assert min(units) > 0
