"""Recordings and snippets in, sortings out, and the examples in docs/reference/python.md."""

import json
import re

import numpy as np
import probes
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RATE = 25000.0


@pytest.fixture(scope="module")
def si():
    import spikeinterface.core

    return spikeinterface.core


def trains(sorting, segment=0):
    return [sorting.get_unit_spike_train(unit, segment) for unit in sorting.unit_ids]


def test_a_recording_of_the_wrong_sign_is_refused(sieve, si, two_tetrodes):
    recording = si.NumpyRecording([two_tetrodes[:, :4].astype(np.uint16)], RATE)
    with pytest.raises(ValueError, match="wrong sign"):
        sieve.sort_recording(recording)


def test_a_recording_by_its_groups_and_gains(sieve, si, two_tetrodes, monkeypatch):
    mixed = two_tetrodes[:, [0, 4, 1, 5, 2, 6, 3, 7]]
    recording = si.NumpyRecording([mixed], RATE)
    recording.set_channel_groups([7, 3] * 4)
    recording.set_channel_gains([0.5, 0.25] * 4)
    sizes, get_traces = [], recording.get_traces

    def counted(**stretch):
        sizes.append(stretch["end_frame"] - stretch["start_frame"])
        return get_traces(**stretch)

    monkeypatch.setattr(recording, "get_traces", counted)
    sorting = sieve.sort_recording(recording, {"compute.threads": 2})
    assert max(sizes) < len(mixed) / 4

    plain = sieve.sort(two_tetrodes, {"input.groups": [range(4, 8), range(4)]}, sample_rate=RATE)
    wanted = [
        (
            name,
            unit.unit,
            unit.verdict,
            gain * unit.amplitude,
            group.times[group.labels == unit.unit],
        )
        for name, gain, group in zip((3, 7), (0.25, 0.5), plain.groups, strict=True)
        for unit in group.units
    ]
    names, numbers, verdicts, amplitudes, times = zip(*wanted, strict=True)
    assert set(names) == {3, 7}
    assert_array_equal(sorting.get_property("group"), names)
    assert_array_equal(sorting.get_property("unit"), numbers)
    assert_array_equal(sorting.get_property("verdict"), verdicts)
    assert_allclose(sorting.get_property("amplitude"), amplitudes, equal_nan=False)
    for train, seconds in zip(trains(sorting), times, strict=True):
        assert_allclose(train / RATE, seconds)


def test_a_recording_s_probe_gives_groups_and_positions(sieve, si, two_tetrodes, tmp_path):
    """The tetrodes are in one channel group, but far apart, and their channels alternate."""
    recording = si.NumpyRecording([two_tetrodes[:, [0, 4, 1, 5, 2, 6, 3, 7]]], RATE)
    places = np.array([[500 * (channel % 2), 10 * channel] for channel in range(8)], float)
    recording.set_dummy_probe_from_locations(places)
    sorting = sieve.sort_recording(recording, {"cluster.k": 2}, output=tmp_path)
    assert_array_equal(sorting.get_property("group"), [0, 0, 1, 1])
    for group in 0, 1:
        stored = json.loads((tmp_path / f"group-{group}/model.json").read_text())["recording"]
        assert stored["channels"] == list(range(group, 8, 2))
        assert_array_equal(stored["positions"], places[group::2])
    (tmp_path / "own.prm").write_text("input = { groups = ((0, 2)); };")
    own = sieve.sort_recording(recording, {"cluster.k": 2}, prm=tmp_path / "own.prm")
    assert own.get_num_units() == 2


def test_a_dense_probe(sieve, si, tmp_path):
    scene = probes.make_scene(channels=20, neurons=3, seconds=4)
    recording = si.NumpyRecording([scene.frames], probes.RATE)
    recording.set_dummy_probe_from_locations(scene.contacts)
    recording.set_channel_groups(20 * [7])
    sorting = sieve.sort_recording(recording, output=tmp_path)
    spikes = sorting.to_spike_vector()
    found = spikes["sample_index"], spikes["unit_index"] + 1
    accuracies, labels = probes.pair_units(scene.samples, scene.units, *found)
    assert accuracies.min() > 0.9 and set(sorting.get_property("group")) == {7}
    depths = sorting.get_property("depth")[np.asarray(labels) - 1]
    assert_allclose(depths, scene.places[:, 1], atol=15, equal_nan=False)

    loaded = sieve.load_sorting(tmp_path, recording)
    assert_array_equal(loaded.to_spike_vector(), spikes)
    for name in "group", "x", "depth", "channel":
        assert_allclose(loaded.get_property(name), sorting.get_property(name), 0, 0.051, False)


@pytest.mark.parametrize("shared", [0, 100], ids=["no shared signal", "shared signal"])
def test_sampling_delays_are_corrected_once(sieve, si, tmp_path, shared):
    from spikeinterface.preprocessing import phase_shift

    scene = probes.make_scene(channels=12, neurons=2, seconds=1)
    delays = np.arange(12) * 5 % 12 / 13
    frames = scene.frames - scene.frames.mean(1, keepdims=True)
    frames += shared * np.sin(0.7 * (np.arange(len(frames))[:, None] + delays))

    def with_probe(traces):
        recording = si.NumpyRecording([traces], probes.RATE)
        recording.set_dummy_probe_from_locations(scene.contacts)
        recording.set_property("inter_sample_shift", delays)
        return recording

    def corrected(recording):
        sieve.sort_recording(recording, output=tmp_path, replace=True)
        return json.loads((tmp_path / "model.json").read_text())["probe"]["sites"]["delays"]

    raw = with_probe(frames)
    assert_allclose(corrected(raw), delays, atol=1e-6, equal_nan=False)
    assert not any(corrected(phase_shift(raw)))
    if shared:  # the traces tell, though their history is lost
        assert not any(corrected(with_probe(phase_shift(raw).get_traces())))


