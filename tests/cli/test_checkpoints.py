"""Finished groups of a sort that was cut short. One process uses them if their folder exists."""

import json
import os

import numpy as np
import pytest
import rigs
from helpers import QUICK_SORT, untimed_snapshot


def sort_until_the_end_fails(run, paths, tmp_path):
    """A file in the place of the workspace fails the sort once all its groups are finished."""
    obstacle = keep_checkpoints(tmp_path)
    obstacle.touch()
    arguments = ["sort", *paths, *QUICK_SORT, "-o"]
    run(*arguments, tmp_path / "out", status=1)
    obstacle.unlink()
    return arguments


def keep_checkpoints(folder):
    """Makes the folder of checkpoints for folder/out, and returns the path of its workspace."""
    digest = 0xCBF29CE484222325
    for byte in b"/out":
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    workspace = folder / f".spikesieve-{os.geteuid()}-{digest:016x}"
    workspace.with_name(workspace.name + "-groups").mkdir()
    return workspace


@pytest.fixture
def cut_short(run, root, tmp_path):
    spikes = np.load(root / "data/tetrode/waveforms.npy")
    paths = [tmp_path / f"tetrode{number}.npy" for number in range(3)]
    for number, path in enumerate(paths):
        np.save(path, spikes[number::4] if number != 2 else spikes[:0])
    return sort_until_the_end_fails(run, paths, tmp_path)


def test_kept_groups_are_compared_as_in_an_unbroken_sort(run, simulate, tmp_path):
    made = simulate({"simulate.units": 3, "simulate.spikes": 1500})
    rows, ticks = made.waveforms.reshape(-1, 4, 32), (1e6 * made.times).astype(np.int64)
    kept = [made.truth > 0, np.arange(len(rows)) % 5 > 0]
    paths = [
        rigs.write_neuralynx(tmp_path / f"TT{number}.ntt", rows[own], ticks[own])
        for number, own in enumerate(kept)
    ]
    arguments = sort_until_the_end_fails(run, paths, tmp_path)
    assert "2 of the 2 groups are kept" in run(*arguments, tmp_path / "out").stderr
    run(*arguments, tmp_path / "whole")
    assert untimed_snapshot(tmp_path / "out") == untimed_snapshot(tmp_path / "whole")
    assert (tmp_path / "out/group-1/report.html").read_text().count("duplicate of unit") == 3


def test_kept_groups_give_the_result_of_an_unbroken_sort(run, cut_short, tmp_path):
    (first,) = tmp_path.glob(".*/*-0")
    first.with_suffix(".docket").touch()  # as format version 1 left them
    resumed = run(*cut_short, tmp_path / "out")
    assert "3 of the 3 groups are kept" in resumed.stderr
    assert resumed.stdout == run(*cut_short, tmp_path / "whole").stdout
    assert untimed_snapshot(tmp_path / "out") == untimed_snapshot(tmp_path / "whole")
    assert not list(tmp_path.glob(".*"))
    assert json.loads((tmp_path / "out/summary.json").read_text())["devices"]["apply"] == "cpu"


@pytest.mark.parametrize("name", ["labels.npy", "units.csv", "templates.npy", "spikes.csv"])
def test_a_group_that_has_lost_a_file_is_not_published(run, cut_short, tmp_path, name):
    (lost,) = tmp_path.glob(f".*/*-0/{name}")
    lost.unlink()
    assert "group 0 cannot be collected" in run(*cut_short, tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_file_that_was_cut_short_is_not_published(run, cut_short, tmp_path):
    (path,) = tmp_path.glob(".*/*-0/spikes.csv")
    os.truncate(path, 100)
    assert "spikes.csv has changed" in run(*cut_short, tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_another_setting_starts_afresh(run, cut_short, tmp_path):
    assert "are kept" not in run(*cut_short, tmp_path / "out", "-smotion.correct=false").stderr


def test_models_that_do_not_fit_are_refused_again(run, simulate, tmp_path):
    paths = [tmp_path / f"tetrode{number}.npy" for number in range(2)]

    def record(seed):
        for path in paths:
            np.save(path, simulate({"simulate.spikes": 600, "seed": seed}).waveforms)

    record(1)
    run("sort", *paths, "-o", tmp_path / "model")
    record(2)
    keep_checkpoints(tmp_path)
    for kept in False, True:
        told = run(
            "sort", *paths, "-m", tmp_path / "model", "-o", tmp_path / "out", status=1
        ).stderr
        assert "does not fit 2 of 2 groups" in told
        assert ("are kept" in told) == kept
