"""Each export, as its own consumer reads it."""

import os
import shutil
import subprocess
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.io
from exports import RATE, START, load_phy, make_spikes, save_spikes
from helpers import snapshot

FORMATS = ["phy", "klusters", "tint", "wave_clus"]
RAW = {"input.format": "raw", "input.dtype": "int16", "input.sample_rate": RATE}


def assert_trains(sorting, labels, samples, shift=0):
    units = np.unique(labels[labels > 0])
    assert len(units) > 0
    for unit in units:
        train = sorting.get_unit_spike_train(unit + shift)
        np.testing.assert_array_equal(train, np.sort(samples[labels == unit]))


@pytest.fixture(scope="module")
def tetrode(sort, tmp_path_factory):
    """Times out of order, a dead wire, and one spike that belongs to no unit."""
    waveforms, samples = make_spikes()
    waveforms[5, :, 14:20] = 3000
    waveforms[:, 2] = 7
    path, settings = save_spikes(tmp_path_factory.mktemp("tetrode"), waveforms, samples)
    result = sort(path, {**settings, "output.export": ",".join(FORMATS)})
    assert set(result.labels) == {0, 1, 2, 3}
    order = np.argsort(samples)
    return SimpleNamespace(
        result=result, out=result.path, waveforms=waveforms, samples=samples, order=order
    )


def test_a_later_export_has_the_same_bytes(run, tetrode, tmp_path):
    run("export", tetrode.out, *FORMATS, "-o", tmp_path)
    for name in FORMATS:
        assert snapshot(tmp_path / name) == snapshot(tetrode.out / name) != {}


def test_phylib_reads_everything(tetrode):
    before = snapshot(tetrode.out)
    model, labels, order = load_phy(tetrode.out / "phy"), tetrode.result.labels, tetrode.order
    np.testing.assert_array_equal(model.spike_samples, tetrode.samples[order] - START)
    rig_times = np.load(tetrode.out / "phy/rig_times.npy")
    np.testing.assert_array_equal(rig_times, tetrode.result.times[order])
    np.testing.assert_array_equal(model.spike_clusters, labels[order])
    np.testing.assert_array_equal(np.load(tetrode.out / "phy/input_rows.npy"), order)
    assert (model.sample_rate, model.traces) == (RATE, None)

    spikes, channels = np.arange(len(order)), np.arange(4)
    waveforms = tetrode.waveforms[order]
    np.testing.assert_array_equal(model.get_waveforms(spikes, channels), waveforms.swapaxes(1, 2))
    templates = model.sparse_templates.data[1:].swapaxes(1, 2)
    np.testing.assert_allclose(templates, tetrode.result.templates, atol=1e-3, equal_nan=False)
    baselines = np.array(tetrode.result.model["alignment"]["baselines"])[:, None]
    heights = np.abs(waveforms - baselines).max((1, 2))
    np.testing.assert_allclose(model.amplitudes, heights, rtol=1e-6, equal_nan=False)

    features = model.get_features(spikes, channels)
    assert features.shape == (len(order), 4, 3)
    for channel in (0, 1, 3):
        centred = waveforms[:, channel] - waveforms[:, channel].mean(0)
        scores = np.linalg.svd(centred, full_matrices=False)[0][:, 0]
        assert abs(np.corrcoef(scores, features[:, channel, 0])[0, 1]) > 0.99

    rows = (tetrode.out / "units.csv").read_text().splitlines()[1:]
    words = {"good": "good", "unsure": "unsorted", "multi-unit": "mua", "noise": "noise"}
    verdicts = ["noise"] + [words[row.split(",")[14]] for row in rows]
    assert model.metadata["group"] == dict(enumerate(verdicts))
    assert snapshot(tetrode.out) == before


def test_spikeinterface_reads_phy_klusters_and_wave_clus(tetrode, monkeypatch):
    import spikeinterface.extractors as extractors
    from spikeinterface.extractors.matlabhelpers import MatlabHelper

    # It calls float() on the 1 x 1 array that par.sr is in any file, which NumPy 2.4 refuses.
    field = MatlabHelper._getfield
    monkeypatch.setattr(
        MatlabHelper,
        "_getfield",
        lambda *args: field(*args).item().item() if args[1] == "par/sr" else field(*args),
    )

    phy = extractors.read_phy(tetrode.out / "phy").remove_units([0])
    klusters = extractors.read_neuroscope_sorting(tetrode.out / "klusters", keep_mua_units=False)
    wave_clus = extractors.read_waveclus(tetrode.out / "wave_clus/times_spikes.mat")
    for sorting, shift, start in [(phy, 0, START), (klusters, 1, START), (wave_clus, 0, 0)]:
        assert (sorting.sampling_frequency, len(sorting.unit_ids)) == (RATE, 3)
        assert_trains(sorting, tetrode.result.labels, tetrode.samples - start, shift)


