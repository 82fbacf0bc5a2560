"""Several groups, or a probe, in one phy folder."""

import numpy as np
import rigs
from exports import load_phy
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

    places, probes = np.array([[5, 75, 0], [5, 0, 0], [30, 25, 0], [30, 25, 15]]), ProbeGroup()
    for channels in [2, 0, 1, 3], [4, 5, 6, 7]:
        probe = Probe(ndim=3)
        probe.set_contacts(places, plane_axes=np.tile(np.eye(2, 3), (4, 1, 1)))
        probe.set_device_channel_indices(channels)
        probes.add_probe(probe)
    write_probeinterface(tmp_path / "probe.json", probes)
    settings = {"input.probe": tmp_path / "probe.json", "input.sample_rate": 25000}
    out = sort(two_tetrodes, settings | {"cluster.k": 2, "output.export": "phy"}).path
    model = load_phy(out / "phy")
    first, second = np.split(model.channel_positions[np.argsort(model.channel_mapping)], 2)
    assert_allclose(first[[2, 0, 1, 3]], places[:, :2], atol=1, equal_nan=False)
    assert_allclose(second - second[0], places[:, :2] - places[0, :2], atol=1, equal_nan=False)
    assert second[:, 0].min() > first[:, 0].max() + 100
