"""A stream's folder as a result: reported on, exported, curated and tracked."""

import io

import numpy as np
import pytest
from conftest import Result
from helpers import read_table
from numpy.testing import assert_allclose, assert_array_equal

LEARN = {"stream.learn_spikes": 150, "stream.replay": 1}
TRACE = {"input.dtype": "int16", "input.channels": 8, "input.sample_rate": 25000, "input.groups": 4}
RECORDS = {"input.dtype": "int16", "input.channels": 4, "input.samples": 32}


def table(process):
    return np.genfromtxt(io.StringIO(process.stdout), delimiter=",")


def from_first_unit(answers):
    return answers[np.argmax(answers[:, 3] > 0) :]


@pytest.fixture(scope="module")
def frames(simulate):
    keys = {"kind": "recording", "groups": 2, "duration": 6, "units": 3, "firing_rate": 30}
    made = simulate({f"simulate.{key}": value for key, value in keys.items()})
    return (made.path / "recording.bin").read_bytes()


@pytest.fixture
def live(run, frames, tmp_path):
    folder = tmp_path / "live"
    return folder, table(run("stream", "-o", folder, settings=TRACE | LEARN, stdin=frames))


def test_the_result_and_its_export_have_the_answers(run, live):
    folder, answers = live
    process = run("report", folder)
    assert "good" in process.stdout
    run("export", folder, "phy")
    for group in 0, 1:
        own = from_first_unit(answers[answers[:, 2] == group])
        result = Result(folder / f"result/group-{group}", process)
        assert_array_equal(result.labels, own[:, 3])
        assert_allclose(result.times * 25000, own[:, 1])
        assert (result.path / "report.html").exists()
    exported = np.load(folder / "phy/spike_times.npy").ravel()
    assert set(answers[answers[:, 3] > 0, 1]) <= set(exported) <= set(answers[:, 1])


def test_a_stream_s_folder_is_tracked_by_its_result(run, live, tmp_path):
    folder, _ = live
    run("track", folder, folder, "-o", tmp_path / "cells")
    rows = read_table(tmp_path / "cells/tracks.csv")
    units = read_table(folder / "result/units.csv")
    good = {(unit["group"], unit["unit"]) for unit in units if unit["verdict"] == "good"}
    cells = {row["cell"] for row in rows if (row["group"], row["unit"]) in good}
    assert len(cells) == len(good) > 0


def test_a_curated_stream_gives_the_next_one_its_units(run, live, frames, tmp_path):
    folder, answers = live
    run("curate", folder, "--merge", "1:1,1:2", "-o", tmp_path / "curated")
    again = table(run("stream", "-m", tmp_path / "curated", settings=TRACE, stdin=frames))
    merged = answers[(answers[:, 2] == 1) & np.isin(answers[:, 3], [1, 2]), 1]
    units = again[(again[:, 2] == 1) & np.isin(again[:, 1], merged), 3]
    assert len(units) > 0.9 * len(merged) > 100
    assert np.mean(units == answers[answers[:, 2] == 1, 3].max() + 1) > 0.98


def test_a_resumed_run_adds_to_the_result(run, simulate, tmp_path):
    """The spikes are interleaved, and a kill has torn the last record."""
    waveforms = simulate({"simulate.spikes": 900, "simulate.units": 3}).waveforms
    first, second = (part.transpose(0, 2, 1).tobytes() for part in np.split(waveforms, [500]))
    keys = RECORDS | LEARN | {"input.layout": "interleaved"}
    before = table(run("stream", "-o", tmp_path, settings=keys, stdin=first))
    run("report", tmp_path)
    with (tmp_path / "spikes.live").open("ab") as file:
        file.write(b"torn")
    after = table(run("stream", "-m", tmp_path, "-o", tmp_path, settings=keys, stdin=second))
    result = Result(tmp_path / "result", run("curate", tmp_path, "-o", tmp_path / "curated"))
    assert_array_equal(result.labels, np.r_[before[150:, 3], after[:, 3]])
    assert_allclose(result.templates[0], waveforms[150:][result.labels == 1].mean(axis=0), atol=10)


def test_a_folder_without_its_spikes_is_refused(run, sort, frames, tmp_path):
    keys = TRACE | LEARN | {"stream.keep_spikes": 0}
    run("stream", "-o", tmp_path, settings=keys, stdin=frames[: len(frames) // 2])
    assert "stream.keep_spikes" in run("export", tmp_path, "phy", status=1).stderr
    assert "not a folder that" in run("report", tmp_path / "group-0", status=1).stderr
    (tmp_path / "short.live").write_bytes(b"spikesieve live\0" + bytes([255] * 24))
    assert "restore it" in sort(tmp_path / "short.live", status=1).stderr
