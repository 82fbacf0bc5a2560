"""What format version 2 wrote must still open. If a test fails, fix the reader, not the files."""

import json
import shutil

import numpy as np
import pytest
from conftest import Result
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def kept(root, tmp_path):
    return shutil.copytree(root / "tests/fixtures", tmp_path / "kept") / "version-2"


@pytest.mark.parametrize("name", ["curated", "result"])
def test_a_model_gives_its_stored_labels_and_units(sort, kept, name):
    result = sort(None, None, "-p", kept / name / "run.prm", "-m", kept / name)
    assert_array_equal(result.labels, np.load(kept / name / "labels.npy"))
    stored = json.loads((kept / name / "model.json").read_text())
    assert result.model["unit_table"] == stored["unit_table"]
    if name == "curated":
        assert result.summary["drift_session"] == 1
        assert ",multi-unit,curated" in (result.path / "units.csv").read_text()


def test_a_run_prm_finds_the_same_units(sort, kept):
    again = sort(None, None, "-p", kept / "result/run.prm")
    labels = np.load(kept / "result/labels.npy")
    assert_allclose(np.bincount(again.labels)[1:], np.bincount(labels)[1:], rtol=0.1)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_run_prm_keeps_its_filter(sort, kept, version):
    """Its filter.low is the frequency of the Butterworth stage, which the model's `low` gives."""
    path = kept.parent / f"version-{version}/result/run.prm"
    assert sort(None, None, "-p", path).model["recording"]["low"] == 300
    path.write_text(path.read_text().replace("low = 300", "low = 55"))
    again = sort(None, None, "-p", path)
    assert again.model["recording"]["low"] == 55
    assert sort(None, None, "-p", again.path / "run.prm").model == again.model
    assert sort(None, {"filter.low": 300}, "-p", path).model["recording"]["low"] < 200


def test_a_run_prm_of_version_3_gives_the_filter_that_it_gave(sort, kept):
    result = sort(None, None, "-p", kept.parent / "version-3/run.prm")
    assert result.model["recording"]["low"] == pytest.approx(145.50, abs=0.01)


def test_a_result_is_curated_and_exported(run, kept):
    run("curate", kept / "result", "--merge", "1,2", "-o", kept / "merged")
    assert_array_equal(np.load(kept / "merged/labels.npy"), 3)
    process = run("export", kept / "result", "phy")
    assert "left out" not in process.stderr
    phy = Result(kept / "result/phy", process)
    assert_array_equal(phy.spike_clusters, np.load(kept / "result/labels.npy"))


def test_the_checksums_show_the_one_edited_file(run, kept):
    command = ["simulate", "-s", "simulate.spikes=10", "-o", kept / "result", "--force"]
    assert "run.prm, which has changed" in run(*command, status=1).stderr
    (kept / "result/run.prm").unlink()
    run(*command)
