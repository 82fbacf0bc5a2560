"""A stream whose input stops suiting its model, or was never what its first second showed."""

import io
import resource

import numpy as np
import pytest
from helpers import raw_settings_for
from neurons import accuracies, neuron, together
from wires import SECONDS, THREE, Rig

RECORDS = {"input.dtype": "float32", "input.channels": 4, "input.samples": 32, "stream.replay": 1}
CHANGE = 1000
DRIFT = np.array([1.4, 0.6, 1.35, 0.65])
CHANGES = {
    "gain": lambda values: 2 * values,
    "sign": lambda values: -0.3 * values,
    "wires": lambda values: values[:, [1, 2, 3, 0]],
}


def columns(process):
    """Each answer's time, if it has one, and its unit."""
    table = np.genfromtxt(io.StringIO(process.stdout), delimiter=",")
    return table[:, 1], table[:, 3].astype(int)


@pytest.fixture(scope="module")
def spikes(sort):
    waveforms = together(*(neuron(i, 750, size=12 + 3 * i) for i in range(4)))[0]
    return waveforms, sort(waveforms)


@pytest.fixture(scope="module")
def answer(run, spikes):
    def answer_spikes(*parts, settings=None):
        data, keys = np.concatenate(parts).astype("f4").tobytes(), RECORDS | (settings or {})
        process = run("stream", "-m", spikes[1].path, settings=keys, stdin=data)
        return columns(process)[1], process.stderr

    return answer_spikes


@pytest.mark.parametrize("adapt", [0, 1])
@pytest.mark.parametrize("change", CHANGES)
def test_spikes_are_converted_and_converted_back(answer, spikes, change, adapt):
    (first, second, third), right = np.split(spikes[0], 3), spikes[1].labels
    units, notes = answer(first, CHANGES[change](second), third, settings={"stream.adapt": adapt})
    assert notes.count("converted to suit") == 2
    assert np.mean(units == right) > 0.8
    assert np.sum((units != right) & (units > 0)) < 2 * 32  # the running mean's memory, twice
    assert np.mean(units[-600:] == right[-600:]) > 0.99


def test_foreign_spikes_get_no_unit_until_the_own_return(answer, spikes):
    foreign = together(*(neuron(i, 200, size=14) for i in range(10, 15)))[0]
    parts = spikes[0][:CHANGE], foreign, spikes[0][CHANGE:]
    units, notes = answer(*parts)
    assert "unit 0 until they fit again" in notes
    assert "fit the model again" in notes
    assert not units[CHANGE + 250 : 2 * CHANGE].any()
    assert np.array_equal(units[2 * CHANGE + 150 :], spikes[1].labels[CHANGE + 150 :])
    unwatched, notes = answer(*parts, settings={"input.check_model": 0})
    assert unwatched[CHANGE + 250 : 2 * CHANGE].any()
    assert len(notes.splitlines()) == 1


def drifting(waveforms, gains):
    """The neurons three times over, as their size on each wire slowly changes by these factors."""
    waveforms = np.tile(waveforms, (3, 1, 1))
    return waveforms * np.linspace(np.ones(4), gains, len(waveforms))[:, :, None]


@pytest.mark.parametrize("change", CHANGES)
def test_slow_drift_is_answered_and_a_change_after_it_is_converted(answer, spikes, change):
    slow = drifting(spikes[0], DRIFT)
    moved = spikes[0] * DRIFT[:, None]
    units, notes = answer(slow, CHANGES[change](moved))
    unwatched = answer(slow, moved, settings={"input.check_model": 0})[0]
    assert np.mean(unwatched[-3000:] == spikes[1].labels) > 0.9
    assert np.mean((units == unwatched)[: len(slow)]) > 0.99
    assert np.mean((units == unwatched)[-2000:]) > 0.97
    assert notes.count("have drifted from the model") == notes.count("converted to suit") == 1


@pytest.mark.parametrize("before", [0, CHANGE])
def test_as_large_a_change_at_once_gets_no_unit(answer, spikes, before):
    units, notes = answer(spikes[0][:before], spikes[0] * DRIFT[:, None])
    assert "unit 0 until they fit again" in notes
    assert not units[before + 500 :].any()


def test_foreign_spikes_get_no_unit_after_drift(answer, spikes):
    foreign = together(*(neuron(i, 400, size=14) for i in range(10, 15)))[0]
    units = answer(drifting(spikes[0], DRIFT), foreign, spikes[0])[0]
    assert not units[-5000 + 640 : -3000].any()  # a sample, the wait after it, and half the next
    assert np.array_equal(units[-2500:], spikes[1].labels[-2500:])