def test_segments_share_their_units_and_their_joins_make_no_spike(sieve, si, two_tetrodes):
    trace = two_tetrodes[:, :4]
    recording = si.NumpyRecording([trace, trace[:0], trace - 3000, trace[:0]], RATE)
    sorting = sieve.sort_recording(recording)
    assert sorting.get_num_segments() == 4 and sorting.has_recording()
    first, none, again = (trains(sorting, segment) for segment in range(3))
    assert sum(map(len, first)) > 50 and sum(map(len, none)) == 0
    for one, other in zip(first, again, strict=True):
        assert_array_equal(one, other)


def test_a_silent_recording_has_no_units(sieve, si):
    noise = np.random.default_rng(0).uniform(-9, 9, (30000, 2))
    assert sieve.sort_recording(si.NumpyRecording([noise], RATE)).get_num_units() == 0


def test_a_recording_that_cannot_be_read(sieve, si, two_tetrodes, tmp_path, monkeypatch):
    trace = two_tetrodes[:, :4].astype(np.float32)
    trace[77777, 2] = np.nan
    recording = si.NumpyRecording([trace], RATE)
    with pytest.raises(sieve.InputError, match="sample 77777, channel 2"):
        sieve.sort_recording(recording, output=tmp_path / "out")
    monkeypatch.setattr(recording, "get_traces", lambda **_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sieve.sort_recording(recording, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("saved", [False, True])
def test_load_sorting_and_run_sorter_agree(sieve, si, two_tetrodes, tmp_path, saved):
    from spikeinterface.sorters import read_sorter_folder, run_sorter

    recording = si.NumpyRecording(np.split(two_tetrodes, [60000]), RATE)
    recording.set_channel_groups(["left"] * 4 + ["right"] * 4)
    recording = recording.save(folder=tmp_path / "saved") if saved else recording
    settings = {"cluster.k": 2}
    direct = sieve.sort_recording(recording, settings)
    ran = run_sorter("spikesieve", recording, folder=tmp_path / "run", settings=settings)
    result = tmp_path / "run/sorter_output/result"
    assert len(direct.to_spike_vector()) > 100
    for other in ran, read_sorter_folder(tmp_path / "run"), sieve.load_sorting(result, recording):
        assert_array_equal(other.to_spike_vector(), direct.to_spike_vector())
        assert_array_equal(other.get_property("group"), ["left", "left", "right", "right"])
        assert_array_equal(other.get_property("verdict"), direct.get_property("verdict"))
    joined = np.concatenate([trains(direct)[0], trains(direct, 1)[0] + 60000])
    assert_array_equal(trains(sieve.load_sorting(result))[0], joined)
    with pytest.raises(sieve.InputError, match="give the recording that was sorted"):
        sieve.load_sorting(result, recording.select_segments(0))


def test_a_result_of_spikes_as_a_sorting(sieve, root, tmp_path):
    waveforms, samples = np.load(root / "data/tetrode/waveforms.npy")[:90], 700 * np.arange(90)
    sieve.sort(waveforms, {"cluster.k": 2}, times=1.7e9 + samples / RATE, output=tmp_path)
    with pytest.raises(sieve.InputError, match="give sample_rate"):
        sieve.load_sorting(tmp_path)
    np.save(tmp_path / "labels.npy", labels := np.arange(90) % 4)
    sorting = sieve.load_sorting(tmp_path, sample_rate=RATE)
    assert sorting.get_annotation("rig_clock_offset") == 1.7e9
    assert sorting.get_property("verdict")[2] == "unsorted"
    for unit, train in enumerate(trains(sorting), 1):
        assert_array_equal(train, samples[labels == unit])


class Snippets:
    """Stands in for NumpySnippets in the releases that lack it."""

    def __init__(self, pieces, frames, rate, nbefore):
        self.get_sampling_frequency = lambda: rate
        self.get_num_segments = lambda: len(pieces)
        self.get_frames = lambda segment_index: frames[segment_index]
        self.get_snippets = lambda segment_index: pieces[segment_index]
        properties = {}
        self.get_property, self.set_property = properties.get, properties.__setitem__


def test_snippets(sieve, si, root):
    waveforms, times, truth = (
        np.load(root / f"data/tetrode/{name}.npy") for name in ("waveforms", "times", "truth")
    )
    frames = np.rint(times * RATE).astype(int)
    frames = [frames[:600], frames[600:] - frames[600]]
    pieces = np.split(waveforms.transpose(0, 2, 1), [600])
    snippets = getattr(si, "NumpySnippets", Snippets)(pieces, frames, RATE, nbefore=10)
    snippets.set_property("gain_to_uV", np.full(4, 2.0))
    sorting = sieve.sort_snippets(snippets)
    for segment, labels in enumerate(np.split(truth, [600])):
        for train in trains(sorting, segment):
            true_trains = [frames[segment][labels == unit] for unit in range(1, 6)]
            assert min(len(np.setxor1d(train, true)) for true in true_trains) < 0.15 * len(train)
    plain = [unit.amplitude for unit in sieve.sort(waveforms).units]
    assert_allclose(sorting.get_property("amplitude"), 2 * np.array(plain), 0.05, equal_nan=False)

    snippets.set_property("group", np.array([0, 0, 1, 1]))
    with pytest.raises(sieve.InputError, match="2 channel groups"):
        sieve.sort_snippets(snippets)


def test_the_examples(sieve, root, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(root / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (root / "docs/reference/python.md").read_text(), re.S
    ):
        exec(example, names)
    assert len(names["result"].units) == 5
    assert np.mean(names["near"].labels == names["afternoon"].labels) > 0.9
    assert names["good"].get_num_units() > 0
