"""What format version 1 wrote must still open. If a test fails, mend the reader, not the files."""

import json
import shutil

import numpy as np
import pytest
from conftest import Result
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def kept(root, tmp_path):
    return shutil.copytree(root / "tests/fixtures/version-1", tmp_path / "kept")


@pytest.mark.parametrize("name", ["drifting", "result"])
def test_a_model_gives_its_stored_labels(sort, kept, name):
    result = sort(None, None, "-p", kept / name / "run.prm", "-m", kept / name)
    assert_array_equal(result.labels, np.load(kept / name / "labels.npy"))
    assert result.model["drift" if name == "drifting" else "recording"]


@pytest.mark.parametrize("name", ["drifting", "result"])
def test_a_run_prm_finds_the_same_units(sort, kept, name):
    """A later release may fit better, so the labels need only agree for the most part."""
    again, labels = (
        sort(None, None, "-p", kept / name / "run.prm"),
        np.load(kept / name / "labels.npy"),
    )
    assert again.summary["units"] == labels.max() > 1
    assert_allclose(np.bincount(again.labels)[1:], np.bincount(labels)[1:], rtol=0.1)


def test_a_result_is_exported(run, kept):
    process = run("export", kept / "result", "phy", "klusters", "wave_clus")
    assert "left out" not in process.stderr
    stored, phy = Result(kept / "result", process), Result(kept / "result/phy", process)
    assert_array_equal(phy.spike_clusters, stored.labels)
    assert_array_equal(phy.spike_times, np.rint(stored.times * stored.summary["sample_rate"]))
    assert_array_equal(np.loadtxt(kept / "result/klusters/recording.clu.1")[1:], stored.labels + 1)


def test_spikes_of_both_signs_are_aligned_as_they_were(run, sort, kept):
    run("export", kept / "both-signs", "phy")
    again = sort(None, None, "-p", kept / "both-signs/run.prm", "-m", kept / "both-signs")
    assert_allclose(again.features, np.load(kept / "both-signs/features.npy"), atol=0.01)
    assert again.model["alignment"]["shared_sign"]


def test_a_model_is_migrated_whole(sort, kept):
    old = json.loads((kept / "drifting/model.json").read_text())
    new = sort(None, None, "-p", kept / "drifting/run.prm", "-m", kept / "drifting").model
    owners = old["mixture"].pop("units")
    assert new["unit_table"] == [
        {
            "number": number,
            "components": [place for place, owner in enumerate(owners) if owner == number],
            "verdict": None,
            "parents": [],
        }
        for number in range(1, old["units"] + 1)
    ]
    del old["format_version"], old["drift"]["fingerprint"]
    for key, value in old.items():
        assert value.items() <= new[key].items() if isinstance(value, dict) else value == new[key]


@pytest.mark.parametrize("owner", [0, 99, 1.5, None])
def test_a_damaged_model_is_refused_by_its_own_field(sort, kept, owner):
    model = json.loads((kept / "drifting/model.json").read_text())
    model["mixture"]["units"][0] = owner
    (kept / "damaged.json").write_text(json.dumps(model))
    result = sort(kept / "waveforms.npy", None, "-m", kept / "damaged.json", status=1)
    assert "mixture.units" in result.stderr


def test_a_run_prm_with_a_model_applies_it_as_it_did(sort, kept):
    """Version 1 did not test a model, so it labelled even spikes of the other sign as they were."""
    np.save(kept / "waveforms.npy", -np.load(kept / "waveforms.npy"))
    path = kept / "drifting/run.prm"
    assert "converted" in sort(None, None, "-p", path, "-m", path.parent).stderr
    path.write_text(path.read_text().replace('model = ""', 'model = "model.json"'))
    repeated = sort(None, None, "-p", path)
    assert "converted" not in repeated.stderr
    written = (repeated.path / "run.prm").read_text()
    assert 'check_model = "false"' in written and 'correct = "false"' in written
    path.write_text(written.replace("format_version = 3", "format_version = 4"))
    assert "use a newer one" in sort(None, None, "-p", path, status=2).stderr
