"""--force replaces a result only as long as nobody has changed it."""

import json
import os
import shutil
import zlib

import numpy as np
import pytest

QUICK = {"cluster.method": "kmeans", "cluster.k": 3}


@pytest.fixture(scope="module")
def spikes(simulate):
    return simulate({"simulate.spikes": 600}).path / "waveforms.npy"


def merge_units(path):
    labels = np.load(path)
    np.save(path, np.where(labels == 2, 1, labels).astype(np.int32))


def add_a_note(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"note": "rat 7"}))


def add_a_line(path):
    path.write_text(path.read_text() + "\n")


EDITS = {
    "labels.npy": merge_units,
    "summary.json": add_a_note,
    "model.json": add_a_note,
    "units.csv": add_a_line,
    "run.prm": add_a_line,
    "times.npy": lambda path: np.save(path, np.arange(600.0)),
}


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.parametrize("group", ["", "group-1/"])
def test_an_edited_file_is_kept(run, spikes, tmp_path, name, group):
    inputs = [spikes, shutil.copy(spikes, tmp_path)] if group else [spikes]
    command = ["sort", *inputs, "-o", tmp_path / "out", "--force"]
    run(*command, settings=QUICK)
    path = tmp_path / "out" / group / name
    EDITS[name](path)
    edited = path.read_bytes()
    assert f"{group}{name}, which has changed" in run(*command, settings=QUICK, status=1).stderr
    assert "has changed" in run("simulate", *command[-3:], status=1).stderr
    assert path.read_bytes() == edited


def test_a_copy_or_a_result_with_a_file_moved_away_is_replaced(run, sort, spikes, tmp_path):
    out = shutil.copytree(sort(spikes, QUICK).path, tmp_path / "out", copy_function=shutil.copy)
    os.utime(out / "summary.json", (0, 0))
    (out / "labels.npy").unlink()
    run("sort", spikes, "-o", out, "--force", settings=QUICK)


def test_a_large_file_has_its_checksum_and_an_edit_in_place_shows(run, tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(70_000, 64)).astype("f4"))
    command = ["sort", tmp_path / "rows.npy", "-o", tmp_path / "out", "--force"]
    settings = QUICK | {"input.kind": "features", "cluster.k": 1, "compute.threads": 3}
    run(*command, settings=settings)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert set(summary["checksums"]) == set(os.listdir(tmp_path / "out"))
    assert list(summary["modified"]) == ["features.npy"]
    for name in set(summary["checksums"]) - {"summary.json"}:
        assert int(summary["checksums"][name], 16) == zlib.crc32(
            (tmp_path / "out" / name).read_bytes()
        )
    rows = np.loadtxt(tmp_path / "out/spikes.csv", delimiter=",", skiprows=1, usecols=0)
    assert np.array_equal(rows, np.arange(70_000))
    with open(tmp_path / "out/features.npy", "r+b") as file:
        file.seek(5_000_000)
        file.write(b"edit")
    assert "features.npy, which has" in run(*command, settings=settings, status=1).stderr


@pytest.mark.parametrize("name", [None, "labels.npy", "units.csv"])
def test_a_result_of_format_version_1(run, root, spikes, tmp_path, name):
    """It has no checksums, so an edit shows in the counts of labels or in a later date."""
    out = tmp_path / "out"
    shutil.copytree(root / "tests/fixtures/version-1/result", out, copy_function=shutil.copy)
    if name:
        EDITS[name](out / name)
    for path in out.iterdir():
        os.utime(path, (0, 60 if path.name == name == "units.csv" else 0))
    process = run("sort", spikes, "-o", out, "--force", settings=QUICK, status=1 if name else 0)
    assert not name or f"{name}, which has changed" in process.stderr
