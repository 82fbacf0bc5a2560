"""Several groups, or a probe, in one phy folder."""

import shutil
from dataclasses import replace

import numpy as np
import probes
import pytest
import rigs
from exports import load_phy
from helpers import snapshot
from numpy.testing import assert_allclose, assert_array_equal


def test_wires_and_tetrodes_share_a_folder_and_a_clock(sort, tmp_path):
    from spikeinterface.extractors import read_phy

    shapes = {"A1.nse": (1, 0), "A2.ntt": (4, 7), "A3.nse": (1, 30)}  # channels, seconds late
    for seed, (name, (channels, late)) in enumerate(shapes.items()):
        ticks = 1698932395 * 10**6 + late * 10**6 + 50_000 * np.arange(80)
        rigs.write_neuralynx(tmp_path / name, rigs.make_spikes(80, channels, 32, seed), ticks)
    out = sort(tmp_path, {"cluster.k": 2, "output.export": "phy"}).path
    model, sorting = load_phy(out / "phy"), read_phy(out / "phy")
    groups, rows = (np.load(out / f"phy/input_{name}.npy") for name in ("groups", "rows"))
    assert model.n_spikes == 240 and 33 < model.duration < 35
    assert_array_equal(model.channel_shanks, [0, 1, 1, 1, 1, 2])
    assert len(np.unique(model.channel_positions, axis=0)) == 6
    assert_array_equal(np.unique(sorting.get_property("group")), [1, 2, 3])

    for cluster in model.cluster_ids:
        group, unit = (model.metadata[name][cluster] for name in ("channel_group", "unit"))
        labels, times, templates = (
            np.load(out / f"group-{group}/{name}.npy") for name in ("labels", "times", "templates")
        )
        spikes = model.get_cluster_spikes(cluster)
        assert set(groups[spikes]) == {group}
        assert_array_equal(rows[spikes], np.flatnonzero(labels == unit))
        wanted = times[labels == unit] - 1698932395
        assert_allclose(model.spike_times[spikes], wanted, atol=2e-5, equal_nan=False)

        [own] = np.nonzero(model.channel_shanks == group - 1)
        template = model.get_template(cluster)
        assert_array_equal(np.sort(template.channel_ids), own)
        mean = model.get_waveforms(spikes, template.channel_ids).mean(0)
        assert_allclose(template.template, mean, atol=1e-3, equal_nan=False)
        if unit > 0:
            assert_allclose(np.ptp(mean), np.ptp(templates[unit - 1]), 0.1, equal_nan=False)
        features = model.get_features(spikes, np.arange(6))
        assert_array_equal(np.flatnonzero(features.any((0, 2))), own)


def test_channels_lie_where_the_probes_put_them(sort, two_tetrodes, tmp_path):
    """Both probes have the same coordinates, and two contacts of each differ only in depth."""
    from probeinterface import Probe, ProbeGroup, write_probeinterface

    places, both = np.array([[5, 75, 0], [5, 0, 0], [30, 25, 0], [30, 25, 15]]), ProbeGroup()
    for channels in [2, 0, 1, 3], [4, 5, 6, 7]:
        probe = Probe(ndim=3)
        probe.set_contacts(places, plane_axes=np.tile(np.eye(2, 3), (4, 1, 1)))
        probe.set_device_channel_indices(channels)
        both.add_probe(probe)
    write_probeinterface(tmp_path / "probe.json", both)
    settings = {"input.probe": tmp_path / "probe.json", "input.sample_rate": 25000}
    out = sort(two_tetrodes, settings | {"cluster.k": 2, "output.export": "phy"}).path
    model = load_phy(out / "phy")
    first, second = np.split(model.channel_positions[np.argsort(model.channel_mapping)], 2)
    assert_allclose(first[[2, 0, 1, 3]], places[:, :2], atol=1, equal_nan=False)
    assert_allclose(second - second[0], places[:, :2] - places[0, :2], atol=1, equal_nan=False)
    assert second[:, 0].min() > first[:, 0].max() + 100


EVERY_FORMAT = {
    "output.export": "phy,nwb,klusters,wave_clus",
    "output.start_time": "2020-01-02 03:04Z",
}


