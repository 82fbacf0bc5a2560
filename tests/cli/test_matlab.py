"""MATLAB files, against SciPy and h5py, and which axis of an array counts the spikes."""

import struct

import numpy as np
import pytest
import rigs
from helpers import assert_same_values
from rigs import save_hdf5
from scipy.io import loadmat, savemat

WIRE, TETRODE = rigs.make_spikes(150, 1, 32) * 1.0, rigs.make_spikes(150, 4, 32) * 1.0


def save_compressed(path, variables):
    savemat(path, variables, do_compression=True)


@pytest.mark.parametrize("save", [savemat, save_compressed, save_hdf5])
def test_wave_clus(read_back, tmp_path, save):
    path, index = tmp_path / "CSC5_spikes.mat", np.arange(40) * 12.345
    par = {"sr": 24000, "w_pre": 8, "w_post": 24}
    save(
        path,
        {"psegment": np.ones(20000), "spikes": TETRODE[:40].reshape(40, -1)}
        | {"index": index, "par": par},
    )
    result = read_back(path)
    assert_same_values(result.values, TETRODE[:40])
    assert np.array_equal(result.times, index / 1e3)
    assert (result.summary["group"], result.model["sample_rate"]) == (5, 24000)


def test_a_wave_clus_folder_with_quiet_channels(sort, tmp_path):
    for count in (0, 1, 150):
        spikes = {"spikes": WIRE[:count, 0], "index": np.arange(count) * 20.0}
        savemat(tmp_path / f"ch{count}_spikes.mat", spikes | {"psegment": np.ones(20000)})
    savemat(tmp_path / "times_ch1.mat", spikes)
    groups = sort(tmp_path).summary["groups"]
    assert [(group["group"], group["spikes"]) for group in groups] == [(0, 0), (1, 1), (150, 150)]


@pytest.mark.parametrize(
    ("array", "spikes"),
    [
        (WIRE[:, 0], WIRE),
        (WIRE[:, 0].T.astype(np.int16), WIRE),
        (WIRE.T.astype(np.float32), WIRE),
        (TETRODE, TETRODE),
        (TETRODE.T, TETRODE),
        (TETRODE.transpose(1, 2, 0), TETRODE),
        (TETRODE.transpose(1, 0, 2), TETRODE),
    ],
)
def test_any_orientation_is_read_and_repeats(read_back, sort, tmp_path, array, spikes):
    savemat(tmp_path / "a.mat", {"w": array, "labels": np.ones(150), "note": "text"})
    result = read_back(tmp_path / "a.mat")
    assert_same_values(result.values, spikes)
    assert_same_values(sort(None, None, "-p", result.path / "run.prm").features, result.features)


def test_doubt_lists_the_choices(read_back, sort, tmp_path):
    path = tmp_path / "a.MAT"
    save_compressed(path, {"few": WIRE[:20, 0], "unit": {"waves": TETRODE}})
    assert "one of few (20 x 32), unit.waves (150 x 4 x 32)" in sort(path, status=1).stderr
    chosen = read_back(path, {"input.variable": "unit.waves"})
    assert_same_values(chosen.values, TETRODE)
    assert_same_values(sort(None, None, "-p", chosen.path / "run.prm").features, chosen.features)
    few = {"input.variable": "few"}
    assert "first for 20 spikes or last for 32" in sort(path, few, status=1).stderr
    assert_same_values(read_back(path, few | {"input.spike_axis": "rows"}).values, WIRE[:20])


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.txt", np.savetxt)])
def test_no_other_file_is_sorted_crosswise(read_back, sort, tmp_path, name, save):
    save(tmp_path / name, WIRE[:, 0].T)
    assert "last for 150" in sort(tmp_path / name, status=1).stderr
    assert_same_values(read_back(tmp_path / name, {"input.spike_axis": "columns"}).values, WIRE)


@pytest.mark.parametrize(
    ("name", "variable", "axes"),
    [
        ("carlson/Noisewaveforms_1.mat", "Spike", (1, 0)),
        ("hc1/d533101.mat", "ec_spikes", (2, 0, 1)),
        ("martinez/GTthrAligned1.mat", "GTthrAligned", (0, 1)),
        ("matlab/ldadp_Sample.mat", "this_waveforms", (0, 1)),
    ],
)
def test_real_files_agree_with_scipy(read_back, shared, name, variable, axes):
    path = shared / "data" / name
    assert_same_values(read_back(path).values.squeeze(), loadmat(path)[variable].transpose(axes))


def test_a_real_hdf5_file_agrees_with_h5py(read_back, shared):
    import h5py

    path = shared / "data/matlab/v73_qualityMetricDetailsforGUI.mat"
    result = read_back(path, {"input.variable": "forGUI.tempWv", "input.spike_axis": "first"})
    with h5py.File(path) as file:
        assert_same_values(result.values[:, 0], file["forGUI/tempWv"][()].T)


def test_a_long_vector_is_a_recording(sort, tmp_path):
    trace = np.random.default_rng(0).normal(0, 3, (100, 480))
    trace[:, 200:232] -= WIRE[:100, 0]
    savemat(tmp_path / "a.mat", {"data": trace.ravel(), "sr": 24000})
    np.save(tmp_path / "a.npy", trace.ravel())
    result, plain = sort(tmp_path / "a.mat"), sort(tmp_path / "a.npy", {"input.sample_rate": 24000})
    assert len(result.times) >= 100
    assert np.array_equal(result.times, plain.times)


@pytest.mark.parametrize("save", [savemat, save_compressed, save_hdf5])
def test_a_file_cut_short_is_refused_in_one_line(sort, tmp_path, save):
    path = tmp_path / "a.mat"
    save(path, {"w": TETRODE})
    path.write_bytes(path.read_bytes()[:-300])
    result = sort(path, status=1)
    assert result.stderr.count("\n") == 1 and "save it again" in result.stderr


@pytest.mark.parametrize("rows", [160, 2**31 - 1])
def test_a_claim_of_more_than_is_there_is_refused(sort, tmp_path, rows):
    path = tmp_path / "a.mat"
    savemat(path, {"w": WIRE[:, 0]})
    shape = struct.pack("<ii", 150, 32)
    path.write_bytes(path.read_bytes().replace(shape, struct.pack("<ii", rows, 32)))
    assert "again" in sort(path, status=1).stderr


@pytest.mark.parametrize(("place", "value"), [(24, 40), (27, 127)], ids=["spins", "crashes"])
def test_damage_that_fells_hdf5_gets_a_message(sort, tmp_path, place, value):
    """The length of an object in its global heap is believed by HDF5 1.10."""
    path = tmp_path / "a.mat"
    save_hdf5(path, {"spikes": WIRE[:4, 0], "index": np.arange(4), "par": {"sr": 24000}})
    content = bytearray(path.read_bytes())
    content[content.index(b"GCOL") + place] = value
    path.write_bytes(content)
    result = sort(path, status=1, timeout=60)
    assert result.stderr.count("\n") == 1 and "a.mat: is damaged" in result.stderr


def test_nan_is_named(sort, tmp_path):
    spikes = WIRE[:, 0].copy()
    spikes[7, 3] = np.nan
    savemat(tmp_path / "a.mat", {"w": spikes})
    assert "row 7, column 3" in sort(tmp_path / "a.mat", status=1).stderr
