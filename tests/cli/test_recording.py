"""Continuous recordings, offline and live."""

import io
import select
import subprocess

import numpy as np
import pytest
from helpers import raw_settings
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.signal import lfilter

RATE = 25000
GAINS = np.array([[1, 0.5, 0.3, 0.2], [0.3, 1, 0.6, 0.2], [0.2, 0.3, 0.5, 1]])


def add_spikes(trace, samples, unit, size):
    lags = np.arange(-30, 60)
    width = 2.2 + 0.5 * unit
    course = 0.3 * np.exp(-(((lags - 12) / 8) ** 2) / 2) - np.exp(-((lags / width) ** 2) / 2)
    for sample in samples:
        inside = (sample + lags >= 0) & (sample + lags < len(trace))
        trace[sample + lags[inside]] += 20 * size * np.outer(course[inside], GAINS[unit])


def recording(seconds=20, sizes=(20, 15, 12), seed=0):
    """A tetrode with noise of 20, an offset and slow waves; and each neuron's samples."""
    random = np.random.default_rng(seed)
    trace = lfilter([17], [1, -0.5], random.normal(size=(seconds * RATE, 4)), axis=0)
    trace += 900 + 500 * np.sin(np.arange(len(trace)) * 2 * np.pi * 8 / RATE)[:, None]
    trains = []
    for unit, size in enumerate(sizes):
        samples = np.cumsum(75 + random.exponential(RATE / 20, 30 * seconds)).astype(int)
        trains.append(samples[samples < len(trace) - 100])
        add_spikes(trace, trains[-1], unit, size)
    return trace, trains


@pytest.fixture(scope="module")
def sort_trace(sort, fresh_path):
    def sort_samples(trace, settings=None, *arguments, dtype="int16", **options):
        path = fresh_path(".bin")
        np.rint(trace).astype(dtype).tofile(path)
        return sort(
            path,
            raw_settings(trace.shape[1], RATE, dtype) | (settings or {}),
            *arguments,
            **options,
        )

    return sort_samples


@pytest.fixture(scope="module")
def tetrode():
    return recording()


@pytest.fixture(scope="module")
def fitted(sort_trace, tetrode):
    return sort_trace(tetrode[0])


def samples_of(result, unit=None):
    samples = np.rint(result.times * RATE).astype(int)
    return samples if unit is None else samples[result.labels == unit]


def found(true, samples, window=3):
    return np.abs(true[:, None] - samples).min(axis=1) <= window


def best_accuracy(result, true, window=3):
    def accuracy(samples):
        hits = found(true, samples, window).sum()
        return hits / (len(true) + len(samples) - hits)

    return max(accuracy(samples_of(result, u)) for u in np.unique(result.labels[result.labels > 0]))


def test_finds_each_spike_once_at_its_trough(fitted, tetrode):
    assert np.all(np.diff(fitted.times) >= 0)
    for unit, true in enumerate(tetrode[1], 1):
        assert best_accuracy(fitted, true, window=1) > 0.98
        assert np.diff(samples_of(fitted, unit)).min() > 50


def test_the_noise_level_is_that_of_the_pass_band(sort_trace):
    """White noise keeps the share of its variance that the band has of the spectrum."""
    trace = np.random.default_rng(0).normal(0, 100, (10 * RATE, 1))
    noise = sort_trace(trace).model["recording"]["noise"][0]
    assert abs(noise / (100 * np.sqrt(0.8 * (6000 - 300) / (RATE / 2))) - 1) < 0.1


def test_overlapping_spikes_are_both_found(sort_trace, tetrode):
    trace = tetrode[0].copy()
    places = np.arange(1, 100) * 5000 + 1234
    places = places[~found(places, np.concatenate(tetrode[1]), 150)]
    others = places + np.resize(np.arange(-14, 15), len(places))
    add_spikes(trace, places, 0, 20)
    add_spikes(trace, others, 2, 12)
    result = sort_trace(trace)
    assert best_accuracy(result, np.r_[tetrode[1][0], places]) > 0.97
    assert best_accuracy(result, np.r_[tetrode[1][2], others]) > 0.97


def test_spikes_short_of_the_threshold_are_recovered(sort_trace, tetrode, fitted):
    depth = -fitted.templates[2].min() / fitted.model["recording"]["noise"][3]
    trace = tetrode[0].copy()
    places = np.arange(1, 50) * 10000 + 777
    places = places[~found(places, np.concatenate(tetrode[1]), 150)]
    add_spikes(trace, places, 2, 0.72 * 12)
    result = sort_trace(trace, {"detect.threshold": 0.76 * depth})
    assert found(places, samples_of(result, 3)).mean() > 0.8


def test_spikes_in_the_first_and_last_samples_are_found(sort_trace, tetrode):
    trace = tetrode[0].copy()
    ends = np.array([12, len(trace) - 12])
    add_spikes(trace, ends, 0, 20)
    assert found(ends, samples_of(sort_trace(trace))).all()


@pytest.mark.parametrize(("sign", "dtype"), [(1, "uint16"), (1, "float32"), (-1, "int16")])
def test_type_offset_and_sign_do_not_matter(sort_trace, tetrode, fitted, sign, dtype):
    result = sort_trace(sign * np.rint(tetrode[0]) + (31000 if sign > 0 else 0), dtype=dtype)
    assert np.array_equal(result.times, fitted.times)
    assert np.mean(result.labels == fitted.labels) > 0.995


def test_neurons_of_both_signs_are_found(sort_trace):
    trace, trains = recording(sizes=(20, -15))
    result = sort_trace(trace)
    assert min(best_accuracy(result, true) for true in trains) > 0.97