@pytest.fixture(scope="module")
def dense(sort, two_tetrodes, fresh_path):
    """A tetrode, and far from it a shank whose channels lie in the file from the top down."""
    scene = probes.make_scene(channels=40, neurons=6, seconds=5)
    tetrode = [[900, 0], [920, 0], [900, 20], [920, 20]]
    scene = replace(
        scene,
        frames=np.c_[two_tetrodes[:, :4], scene.frames[:, ::-1]],
        contacts=np.r_[tetrode, scene.contacts[::-1]],
    )
    path, settings = probes.save_scene(scene, fresh_path())
    return scene, sort(path, settings | EVERY_FORMAT), path


def test_phy_shows_a_probe_s_units_where_they_are(dense):
    scene, result, _ = dense
    model, shank = load_phy(result.path / "phy"), result.path / "group-1"
    assert_array_equal(model.channel_positions, scene.contacts[model.channel_mapping])
    assert set(model.metadata["channel_group"].values()) == {0, 1}
    assert model.sparse_templates.data.shape[2] < 40
    labels, samples, features = (
        np.load(shank / f"{name}.npy") for name in ("labels", "samples", "features")
    )
    clusters = [c for c, group in model.metadata["channel_group"].items() if group == 1]
    assert len(clusters) >= 6
    means = np.zeros((len(clusters), model.n_samples_waveforms, 44))
    for mean, cluster in zip(means, clusters, strict=True):
        spikes, template = model.get_cluster_spikes(cluster), model.get_template(cluster)
        own = labels == model.metadata["unit"][cluster]
        assert_array_equal(model.spike_samples[spikes], samples[own])
        nearest = model.sparse_features.cols[cluster]
        assert_array_equal(model.get_features(spikes, nearest).reshape(-1, 12), features[own])
        mean[:, template.channel_ids] = template.template
        if len(spikes) > 30:  # phy cuts these from the trace, which is not filtered
            raw = model.get_waveforms(spikes, template.channel_ids).mean(0)
            assert np.corrcoef(raw.ravel(), template.template.ravel())[0, 1] > 0.7
            height = np.abs(template.template).max()
            assert np.median(model.amplitudes[spikes]) == pytest.approx(height, rel=0.1)
    means = means.reshape(len(clusters), -1)
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    similar = model.similar_templates[np.ix_(clusters, clusters)]
    assert_allclose(similar, means @ means.T, atol=1e-5, equal_nan=False)


def test_a_probe_in_the_other_formats_and_later(run, dense, tmp_path):
    import pynwb

    _, result, path = dense
    shank = result.path / "group-1"
    run("export", result.path, "-o", tmp_path, settings=EVERY_FORMAT)
    for name in EVERY_FORMAT["output.export"].split(","):
        assert snapshot(tmp_path / name) == snapshot(result.path / name) != {}

    assert "Klusters cannot open" in result.stderr
    assert_array_equal(
        np.loadtxt(tmp_path / "klusters/recording.res.2"), np.load(shank / "samples.npy")
    )
    with pynwb.NWBHDF5IO(tmp_path / "nwb/recording_units.nwb") as reader:
        table = reader.read().units.to_dataframe().query("group == 1")
    labels, times = (np.load(shank / f"{name}.npy") for name in ("labels", "times"))
    assert_array_equal(table.unit, np.unique(labels))
    for unit, train in zip(table.unit, table.spike_times, strict=True):
        assert_array_equal(train, times[labels == unit])

    (tmp_path / "short.bin").write_bytes(path.read_bytes()[:88000])
    other = {"input.path": tmp_path / "short.bin"}
    assert "1000 samples, not" in run("export", shank, "phy", settings=other, status=1).stderr
    damaged = shutil.copytree(shank, tmp_path / "damaged")
    np.save(damaged / "template_channels.npy", 0 * np.load(shank / "template_channels.npy"))
    assert "template_channels.npy: does not" in run("export", damaged, "phy", status=1).stderr


def test_a_compressed_recording_is_phy_s_trace(sort, two_tetrodes, tmp_path):
    import mtscomp

    path = rigs.write_spikeglx(tmp_path / "a.ap.bin", two_tetrodes[:50000, :5])
    packed = path.with_suffix(".cbin")
    mtscomp.compress(path, packed, path.with_suffix(".ch"), 25000, 5, np.int16, n_threads=1)
    path.unlink()
    result = sort(packed, {"cluster.k": 2, "output.export": "phy"})
    model = load_phy(result.path / "phy")
    assert_array_equal(model.traces[0:50000], two_tetrodes[:50000, :4])
    assert_array_equal(model.spike_samples, result.samples)
