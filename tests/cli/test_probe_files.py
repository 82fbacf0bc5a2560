"""SpikeGLX, mtscomp and Open Ephys's settings. Positions are compared with probeinterface's."""

import json
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import probeinterface
import probes
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rigs import RATE, stream_entry, write_spikeglx

HEADERS = Path(__file__).resolve().parents[3] / "shared/data/dense/meta"
FRAMES = np.random.default_rng(0).integers(-30000, 30000, (3000, 21)).astype("<i2")


def positions_of(recording):
    """A row for each channel, which is NaN unless it is in a group."""
    positions = np.full((recording.channels, 2), np.nan)
    for group in recording.groups:
        positions[np.int64(group["channels"])] = np.reshape(group["positions"], (-1, 2))
    return positions


def delays_of(probe):
    """After a channel map, probeinterface gives the slots in the order that they had before it."""
    if "adc_sample_order" not in probe.contact_annotations:
        return np.arange(384) % 24 // 2 / 13
    slots = probe.contact_annotations["adc_sample_order"]
    keys = probe.contact_annotations.get("settings_channel_key", [])
    if len(keys) == 384:
        slots = slots[[int(key[2:].split("_")[0]) for key in keys]]
    return slots / (13 if probe.annotations["num_channels_per_adc"] == 12 else 16)


def assert_like_probe(recording, probe, shifted=True):
    """probeinterface counts x from the first column, and keeps the references."""
    count = probe.get_contact_count()
    ours = positions_of(recording)
    used = np.isfinite(ours[:count, 0])
    assert np.isnan(ours[count:]).all() and (~used).sum() <= 10
    offsets = (ours[:count] - probe.contact_positions)[used]
    assert_allclose(offsets - [offsets[0, 0], 0], 0, atol=1e-3, equal_nan=False)
    shanks = np.zeros(count) if probe.shank_ids is None else probe.shank_ids
    for group in recording.groups:
        assert len(set(shanks[np.int64(group["channels"])])) == 1
    if not shifted:
        assert recording.delays is None
        return
    assert_allclose(recording.delays[:count], delays_of(probe), atol=1e-6, equal_nan=False)


def real_headers(pattern):
    return sorted(path.name for path in HEADERS.glob(pattern)) or ["absent"]


@pytest.mark.parametrize("name", real_headers("spikeglx/*.meta"))
def test_every_real_spikeglx_header(read_recording, shared, tmp_path, name):
    meta = Path(shutil.copy(HEADERS / "spikeglx" / name, tmp_path))
    keys = dict(line.split("=", 1) for line in meta.read_text().splitlines() if "=" in line)
    np.zeros((3, int(keys["nSavedChans"])), "<i2").tofile(path := meta.with_suffix(".bin"))
    if ".lf." in name or ".nidq." in name:
        remedy = "name the .ap file" if ".lf." in name else "no channel is an electrode"
        assert remedy in read_recording(path, refused=True)
        return
    recording = read_recording(path)
    assert (recording.rate, len(recording.frames)) == (float(keys["imSampRate"]), 3)
    probe = probeinterface.read_spikeglx(meta)
    assert_like_probe(recording, probe, shifted="catgt" not in name)
    gain = {"0.6": 2.34375, "0.5": 0.762939, "0.62": 3.027344}[keys["imAiRangeMax"]]
    assert_allclose(recording.gains[: probe.get_contact_count()], gain, 1e-6, equal_nan=False)
    table = keys.get("~snsGeomMap") or keys.get("~snsShankMap") or keys["snsShankMap"]
    assert sum(len(group["channels"]) for group in recording.groups) == table.count(":1)")


