"""What `sort -m` makes of spikes that are not like those of the model."""

import re

import numpy as np
import pytest

RAW = {"input.format": "raw", "input.dtype": "float32", "input.sample_rate": 25000}


@pytest.fixture(scope="module")
def made(simulate):
    return simulate({"simulate.spikes": 3000, "simulate.units": 6, "simulate.amplitude": 200})


@pytest.fixture(scope="module")
def monday(sort, made):
    return sort(made.waveforms[:2000])


@pytest.fixture(scope="module")
def tuesday(made):
    return made.waveforms[2000:].astype(np.float32)


@pytest.fixture(scope="module")
def other_animal(simulate):
    settings = {"simulate.spikes": 1000, "simulate.units": 6, "simulate.amplitude": 200}
    return simulate(settings | {"seed": 2}).waveforms


CHANGES = {
    "the other sign": lambda rows: -rows,
    "times the scale": lambda rows: rows * 0.195,
    "wires in the order 1, 0, 3, 2": lambda rows: rows[:, [1, 0, 3, 2]],
    "sign and .* scale and .* order 1, 2, 3, 0": lambda rows: rows[:, [1, 2, 3, 0]] * -2,
}


@pytest.mark.parametrize("told", CHANGES)
def test_a_certain_change_is_converted(sort, monday, tuesday, told):
    plain, rows = sort(tuesday, None, "-m", monday.path), CHANGES[told](tuesday)
    assert plain.model == monday.model
    result = sort(rows, None, "-m", monday.path)
    assert re.search(told, result.stderr)
    assert np.mean(result.labels == plain.labels) > 0.99
    again = sort(rows, None, "-m", result.path)
    assert "converted" not in again.stderr
    assert np.array_equal(again.labels, result.labels)


def test_the_fitted_spikes_with_the_other_sign_keep_their_labels(sort, made, monday):
    assert np.array_equal(
        sort(-made.waveforms[:2000], None, "-m", monday.path).labels, monday.labels
    )


def test_another_animal_is_refused_unless_the_test_is_off(sort, monday, other_animal):
    assert "another animal" in sort(other_animal, None, "-m", monday.path, status=1).stderr
    forced = sort(other_animal, {"input.check_model": "false"}, "-m", monday.path)
    assert forced.model == monday.model


def test_one_electrode_that_does_not_fit_gets_new_units(sort, run, made, other_animal, tmp_path):
    def session(day, *arrays):
        (tmp_path / day).mkdir()
        for number, rows in enumerate(arrays):
            np.save(tmp_path / day / f"tetrode{number}.npy", rows)
        return sorted((tmp_path / day).iterdir())

    own = made.waveforms
    model = sort(None, None, *session("a", own[:1000], own[:1000])).path
    result = sort(None, None, *session("b", own[2000:], other_animal), "-m", model)
    kept, new = (np.load(result.path / f"group-{number}/labels.npy") for number in (0, 1))
    assert "so they get new units" in result.stderr
    assert kept.max() == 6
    assert np.mean(new > 6) > 0.98
    refused = sort(None, None, *session("c", other_animal, other_animal), "-m", model, status=1)
    assert "does not fit 2 of 2 groups" in refused.stderr


@pytest.mark.parametrize(("silent", "drift"), [(1, 0), (3, 0), (2, 0.12), (5, 0.12)])
def test_a_neuron_that_was_silent_gets_a_new_number(sort, made, tuesday, silent, drift):
    """Another neuron falls silent in its turn, and each wire's amplitude drifts."""
    before, after = made.truth[:2000], made.truth[2000:]
    first = sort(made.waveforms[:2000][before != silent])
    numbers = np.zeros(7, int)
    numbers[before[before != silent]] = first.labels
    numbers[silent] = first.summary["units"] + 1
    wires = 1 + drift * np.float32([1, -1, 0.5, -0.5])[:, None]
    second = sort((tuesday * wires)[after != 6], None, "-m", first.path)
    assert f"unit {numbers[silent]} is new" in second.stderr
    assert np.mean(second.labels == numbers[after[after != 6]]) > 0.98


def test_units_that_drifted_overnight_are_followed(sort, made, monday, tuesday):
    numbers = np.zeros(7, int)
    numbers[made.truth[:2000]] = monday.labels
    second = sort(tuesday * np.float32([1.12, 0.88, 1.06, 0.94])[:, None], None, "-m", monday.path)
    assert "moved to follow the drift" in second.stderr
    assert np.mean(second.labels == numbers[made.truth[2000:]]) > 0.99


def test_a_recording_is_converted_and_gets_new_units(sort, simulate, fresh_path):
    def sort_frames(frames, *arguments, **options):
        frames.astype(np.float32).tofile(path := fresh_path(".bin"))
        return sort(path, RAW | {"input.channels": 4}, *arguments, **options)

    def record(seed):
        settings = {"simulate.kind": "recording", "simulate.duration": 12, "seed": seed}
        path = simulate(settings | {"simulate.firing_rate": 15}).path / "recording.bin"
        return np.fromfile(path, np.int16).reshape(-1, 4)

    frames = record(1)
    first = sort_frames(frames)
    changed = sort_frames(frames[:, [0, 2, 1, 3]] * -4.0, "-m", first.path)
    assert "other sign" in changed.stderr and "order 0, 2, 1, 3" in changed.stderr
    counts = [np.bincount(result.labels)[1:] for result in (first, changed)]
    np.testing.assert_allclose(*counts, rtol=0.05)
    assert "another animal" in sort_frames(record(2), "-m", first.path, status=1).stderr


def test_a_recording_takes_the_folder_of_a_stream(run, sort, two_tetrodes, tmp_path):
    (path := tmp_path / "rec.bin").write_bytes(two_tetrodes.astype(np.float32).tobytes())
    settings = RAW | {"input.channels": 8, "input.groups": 4}
    first = sort(path, settings)
    live = tmp_path / "live"
    run("stream", "-m", first.path, "-o", live, settings=settings, stdin=path.read_bytes())
    again = sort(path, settings, "-m", live)
    for name in "group-0/labels.npy", "group-1/labels.npy":
        assert np.array_equal(np.load(again.path / name), np.load(first.path / name))