@pytest.mark.parametrize(("channels", "units"), [(1, 1), (1, 2), (4, 1)])
def test_phy_with_axes_of_length_one(sort, tmp_path, channels, units):
    waveforms, samples = make_spikes(60, channels, units)
    path, settings = save_spikes(tmp_path, waveforms, np.sort(samples))
    result = sort(path, {**settings, "cluster.k": units, "output.export": "phy"})
    model, spikes = load_phy(result.path / "phy"), np.arange(60)
    np.testing.assert_array_equal(
        model.get_waveforms(spikes, np.arange(channels)), waveforms.swapaxes(1, 2)
    )
    assert model.get_features(spikes, np.arange(channels)).shape == (60, channels, 3)
    template = model.get_template(1, channel_ids=np.arange(channels)).template
    np.testing.assert_allclose(template.T, result.templates[0], atol=1e-3, equal_nan=False)


def test_phy_stores_a_bounded_subset(sort, tmp_path):
    waveforms, samples = make_spikes(5000, 2, 2)
    waveforms, samples = (np.delete(a, np.s_[201::2], 0) for a in (waveforms, np.sort(samples)))
    path, settings = save_spikes(tmp_path, waveforms, samples)
    result = sort(path, {**settings, "cluster.k": 2, "output.export": "phy"})
    model = load_phy(result.path / "phy")
    stored = model.spike_waveforms.spike_ids
    assert sorted(np.bincount(result.labels[stored])) == [0, 100, 2000]
    assert np.diff(stored).max() <= 2
    np.testing.assert_array_equal(model.get_waveforms(stored), waveforms[stored].swapaxes(1, 2))


def test_a_recording_of_several_groups_and_files(run, simulate, tmp_path):
    simulated = simulate({"simulate.kind": "recording", "simulate.duration": 6})
    trace = np.fromfile(simulated.path / "recording.bin", np.int16).reshape(-1, 4)
    trace = np.hstack([trace[::-1, :1] * 0, trace, np.roll(trace[:, :1], 5000)])
    names = ['it\'s "café" \\n range(3)\n.dat', os.fsdecode(b"\xff');import os;('.bin")]
    for name, part in zip(names, np.array_split(trace, 2), strict=True):
        (tmp_path / name).write_bytes(bytes(6) + part.tobytes())
    settings = {**RAW, "input.channels": 6, "input.offset": 6, "output.export": "phy klusters"}
    groups = "input.groups=((0), (4, 1, 2, 3), (5))"
    run("sort", *names, "-s", groups, "-o", "out", settings=settings, cwd=tmp_path)
    out = tmp_path / "out"
    run("export", out, "phy", "klusters", "-o", tmp_path / "later")
    for name in ("phy", "klusters"):
        assert snapshot(tmp_path / "later" / name) == snapshot(out / name)

    assert (out / "phy/params.py").read_bytes().isascii()
    model, owners = load_phy(out / "phy"), np.load(out / "phy/input_groups.npy")
    assert [path.name for path in model.dat_path] == names
    np.testing.assert_array_equal(model.traces[0 : len(trace)], trace[:, [0, 4, 1, 2, 3, 5]])
    for group in 1, 2:
        samples = np.rint(np.load(out / f"group-{group}/times.npy") * RATE)
        np.testing.assert_array_equal(model.spike_samples[owners == group], samples)
        [times] = (out / "klusters").glob(f"*.res.{group + 1}")
        np.testing.assert_array_equal(np.loadtxt(times), samples)

    [parameters] = (out / "klusters").glob("*.xml")
    listed = ElementTree.parse(parameters).findall("spikeDetection/channelGroups/group/channels")
    assert [[int(c.text) for c in group] for group in listed] == [[0], [4, 1, 2, 3], [5]]
    [cut] = (out / "klusters").glob("*.spk.2")
    templates, labels = (np.load(out / f"group-1/{name}.npy") for name in ("templates", "labels"))
    mean = np.fromfile(cut, np.int16).reshape(len(labels), -1, 4)[labels == 1].mean(0).T
    assert np.corrcoef(mean.ravel(), templates[0].ravel())[0, 1] > 0.9999