def test_spikeglx_agrees_with_neo(read_recording, tmp_path):
    from neo.rawio import SpikeGLXRawIO

    names = "(384,384,1)" + "".join(f"(AP{c};{c}:{c})" for c in range(20)) + "(SY0;768:768)"
    keys = {"~snsChanMap": names, "fileName": "D:/a_g0_t0.imec0.ap.bin", "fileTimeSecs": 0.12}
    write_spikeglx(tmp_path / "a_g0/a_g0_imec0/a_g0_t0.imec0.ap.bin", FRAMES, **keys)
    reader = SpikeGLXRawIO(tmp_path)
    reader.parse_header()
    for name in "", "a_g0", "a_g0/a_g0_imec0", "a_g0/a_g0_imec0/a_g0_t0.imec0.ap.meta":
        recording = read_recording(tmp_path / name)
        assert_array_equal(recording.frames[:, :20], reader.get_analogsignal_chunk(stream_index=0))
        assert_allclose(recording.gains[:20], reader.header["signal_channels"]["gain"][:20])
        assert [group["channels"] for group in recording.groups] == [list(range(20))]
        assert_array_equal(recording.times, np.arange(3000) / RATE)
        assert recording.start == "2020-01-02T03:04:05" and "skipped" not in recording.notes


def test_gains_and_delays_go_by_the_acquired_channel(read_recording, tmp_path):
    path = write_spikeglx(tmp_path / "a.ap.bin", FRAMES[:, :5], snsSaveChanSubset="1,4:5,9,768")
    recording = read_recording(path)
    assert recording.gains[:4] == [4.6875, 2.34375, 4.6875, 4.6875]
    assert_allclose(recording.delays[:4], np.array([0, 2, 2, 4]) / 13, 1e-6)
    write_spikeglx(path, FRAMES, catGTCmdline0="<CatGT -ap -no_tshift>")
    assert read_recording(path).delays is not None


def test_the_triggers_of_a_run_are_joined_and_its_probes_are_not(read_recording, tmp_path):
    write_spikeglx(tmp_path / "a_t2.imec0.ap.bin", FRAMES[:1000], firstSample=500)
    write_spikeglx(tmp_path / "a_t10.imec0.ap.bin", FRAMES[1000:], firstSample=9000)
    write_spikeglx(tmp_path / "a_t2.imec0.lf.bin", FRAMES, snsApLfSy="0,20,1")
    recording = read_recording(tmp_path)
    assert_array_equal(recording.frames, FRAMES)
    assert_array_equal(recording.times, np.r_[:1000, 8500:10500] / RATE)
    assert recording.excluded == [[999, 1, "gap"]]
    for name in "a_t2.imec1.ap.bin", "a_tcat.imec0.ap.bin":
        other = write_spikeglx(tmp_path / name, FRAMES)
        assert "another stream" in read_recording(tmp_path, refused=True)
        other.unlink()
    moved = {"~snsGeomMap": "(NP1000,1,0,70)" + "(0:27:40:1)" * 20}
    for probe in "01":
        write_spikeglx(tmp_path / f"b/b_imec{probe}/b_t0.imec{probe}.ap.bin", FRAMES)
    assert "b_imec0, b_imec1" in read_recording(tmp_path / "b", refused=True)
    write_spikeglx(tmp_path / "b/b_imec0/b_t1.imec0.ap.bin", FRAMES, **moved)
    assert "other contacts" in read_recording(tmp_path / "b/b_imec0", refused=True)


@pytest.mark.parametrize("form", ["auto", "raw"])
@pytest.mark.parametrize("wrong", [{"channels": 20}, {"sample_rate": 30000}, {"dtype": "uint16"}])
def test_settings_must_not_contradict_the_meta(read_recording, tmp_path, form, wrong):
    path = write_spikeglx(tmp_path / "a.ap.bin", FRAMES, imSampRate=RATE + 0.3)
    right = {"format": form, "channels": 21, "sample_rate": RATE, "dtype": "int16", "groups": 1}
    assert len(read_recording(path, {f"input.{k}": v for k, v in right.items()}).frames) == 3000
    settings = {f"input.{key}": value for key, value in (right | wrong).items()}
    message = read_recording(path, settings, refused=True)
    assert "a.ap.meta" in message and f"input.{next(iter(wrong))}" in message