def test_drift_that_confuses_the_units_gets_no_unit(run, sort):
    """Two neurons differ only in size, and the smaller grows to what the larger was."""
    pair, _, truth = together(*(neuron(0, 1500, size=size) for size in (12, 24)))
    shapes = np.array([pair[truth == unit].mean(axis=0) for unit in (1, 2)])[truth - 1]
    grown = np.tile(pair - shapes, (3, 1, 1)) + drifting(shapes, np.full(4, 3))
    data = grown.astype("f4").tobytes()
    process = run("stream", "-m", sort(pair).path, settings=RECORDS, stdin=data)
    assert "confuses its units" in process.stderr
    assert not columns(process)[1][-1000:].any()


def test_a_burst_of_artefacts_costs_few_spikes(answer, spikes):
    burst = np.random.default_rng(0).normal(0, 1500, (300, 4, 32))
    units = answer(spikes[0][:CHANGE], burst, spikes[0][CHANGE:])[0]
    assert not units[CHANGE : CHANGE + 300].any()
    assert np.sum(np.delete(units, np.s_[CHANGE : CHANGE + 300]) != spikes[1].labels) < 150


def test_a_neuron_that_the_first_fit_hid_in_another_gets_its_own_number(run):
    """The features are those of the first 100 spikes, which limits the accuracy."""
    common, rare = neuron(0, 6000, size=7, seconds=600), neuron(3, 500, size=6, seconds=600)
    waveforms, _, truth = together(common, rare, neuron(2, 1500, size=20, seconds=600))
    scores = []
    for adapt in 0, 1:
        keys = RECORDS | {"stream.learn_spikes": 100, "stream.adapt": adapt}
        units = columns(run("stream", settings=keys, stdin=waveforms.astype("f4").tobytes()))[1]
        scores.append(accuracies(truth[4000:], units[4000:]).min())
    assert scores[0] < 0.5
    assert scores[1] > 0.7


def test_groups_that_learn_at_once_do_not_hang_under_an_address_limit(run, spikes):
    records = np.zeros(2400, [("group", "<i4"), ("values", "<f4", (4, 32))])
    records["group"], records["values"] = np.arange(2400) % 8, spikes[0][:2400]
    keys = RECORDS | {"stream.groups": 1, "stream.learn_spikes": 250, "stream.replay": 0}
    process = run(
        "stream",
        settings=keys,
        stdin=records.tobytes(),
        status=None,
        timeout=60,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20)),
    )
    assert process.returncode == 1 or process.stdout.count("\n") == 2400


@pytest.fixture(scope="module")
def rig():
    return Rig()


@pytest.fixture(scope="module")
def live(run, rig):
    def stream_frames(frames, *arguments):
        keys = rig.settings | {"stream.learn_spikes": 200, "stream.replay": 1}
        data = np.rint(frames).astype("<i2").tobytes()
        process = run("stream", *arguments, settings=keys, stdin=data)
        samples, units = columns(process)
        return samples / rig.rate, units, process.stderr

    return stream_frames


@pytest.fixture(scope="module")
def model(sort, rig, fresh_path):
    rig.frames.tofile(path := fresh_path(".bin"))
    result = sort(path, rig.settings)
    return result.path, rig.match(result.times, result.labels)[0]


def lose_a_value(frames):
    return np.roll(frames, -1)


@pytest.mark.parametrize("change", [*CHANGES.values(), lose_a_value])
def test_a_trace_is_converted(live, rig, model, change):
    before, after = np.split(rig.trace, [7 * rig.rate])
    times, units, notes = live(np.r_[before, change(after)], "-m", model[0])
    numbers, accuracy = rig.match(times, units, start=SECONDS - 6)
    assert numbers == model[1]
    assert accuracy > 0.95
    assert ("lost 1 value" in notes) == (change is lose_a_value)


@pytest.mark.parametrize("factor", [0.001, 0.5, 8])
def test_the_first_seconds_set_no_threshold_for_good(live, rig, factor):
    frames = rig.trace.copy()
    frames[: 2 * rig.rate] *= factor
    assert rig.match(*live(frames)[:2], start=SECONDS - 6)[1] > 0.9