def test_bad_channels_and_stretches_are_left_out_and_reported(sort_trace, tetrode):
    trace = np.c_[tetrode[0], np.full(20 * RATE, 7), tetrode[0][::-1, 0]]
    trace[np.arange(len(trace)) % 1000 < 600, 5] = 32767
    trace[5 * RATE : 6 * RATE, :4] = -32768
    result = sort_trace(trace)
    assert "channel 4 is left out: it is flat" in result.stderr
    assert "channel 5 is left out: it is railing" in result.stderr
    assert "saturated" in result.stderr
    assert not np.any((result.times > 4.9995) & (result.times < 6.003))
    for true in tetrode[1]:
        assert best_accuracy(result, true[(true < 5 * RATE) | (true > 6 * RATE)]) > 0.97


def test_artefacts_on_all_groups_are_left_out(sort_trace, tetrode):
    trace = np.c_[tetrode[0], recording(seed=1)[0]]
    places = np.arange(1, 60) * 8000
    trace[places[:, None] + np.arange(5)] -= 3000
    result = sort_trace(trace, {"input.groups": 4})
    assert "artefacts common to all groups are left out: 59" in result.stderr
    times = np.load(result.path / "group-0/times.npy")
    assert not found(places, np.rint(times * RATE), 15).any()


def test_spikes_at_the_same_moment_on_two_tetrodes_are_no_artefact(sort_trace, tetrode):
    other = recording(sizes=(), seed=1)[0]
    add_spikes(other, tetrode[1][0], 1, 25)
    result = sort_trace(np.c_[tetrode[0], other], {"input.groups": 4})
    assert "artefacts" not in result.stderr
    result.path /= "group-1"
    assert best_accuracy(result, tetrode[1][0]) > 0.99


def test_the_median_reference_takes_off_common_noise(sort_trace, tetrode):
    trace = np.hstack([tetrode[0]] + [recording(seed=seed)[0] for seed in (1, 2, 3)])
    trace += np.random.default_rng(0).normal(0, 200, (len(trace), 1))
    result = sort_trace(trace, {"input.groups": 4, "filter.reference": "median"})
    result.path /= "group-0"
    assert min(best_accuracy(result, true) for true in tetrode[1]) > 0.95


def test_its_model_and_any_thread_count_give_the_same_spikes(sort_trace, tetrode, fitted):
    for again in (
        sort_trace(tetrode[0], {"compute.threads": 1}),
        sort_trace(tetrode[0], {"compute.threads": 5}, "-m", fitted.path),
    ):
        assert (again.path / "spikes.csv").read_text() == (fitted.path / "spikes.csv").read_text()


def answers(text):
    return np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2)


@settings(max_examples=4)
@given(size=st.integers(1, 3000))
def test_live_in_chunks_of_any_size_gives_the_offline_result(program, tetrode, fitted, size):
    command = [program, "stream", "-m", fitted.path, "-sinput.format=raw", "-sinput.dtype=int16"]
    data = np.rint(tetrode[0][: 3 * RATE]).astype(np.int16).tobytes()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as live:
        for start in range(0, len(data), size + 20):
            live.stdin.write(data[start : start + size + 20])
        lines = answers(live.communicate()[0].decode())
    lines, early = lines[lines[:, 1] < 2.9 * RATE], fitted.times < 2.9
    assert np.array_equal(lines[:, 1], samples_of(fitted)[early])
    assert np.array_equal(lines[:, 3], fitted.labels[early])


def test_a_lone_spike_is_answered_within_2_ms_of_signal(program, tetrode, fitted):
    samples = samples_of(fitted)
    index = np.flatnonzero(np.diff(samples) > 200)[3]
    data = np.rint(tetrode[0][: samples[index] + int(0.0019 * RATE)]).astype(np.int16).tobytes()
    command = [program, "stream", "-m", fitted.path, "-sinput.format=raw", "-sinput.dtype=int16"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as live:
        live.stdin.write(data)
        for _ in range(index + 1):
            assert select.select([live.stdout], [], [], 60)[0]
            line = live.stdout.readline()
    assert int(line.split(b",")[1]) == samples[index]


def test_a_stream_with_no_model_learns_one_from_the_trace(run, tetrode, sort_trace, fresh_path):
    out, data = fresh_path(), np.rint(tetrode[0]).astype(np.int16).tobytes()
    keys = raw_settings(4, RATE) | {"stream.learn_spikes": 400, "stream.replay": 1}
    lines = answers(run("stream", "-o", out, settings=keys, stdin=data).stdout)[400:]
    for true in tetrode[1]:
        units = lines[found(lines[:, 1], true), 3].astype(int)
        assert np.bincount(units)[1:].max() > 0.95 * np.sum(true >= lines[0, 1])
    assert best_accuracy(sort_trace(tetrode[0], None, "-m", out), tetrode[1][0]) > 0.97


def test_the_locust_tetrode_has_clean_units(sort, shared):
    result = sort(shared / "data/locust/locust_trial_01.raw", raw_settings(4, 15000))
    units = np.genfromtxt(result.path / "units.csv", delimiter=",", names=True, dtype=None)
    good = units["unit"][units["verdict"] == "good"]
    assert len(good) >= 3
    assert min(np.diff(result.times[result.labels == unit]).min() for unit in good) > 0.005


def test_the_three_units_of_the_quiroga_trace_are_found(sort, shared, fresh_path):
    content, path = loadmat(shared / "data/quiroga/C_Easy1_noise015_5sec.mat"), fresh_path(".bin")
    content["data"].astype(np.float32).tofile(path)
    result = sort(path, raw_settings(1, RATE, "float32"))
    times, classes = content["true_spike_times"][0] + 23, content["true_spike_class"][0]
    for unit in (1, 2, 3):
        assert best_accuracy(result, times[classes == unit].astype(int), window=10) > 0.85