def test_a_meta_that_does_not_fit_its_file(read_recording, tmp_path):
    path = write_spikeglx(tmp_path / "a.ap.bin", FRAMES, fileSizeBytes=999999)
    assert "size as 999999 bytes" in read_recording(path).notes
    for key, value in ("snsApLfSy", "384,0,1"), ("~snsGeomMap", "(a,1,0,70)(0:1:2:1)"):
        write_spikeglx(path, FRAMES, **{key: value})
        assert key in read_recording(path, refused=True)


def test_a_spikeglx_file_sorts_as_its_samples_do(sort, two_tetrodes, tmp_path):
    frames = two_tetrodes[:50000, :5]
    path = write_spikeglx(tmp_path / "a.ap.bin", frames, catGTCmdline0="<CatGT>")
    quick = {"cluster.method": "kmeans", "cluster.k": 2}
    plain = sort(frames[:, :4], quick | {"input.sample_rate": RATE, "input.groups": 4})
    assert len(plain.times) > 30
    result = sort(path, quick)
    assert_array_equal(result.times, plain.times)
    assert_array_equal(sort(None, None, "-p", result.path / "run.prm").labels, result.labels)


@pytest.mark.parametrize(
    "options", [{}, {"chunk_order": "C"}, {"do_spatial_diff": True}, {"do_time_diff": False}]
)
def test_mtscomp_gives_back_every_sample(read_recording, tmp_path, options):
    import mtscomp

    path = write_spikeglx(tmp_path / "a.ap.bin", FRAMES)
    plain, packed = read_recording(path), path.with_suffix(".cbin")
    options = options | {"chunk_duration": 0.011, "n_threads": 1, "check_after_compress": False}
    mtscomp.compress(path, packed, path.with_suffix(".ch"), RATE, 21, np.int16, **options)
    assert len(read_recording(tmp_path).frames) == len(FRAMES)
    path.unlink()
    recording = read_recording(tmp_path)
    assert_array_equal(recording.frames, FRAMES)
    assert (recording.groups, recording.gains) == (plain.groups, plain.gains)
    path.with_suffix(".meta").unlink()
    assert_array_equal(read_recording(packed, {"input.groups": 1}).frames, FRAMES)

    content = bytearray(packed.read_bytes())
    content[-99] ^= 1
    packed.write_bytes(content)
    assert "at sample 2750 is damaged" in read_recording(packed, {"input.groups": 1}, refused=True)
    packed.write_bytes(content[:-1])
    assert "copy both again" in read_recording(packed, refused=True)


