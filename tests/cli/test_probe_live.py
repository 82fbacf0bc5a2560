"""Sorting a dense probe's signal live, with the model of an offline sort."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import Result
from probes import RATE, are_near, make_scene, paired, swing


@pytest.fixture(scope="module")
def live(run):
    def stream_frames(frames, model, settings=None):
        keys = {"input.dtype": frames.dtype.name} | (settings or {})
        process = run("stream", "-m", model.path, settings=keys, stdin=frames.tobytes())
        rows = np.array([line.split(",")[1:4:2] for line in process.stdout.splitlines()], int)
        return SimpleNamespace(samples=rows[:, 0], labels=rows[:, 1], notes=process.stderr)

    return stream_frames


def test_a_stream_follows_the_motion_under_the_same_numbers(moving, moving_result, live):
    accuracies, labels = paired(moving, live(moving.frames, moving_result))
    offline, offline_labels = paired(moving, moving_result)
    assert accuracies.mean() > offline.mean() - 0.03
    assert np.array_equal(labels, offline_labels)


def test_a_streams_spikes_depend_on_neither_threads_nor_type(still, still_result, live):
    frames = still.frames[:RATE]
    one = live(frames, still_result, {"compute.threads": 1})
    other = live(frames.astype("i4"), still_result, {"compute.threads": 3})
    assert are_near(still_result.samples[still_result.samples < RATE], one.samples, 1).mean() > 0.95
    assert np.array_equal(one.samples, other.samples)
    assert np.array_equal(one.labels, other.labels)


def test_a_streams_folder_is_reported_on_exported_and_curated(run, moving, moving_result, tmp_path):
    """The stream is resumed after a kill that cost it the last of its waveforms."""
    keys, folder = {"input.dtype": "int16"}, tmp_path / "live"
    first, second = (part.tobytes() for part in np.split(moving.frames[: 6 * RATE], 2))
    text = run("stream", "-m", moving_result.path, "-o", folder, settings=keys, stdin=first).stdout
    os.truncate(folder / "waveforms.live", (folder / "waveforms.live").stat().st_size - 50_000)
    text += run("stream", "-m", folder, "-o", folder, settings=keys, stdin=second).stdout
    answers = np.loadtxt(text.splitlines(), delimiter=",", usecols=3)
    result = Result(folder / "result", run("report", folder))
    assert np.array_equal(result.labels, answers)
    assert result.times[-1] > 5.9
    depth = moving.contacts[:, 1].mean()
    motion = np.load(result.path / "motion.npy").mean(axis=1)
    assert abs(motion[-1] - motion[0] - swing(5.75, depth) + swing(0.25, depth)) < 3
    for unit in paired(moving, moving_result)[1] - 1:
        offline = moving_result.templates[unit].ravel()
        assert np.corrcoef(result.templates[unit].ravel(), offline)[0, 1] > 0.8

    run("export", folder, "phy")
    assert len(np.load(folder / "phy/spike_times.npy")) == len(answers)
    curated = Result(
        tmp_path / "new", run("curate", folder, "--merge", "1,2", "-o", tmp_path / "new")
    )
    merged = len(result.templates) + 1
    assert np.array_equal(curated.labels, np.where(np.isin(answers, [1, 2]), merged, answers))
    again = run("stream", "-m", curated.path, settings=keys, stdin=first[: len(first) // 3]).stdout
    assert merged in np.loadtxt(again.splitlines(), delimiter=",", usecols=3)


@pytest.fixture(scope="module")
def shuffled(sort_scene):
    """The scene's neurons are alike. In order of depth, shifted channels would pass for motion."""
    scene = make_scene(channels=20, neurons=6, seconds=5, rate=30)
    order = np.random.default_rng(0).permutation(20)
    scene = replace(scene, frames=scene.frames[:, order], contacts=scene.contacts[order])
    return scene.frames, sort_scene(scene)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda frames: np.roll(frames, -1), "has lost 1 value"),
        (lambda frames: -frames, "has changed its sign"),
        (lambda frames: frames[:, ::-1], None),
    ],
)
def test_a_stream_gives_no_wrong_units_after_a_change(shuffled, live, change, told):
    frames, result = shuffled
    answers = live(np.r_[frames[: RATE // 4], change(frames[RATE // 4 :])], result)
    assert "do not explain most of the large spikes" in answers.notes
    assert told in answers.notes if told else "fit the model again" not in answers.notes
    units = dict(zip(result.samples, result.labels, strict=True))
    given = (answers.samples > RATE) & (answers.labels > 0)
    right = [units.get(sample) for sample in answers.samples[given]] == answers.labels[given]
    assert right.sum() > 0.95 * given.sum() > 50 if told else not given.any()


def test_a_stream_converts_the_first_gain_and_no_later_one(still, still_result, live):
    frames = still.frames[: 4 * RATE] * np.float32(0.195)
    frames[2 * RATE :] *= 2
    answers = live(frames, still_result)
    units = dict(zip(answers.samples, answers.labels, strict=True))
    middle = abs(still_result.samples - 1.5 * RATE) < 0.4 * RATE
    found = [units.get(sample) for sample in still_result.samples[middle]]
    assert np.mean(found == still_result.labels[middle]) > 0.9
    assert not answers.labels[answers.samples > 2.3 * RATE].any()