@pytest.mark.parametrize(("seconds", "told"), [(1, "is taken back"), (7, "learnt again")])
def test_a_wire_that_recovers_is_taken_back(live, seconds, told):
    """The last neuron shows only on that wire."""
    rig = Rig([*THREE[:2], (150, 0.15, [0, 0, 0, 1])])
    rig.trace[: int((seconds + 0.1) * rig.rate), 3] = 0
    times, units, notes = live(np.tile(rig.trace, (2, 1))[: 30 * rig.rate])
    assert told in notes
    numbers, accuracy = rig.match(times, units, start=SECONDS - 3)
    assert accuracy > 0.9
    assert numbers[:2] == rig.match(times, units, start=15, stop=16)[0][:2]


def test_a_neuron_of_the_other_sign_is_found_however_late(live):
    rig = Rig()
    early = rig.trace[: 7 * rig.rate].copy()
    rig.trains.append(rig.fire(-170, 0.15, [0.3, 0.2, 1, 0.5]))
    rig.trace[: len(early)] = early
    times, units, notes = live(rig.trace)
    assert "both signs" in notes
    assert rig.match(times, units, start=SECONDS - 4)[1] > 0.9


@pytest.mark.parametrize(("groups", "lost"), [(4, 6), (1, 1)])
def test_values_lost_from_several_groups_are_allowed_for(run, sort, fresh_path, groups, lost):
    """On separate wires, a neighbour's neuron is near enough to pass the test of the fit."""
    wires = [[(200, 0.15, [1])], [(140, 0.2, [1])], [(260, 0.12, [1])]]
    others = [(height, 1.2 * width, gains[::-1]) for height, width, gains in THREE]
    rigs = map(Rig, wires if groups == 1 else [THREE, others])
    frames = np.hstack([np.roll(rig.frames[:200_000], 999 * i, 0) for i, rig in enumerate(rigs)])
    frames.tofile(path := fresh_path(".bin"))
    keys = raw_settings_for(frames, 20000) | {"input.groups": groups}
    model = sort(path, keys).path
    damaged = np.delete(frames.ravel(), np.arange(lost) + frames[:50_000].size + 1)
    whole, cut = (
        run("stream", "-m", model, settings=keys | {"stream.replay": 1}, stdin=data.tobytes())
        for data in (frames, damaged)
    )
    assert f"has lost {lost} value" in cut.stderr
    assert "has lost" not in whole.stderr
    right, found = (
        {(time, unit) for time, unit in zip(*columns(process), strict=True) if time > 150_000}
        for process in (whole, cut)
    )
    assert len(right & found) > 0.97 * len(right | found) > 50


def test_an_after_wave_is_no_second_spike(live):
    rig = Rig([(1200, 0.35, [1, 0.6, 0.3, 0.1])])
    times, units, _ = live(rig.trace)
    assert len(times) < 1.1 * len(rig.trains[0])
    assert rig.match(times, units, start=SECONDS - 6)[1] > 0.95


@pytest.mark.parametrize("given", [False, True])
def test_stimuli_and_lost_packets_get_no_neurons_number(live, rig, model, given):
    trace = rig.trace + 700
    starts = np.arange(1, 100)[:, None] * 4321
    trace[starts + np.arange(10)] += np.outer(np.repeat([-8000, 8000], 5), [1, 0.8, 1.1, 0.9])
    trace[starts + 2000 + np.arange(16)] = 0
    times, units, _ = live(trace, *["-m", model[0]] * given)
    numbers, accuracy = rig.match(times, units, start=SECONDS - 12)
    assert accuracy > 0.9
    at_stimulus = np.abs(times * rig.rate - starts - 5).min(axis=0) < 10
    assert not np.isin(units[at_stimulus], numbers).any()


def test_a_dead_wire_is_no_reason_to_learn_again(live):
    """Without its largest wire, the last neuron seems to have the other sign."""
    rig = Rig([*THREE[:2], (250, 0.15, [-0.5, 0, 0, 1])])
    rig.trace[7 * rig.rate :, 3] = 0
    times, units, notes = live(rig.trace)
    assert "learnt again" not in notes
    before, after = (rig.match(times, units, start, start + 1)[0] for start in (6, SECONDS - 1))
    assert before[:2] == after[:2]


def test_an_adapting_model_is_left_to_follow_a_small_step_in_size(answer, spikes):
    first, second = np.split(spikes[0], 2)
    units, notes = answer(first, 0.78 * second, settings={"stream.adapt": 1})
    assert "converted" not in notes
    assert np.mean(units[-600:] == spikes[1].labels[-600:]) > 0.98