def test_a_dense_probe_sorts_with_no_settings_packed_or_not(sort, tmp_path):
    import mtscomp

    scene = probes.make_scene(channels=24, neurons=4, seconds=8)
    sites = "".join(f"(0:{x}:{y}:1)" for x, y in scene.contacts)
    keys = {"~snsGeomMap": f"(NP1000,1,0,70){sites}", "~imroTbl": None, "imChan0apGain": 500}
    frames = np.c_[scene.frames, np.arange(len(scene.frames)) // 9000 % 2 * 64]
    path = write_spikeglx(tmp_path / "a.ap.bin", frames, imSampRate=probes.RATE, **keys)
    plain = sort(path)
    accuracies, _ = probes.pair_units(scene.samples, scene.units, plain.samples, plain.labels)
    assert accuracies.min() > 0.95
    packed = path.with_suffix(".cbin")
    mtscomp.compress(path, packed, path.with_suffix(".ch"), probes.RATE, 25, np.int16, n_threads=1)
    result = sort(packed, {"compute.threads": 3})
    assert_array_equal(result.times, plain.times)
    assert_array_equal(result.labels, plain.labels)


def write_node(folder, settings, stream, experiment=1):
    recording = folder / f"experiment{experiment}/recording1"
    frames = recording / "continuous" / stream["folder_name"] / "continuous.dat"
    frames.parent.mkdir(parents=True)
    np.zeros((2, stream["num_channels"]), "<i2").tofile(frames)
    (recording / "structure.oebin").write_text(json.dumps({"continuous": [stream]}))
    shutil.copy(settings, folder / f"settings{f'_{experiment}' * (experiment > 1)}.xml")
    return recording


@pytest.mark.parametrize(
    "name", real_headers("openephys/*Neuropix*.xml") + real_headers("*/*Box*.xml")
)
def test_every_real_open_ephys_probe(read_recording, shared, tmp_path, name):
    settings = HEADERS / "openephys" / name
    source = ET.parse(settings).find(".//PROCESSOR")
    names = [stream.get("name") for stream in source.findall("STREAM")]
    names = [stream for stream in names if "LFP" not in stream and "ADC" not in stream]
    structure = settings.with_name(name.replace("settings.xml", "structure.oebin"))
    for number, stream_name in enumerate(names, 1):
        if "Ultra" in name and stream_name != "ProbeD-AP":  # its heights in the file are wrong
            probe = probeinterface.neuropixels_tools.build_neuropixels_probe("NP1100")
        else:
            probe = probeinterface.read_openephys_neuropixels(settings, stream_name=stream_name)
        stream = stream_entry(stream_name, [f"CH{i}" for i in range(probe.get_contact_count())])
        if structure.exists():
            stream = json.loads(structure.read_text())["continuous"][0]
        recording = read_recording(write_node(tmp_path, settings, stream, number))
        assert_like_probe(recording, probe)


def test_a_real_open_ephys_recording(read_recording, shared):
    folder = shared / "data/dense/noise/openephys_np1"
    recording = read_recording(folder)
    assert_like_probe(recording, probeinterface.read_openephys_neuropixels(folder / "settings.xml"))
    assert_array_equal(recording.frames.ravel(), np.fromfile(next(folder.rglob("*.dat")), "<i2"))


def test_selected_electrodes_and_channels_that_were_not_saved(read_recording, tmp_path):
    electrodes = np.r_[10:18, 1280:1284]
    listed = " ".join(f'CH{i}="{electrode}"' for i, electrode in enumerate(electrodes))
    (settings := tmp_path / "own.xml").write_text(
        f"""<SETTINGS><SIGNALCHAIN><PROCESSOR name="Neuropix-PXI"><STREAM name="A"/>
        <NP_PROBE isEnabled="0"/>
        <NP_PROBE probe_part_number="NP2013"><SELECTED_ELECTRODES {listed}/></NP_PROBE></PROCESSOR>
        <PROCESSOR name="Record Node"><STREAM name="A"><PARAMETERS channels="1,3"/></STREAM>
        </PROCESSOR></SIGNALCHAIN></SETTINGS>"""
    )
    recording = read_recording(write_node(tmp_path, settings, stream_entry("A", "abcdefghij")))
    whole = probeinterface.neuropixels_tools.build_neuropixels_probe("NP2013").contact_positions
    assert_array_equal(positions_of(recording), whole[np.delete(electrodes, [0, 2])] + [27, 0])
    assert [len(group["channels"]) for group in recording.groups] == [6, 4]
    recording = read_recording(write_node(tmp_path, settings, stream_entry("A", "abc"), 2))
    assert "do not fit the channels" in recording.notes and not recording.groups[0]["positions"]


def test_a_probe_file_of_any_size_in_any_plane(read_recording, tmp_path):
    probe = probeinterface.generate_multi_columns_probe(2, 10, 20, 25)
    probe.set_device_channel_indices(order := np.random.default_rng(0).permutation(20))
    path = write_spikeglx(tmp_path / "a.ap.bin", FRAMES)
    for version in probe, probe.to_3d("xz"), probe.to_3d("yz"):
        probeinterface.write_probeinterface(tmp_path / "probe.json", version)
        recording = read_recording(path, {"input.probe": tmp_path / "probe.json"})
        assert len(recording.groups) == 1
        assert_array_equal(positions_of(recording)[order], probe.contact_positions)