def test_klusters_files_agree_and_leave_out_the_dead_wire(tetrode, tmp_path):
    from neo.rawio import NeuroScopeRawIO

    folder, order = tetrode.out / "klusters", tetrode.order
    stored = np.fromfile(folder / "spikes.spk.1", np.int16).reshape(-1, 32, 3)
    np.testing.assert_array_equal(stored.swapaxes(1, 2), tetrode.waveforms[order][:, [0, 1, 3]])
    clusters = np.loadtxt(folder / "spikes.clu.1")
    np.testing.assert_array_equal(clusters, [4, *(tetrode.result.labels[order] + 1)])
    features = np.loadtxt(folder / "spikes.fet.1", np.int64, skiprows=1)
    assert (folder / "spikes.fet.1").read_text().startswith("10\n")
    np.testing.assert_array_equal(features[:, 9], tetrode.samples[order] - START)
    seconds = np.loadtxt(folder / "spikes.seconds.1")
    np.testing.assert_allclose(seconds, tetrode.result.times[order], 0, 1e-9, equal_nan=False)
    group = ElementTree.parse(folder / "spikes.xml").find("spikeDetection/channelGroups/group")
    assert [channel.text for channel in group.find("channels")] == ["0", "1", "3"]
    assert [field.text for field in group[1:]] == ["32", "11", "3"]

    shutil.copy(folder / "spikes.xml", tmp_path)
    np.zeros((10, 4), np.int16).tofile(tmp_path / "spikes.dat")
    reader = NeuroScopeRawIO(tmp_path / "spikes.xml")
    reader.parse_header()
    assert (reader.get_signal_sampling_rate(0), reader.signal_channels_count(0)) == (RATE, 4)


@pytest.mark.skipif(not shutil.which("KlustaKwik"), reason="needs KlustaKwik")
def test_klustakwik_finds_the_same_units(tetrode, tmp_path):
    shutil.copy(tetrode.out / "klusters/spikes.fet.1", tmp_path)
    options = "-UseFeatures 1111111110 -MinClusters 20 -MaxClusters 20 -Screen 0"
    command = ["KlustaKwik", "spikes", "1", *options.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=60)
    found = np.loadtxt(tmp_path / "spikes.clu.1")[1:]
    labels = tetrode.result.labels[tetrode.order]
    votes = [np.bincount(found[labels == unit].astype(int)) for unit in (1, 2, 3)]
    assert len({counts.argmax() for counts in votes}) == 3
    assert all(counts.max() > 0.95 * counts.sum() for counts in votes)


def test_features_go_to_klusters(run, sort, tmp_path):
    features = np.random.default_rng(0).normal(size=(200, 3)) * [1e-3, 0, 50] + 10
    path, settings = save_spikes(tmp_path, features, np.arange(200))
    result = sort(path, {**settings, "input.kind": "features", "cluster.k": 2})
    assert "Klusters cannot open" in run("export", result.path, "klusters").stderr
    written = np.loadtxt(result.path / "klusters/spikes.fet.1", skiprows=1)
    assert written.shape == (200, 3)
    assert np.all(np.diag(np.corrcoef(written.T[:2], features.T[::2]), 2) > 0.9999)
    assert not list(result.path.glob("klusters/*.spk.*"))


def test_scipy_reads_wave_clus(tetrode):
    file, order = scipy.io.loadmat(tetrode.out / "wave_clus/times_spikes.mat"), tetrode.order
    np.testing.assert_array_equal(file["spikes"], tetrode.waveforms[order].reshape(-1, 128))
    np.testing.assert_array_equal(file["cluster_class"][:, 0], tetrode.result.labels[order])
    np.testing.assert_array_equal(file["cluster_class"][:, 1], tetrode.samples[order] / RATE * 1000)
    assert [field.item() for field in file["par"].item()] == [RATE, 11, 21, 4]
    assert file["inspk"].shape == (600, 12)


def test_a_cut_has_the_bytes_that_tint_saves(run, sort, shared, tmp_path):
    saved = (shared / "data/axona/DVH_2012101525_8.cut").read_bytes()
    labels = np.array(saved.split(b"Exact_cut_for")[1].split()[4:], np.int32)
    result = sort(shared / "data/axona/DVH_2012101525.8", {"cluster.k": 2, "cluster.max_iter": 2})
    np.save(result.path / "labels.npy", labels)
    run("export", result.path, "tint")
    assert (result.path / "tint/DVH_2012101525_8.cut").read_bytes() == saved


