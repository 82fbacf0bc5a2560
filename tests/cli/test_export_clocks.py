"""Each program gets the times that it means, and the rig's own can be had back."""

import json

import numpy as np
import pytest
from exports import RATE, load_phy, make_spikes, save_spikes
from numpy.testing import assert_allclose, assert_array_equal


@pytest.mark.parametrize(
    ("first", "origin"), [(0.3, 0), (9.5, 0), (-2.25, -3), (75.5, 75), (1698932395.75, 1698932395)]
)
def test_spike_files_start_near_zero(sort, tmp_path, first, origin):
    samples = round(first * RATE) + 9000 * np.arange(60)
    samples[-1] += 2**32 * (first < 1)  # two days on, which takes over 32 bits
    path, settings = save_spikes(tmp_path, make_spikes(60)[0], samples)
    result = sort(path, settings | {"cluster.k": 2, "output.export": "phy,klusters"})
    assert_array_equal(load_phy(result.path / "phy").spike_samples, samples - origin * RATE)
    assert_array_equal(np.loadtxt(result.path / "klusters/spikes.res.1"), samples - origin * RATE)
    assert_array_equal(np.load(result.path / "phy/rig_times.npy"), samples / RATE)
    assert (f"is {origin} s on the rig's clock" in result.stderr) == (origin != 0)


def test_open_ephys_times_point_into_the_trace(run, sort, two_tetrodes, tmp_path):
    trace, folder = two_tetrodes[:, :4], tmp_path / "rat.7/Record Node 101/experiment1/recording2"
    stream = folder / "continuous/Rhythm"
    stream.mkdir(parents=True)
    np.hstack([trace, trace[:, :1]]).tofile(stream / "continuous.dat")
    clock = 2**33 + np.arange(len(trace)) + 777 * (np.arange(len(trace)) > 40000)
    np.save(stream / "sample_numbers.npy", clock)
    names = ["CH1", "CH2", "CH3", "CH4", "ADC1"]
    channels = [{"channel_name": name, "bit_volts": 0.195, "units": "uV"} for name in names]
    entry = {"folder_name": "Rhythm/", "sample_rate": RATE, "num_channels": 5, "channels": channels}
    (folder / "structure.oebin").write_text(json.dumps({"continuous": [entry]}))
    result = sort(folder)
    run("export", result.path, "phy", "klusters", "wave_clus")

    model = load_phy(result.path / "phy")
    assert_array_equal(model.traces[0 : len(trace)], trace)
    assert_array_equal(clock[model.spike_samples], np.rint(result.times * RATE))
    templates = model.sparse_templates.data[1:].swapaxes(1, 2)
    assert_allclose(templates, result.templates, atol=1e-3, equal_nan=False)
    assert_array_equal(np.loadtxt(result.path / "klusters/rat.7.res.1"), model.spike_samples)
    seconds = np.loadtxt(result.path / "klusters/rat.7.seconds.1")
    assert_allclose(seconds, result.times, 0, 1e-9, equal_nan=False)
    assert (result.path / "wave_clus/times_rat.7.mat").exists()

    assert_array_equal(result.samples, model.spike_samples)
    folder.rename(tmp_path / "moved")
    run("export", result.path, "phy", "-o", tmp_path / "bare")
    assert_array_equal(np.load(tmp_path / "bare/phy/spike_times.npy"), result.samples)