def write_neuralynx(path, seed):
    waveforms, samples = make_spikes(200, seed=seed)
    fields = [("time", "<u8"), ("entity", "<u4"), ("cell", "<u4"), ("features", "<i4", 8)]
    records = np.zeros(200, [*fields, ("samples", "<i2", (32, 4))])
    records["time"], records["cell"], records["features"] = np.sort(samples), 9, -1
    records["samples"] = waveforms.swapaxes(1, 2)
    header = f"""######## Neuralynx Data File Header
-FileType Spike\n-RecordSize 304\n-ApplicationName Cheetah "6.4.1"\n-AcqEntName {path.stem}
-TimeCreated 2020/01/01 00:00:00\n-TimeClosed 2020/01/01 01:00:00\n-SamplingFrequency 32000
-ADBitVolts 5e-7 5e-7 5e-7 5e-7\n-ADChannel {seed}0 {seed}1 {seed}2 {seed}3\n-NumADChannels 4
-InputInverted True\n-WaveformLength 32\n-AlignmentPt 8\n-InputRange 500 500 500 500\n"""
    path.write_bytes(header.encode().ljust(16384, b"\0") + records.tobytes())
    return records


def test_neuralynx_copies_differ_only_in_their_cells(run, sort, tmp_path):
    from neo.rawio import NeuralynxRawIO

    records = {n: write_neuralynx(tmp_path / f"TT{n}.ntt", n) for n in (2, 5)}
    with (tmp_path / "TT5.ntt").open("ab") as file:
        file.write(b"cut short")
    before = snapshot(tmp_path)
    out = sort(tmp_path, {"output.export": "neuralynx,phy,klusters"}).path
    assert snapshot(tmp_path) == before
    for n, expected in records.items():
        expected["cell"] = np.load(out / f"group-{n}/labels.npy")
        original = before[f"TT{n}.ntt"]
        whole = original[:16384] + expected.tobytes() + original[16384 + expected.nbytes :]
        assert (out / f"neuralynx/TT{n}.ntt").read_bytes() == whole

    [spikes] = np.nonzero(np.load(out / "phy/input_groups.npy") == 5)
    microvolts = load_phy(out / "phy").get_waveforms(spikes, np.arange(4, 8))
    np.testing.assert_array_equal(microvolts, -0.5 * records[5]["samples"])
    session = ElementTree.parse(out / "klusters/session.xml")
    assert session.findtext("acquisitionSystem/amplification") == "610"
    groups = session.findall("spikeDetection/channelGroups/group/channels")
    assert [len(group) for group in groups] == [0, 4, 0, 0, 4]
    assert (out / "klusters/session.clu.5").exists()

    reader = NeuralynxRawIO(out / "neuralynx", include_filenames=["TT2.ntt"])
    reader.parse_header()
    cells, channels = records[2]["cell"], reader.header["spike_channels"]
    assert {int(unit) for unit in channels["id"]} == set(cells) >= {1, 2, 3}
    for index, unit in enumerate(channels["id"]):
        times = reader.get_spike_timestamps(0, 0, index, None, None)
        np.testing.assert_array_equal(times, records[2]["time"][cells == int(unit)])

    (tmp_path / "TT2.ntt").unlink()
    assert "has 1 groups" in run("export", out, "neuralynx", "--force", status=1).stderr


def test_electrodes_that_are_empty_or_renumbered_by_a_model(run, sort, tmp_path):
    for name in ("monday", "tuesday"):
        (tmp_path / name).mkdir()
    for seed, name in enumerate(["monday/b", "monday/c", "tuesday/a", "tuesday/c"]):
        write_neuralynx(tmp_path / f"{name}.ntt", seed)
    (tmp_path / "tuesday/d.ntt").write_bytes(
        (tmp_path / "monday/b.ntt").read_bytes()[:16384].replace(b"Name b", b"Name d")
    )
    formats = [*FORMATS, "neuralynx"]
    model = sort(tmp_path / "monday").path
    out = sort(tmp_path / "tuesday", {"output.export": ",".join(formats)}, "-m", model).path
    run("export", out, *formats, "-o", tmp_path / "later")
    for name in formats:
        assert snapshot(tmp_path / "later" / name) == snapshot(out / name)
    cuts = {
        path.stem: path.read_text().split("spikes:")[1].split() for path in out.glob("tint/*.cut")
    }
    assert (cuts["a"], cuts["d"], len(cuts["c"])) == (["200"] + 200 * ["0"], ["0"], 201)
