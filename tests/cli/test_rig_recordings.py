"""The frames, clocks and gains of rigs' recordings, sample by sample, against neo where it can."""

import re

import numpy as np
import pytest
import rigs
from helpers import neo_reader
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rigs import RATE, RECORD

FRAMES = np.random.default_rng(0).integers(-3000, 3000, (40 * 512, 4)).astype("<i2")
CLOCK = 10**9 + 40 * np.arange(len(FRAMES))
SHORT = FRAMES[:1280]


def neo_frames(reader):
    chunks = [
        reader.get_analogsignal_chunk(0, i, stream_index=0) for i in range(reader.segment_count(0))
    ]
    return np.vstack(chunks)


def change_records(path, change):
    content = path.read_bytes()
    records = np.frombuffer(content, RECORD, offset=16384).copy()
    path.write_bytes(content[:16384] + change(records).tobytes())


def wobble(paths, microseconds, shared):
    for seed, path in enumerate(paths):
        records = np.memmap(path, RECORD, "r+", 16384)
        late = np.random.default_rng(0 if shared else seed).integers(
            -microseconds, microseconds + 1, len(records)
        )
        records["stamp"] = records["stamp"].astype(np.int64) + late


@pytest.mark.parametrize("microseconds", [60, 400])
@pytest.mark.parametrize("shared_wobble", [False, True])
def test_stamps_that_wobble_are_no_gaps(read_recording, tmp_path, microseconds, shared_wobble):
    clock = CLOCK + 50_000 * (np.arange(len(CLOCK)) >= 30 * 512)
    wobble(rigs.write_ncs(tmp_path, FRAMES, clock), microseconds, shared_wobble)
    recording = read_recording(tmp_path)
    assert_array_equal(recording.frames, FRAMES)
    assert (recording.rate, recording.excluded) == (RATE, [[30 * 512 - 1, 1, "gap"]])
    assert np.abs(recording.times - clock / 1e6).max() <= 1.01e-6 * microseconds


def test_one_late_stamp_shifts_nothing_after_it(read_recording, tmp_path):
    late = 3000 * (np.arange(len(CLOCK)) // 512 == 9)
    rigs.write_ncs(tmp_path, FRAMES, CLOCK + late)
    assert_array_equal(read_recording(tmp_path).times, (CLOCK + late) / 1e6)


@given(
    lost=st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 38)), max_size=3, unique_by=lambda x: x[1]
    ),
    microseconds=st.sampled_from([0, 60]),
)
def test_a_missing_record_costs_only_its_own_time(read_recording, fresh_path, lost, microseconds):
    (folder := fresh_path()).mkdir()
    paths = rigs.write_ncs(folder, FRAMES, CLOCK)
    wobble(paths, microseconds, shared=False)
    expected, missing = FRAMES.copy(), np.zeros(len(FRAMES), bool)
    for channel, record in sorted(lost, reverse=True):
        change_records(paths[channel], lambda records, record=record: np.delete(records, record))
        expected[512 * record : 512 * record + 512, channel] = 0
        missing[512 * record : 512 * record + 512] = True
    recording, excluded = read_recording(folder), np.zeros(len(FRAMES), bool)
    assert_array_equal(recording.frames, expected)
    for first, count, _ in recording.excluded:
        excluded[first : first + count] = True
    assert_array_equal(excluded, missing)
    assert np.abs(recording.times - CLOCK / 1e6).max() <= 1e-6 * (microseconds + 0.1)


@pytest.mark.parametrize("pause", [0, 7_000_000, -500_000_000])
def test_numbered_ncs_files_go_on_from_the_first(read_recording, tmp_path, pause):
    half = 25 * 512
    for number, part in (1, np.s_[half:]), (2, np.s_[:0]):
        for path in rigs.write_ncs(tmp_path, FRAMES[part], CLOCK[part] + pause):
            path.rename(path.with_stem(f"{path.stem}_000{number}"))
    rigs.write_ncs(tmp_path, FRAMES[:half], CLOCK[:half])
    recording = read_recording(tmp_path)
    assert_array_equal(recording.frames, FRAMES)
    assert recording.excluded == [[half - 1, 1, "gap"]] * (pause != 0)
    later = max(pause, 0) * (np.arange(len(CLOCK)) >= half)
    assert_allclose(recording.times, (CLOCK + later) / 1e6, rtol=0, atol=1e-9)


def test_spike_files_with_no_spikes_give_way_to_a_recording(read_recording, tmp_path):
    rigs.write_ncs(tmp_path, FRAMES, CLOCK)
    rigs.write_neuralynx(tmp_path / "SE1.nse", rigs.make_spikes(0, 1, 32), CLOCK[:0])
    assert_array_equal(read_recording(tmp_path).frames, FRAMES)


def test_numbered_ncs_files_of_different_channels(read_recording, tmp_path):
    for number, path in enumerate(rigs.write_ncs(tmp_path, FRAMES, CLOCK)):
        path.rename(tmp_path / f"CSC_000{number + 1}.ncs")
    assert_array_equal(read_recording(tmp_path).frames, FRAMES)
    change_records(tmp_path / "CSC_0002.ncs", lambda records: records[:9])
    change_records(tmp_path / "CSC_0001.ncs", lambda records: records[20:])
    for number in 3, 4:
        (tmp_path / f"CSC_000{number}.ncs").unlink()
    assert "no time in common" in read_recording(tmp_path, refused=True)


def test_a_channel_that_stops_for_long_leaves_the_others_whole(read_recording, tmp_path):
    frames = np.tile(FRAMES, (2, 1))
    paths = rigs.write_ncs(tmp_path, frames, 40 * np.arange(len(frames)))
    change_records(paths[2], lambda records: records[:10])
    frames[5120:, 2] = 0
    recording = read_recording(tmp_path)
    assert_array_equal(recording.frames, frames)
    assert not recording.excluded and "CSC10.ncs: lacks 1.43 s" in recording.notes


@pytest.mark.parametrize(("name", "gaps"), [("LAHC1_3_gaps.ncs", 3), ("LAHCu1.ncs", 0)])
def test_real_pegasus_files(read_recording, shared, name, gaps):
    path = shared / "data/neuralynx/pegasus" / name
    reader = neo_reader(
        "NeuralynxRawIO", dirname=path.parent, include_filenames=[name], gap_tolerance_ms=0.3
    )
    recording = read_recording(path)
    assert_array_equal(recording.frames, neo_frames(reader))
    assert_allclose(recording.gains, reader.header["signal_channels"]["gain"])
    assert (len(recording.excluded), recording.start[:10]) == (gaps, "2023-11-02")


@pytest.mark.parametrize("stamps", [1280, 1000, 0])
def test_auxiliary_inputs_in_amplifier_dat(read_recording, tmp_path, stamps):
    (tmp_path / "info.rhd").write_bytes(rigs.rhd_header((3, 3)))
    if stamps:
        np.arange(stamps, dtype="<i4").tofile(tmp_path / "time.dat")
    for frames in SHORT, np.hstack([SHORT, FRAMES[-320:, :2].repeat(4, 0)]):
        frames.tofile(tmp_path / "amplifier.dat")
        recording = read_recording(tmp_path)
        assert_array_equal(recording.frames, frames)
        assert recording.groups[0]["channels"] == [0, 1, 2, 3] and "skipped" not in recording.notes


def test_a_clock_that_implies_other_channels(read_recording, tmp_path):
    stream = rigs.write_open_ephys(tmp_path, SHORT, np.arange(1280))
    np.tile(SHORT, 2).tofile(stream / "continuous.dat")
    assert "sample_numbers.npy has 1280 timestamps" in read_recording(stream, refused=True)
    (tmp_path / "info.rhd").write_bytes(rigs.rhd_header((3, 3)))
    np.tile(SHORT, 2).tofile(tmp_path / "amplifier.dat")
    np.arange(1280, dtype="<i4").tofile(tmp_path / "time.dat")
    assert "time.dat has 1280 timestamps" in read_recording(tmp_path, refused=True)


def test_raw_must_not_contradict_any_header_beside_it(read_recording, tmp_path):
    stream = rigs.write_open_ephys(tmp_path, SHORT, np.arange(1280))
    (tmp_path / "info.rhd").write_bytes(rigs.rhd_header((3, 3)))
    (tmp_path / "rat.xml").write_text(
        "<parameters><acquisitionSystem><nChannels>4</nChannels>"
        f"<samplingRate>{RATE}</samplingRate></acquisitionSystem></parameters>"
    )
    for name in "amplifier.dat", "rat.dat":
        SHORT.tofile(tmp_path / name)
    raw = {"input.format": "raw", "input.dtype": "int16", "input.sample_rate": RATE}
    for path, right in (
        (stream / "continuous.dat", 6),
        (tmp_path / "amplifier.dat", 4),
        (tmp_path / "rat.dat", 4),
    ):
        assert len(read_recording(path, raw | {"input.channels": right}).frames) == 1280
        assert f"{right} channels" in read_recording(
            path, raw | {"input.channels": 2}, refused=True
        )
        faster = raw | {"input.channels": right, "input.sample_rate": 30000}
        assert f"a rate of {RATE} Hz" in read_recording(path, faster, refused=True)


def test_a_rate_must_not_contradict_timestamps_in_real_time(read_recording, tmp_path):
    blocks = [(5, t, c, FRAMES[t : t + 512, c]) for t in (0, 512, 1024) for c in range(4)]
    for path, rate in (
        (rigs.write_ncs(tmp_path, FRAMES, CLOCK)[0], RATE),
        (rigs.write_plx(tmp_path / "a.plx", blocks), 40000),
        (rigs.write_nsx(tmp_path / "a.ns5", [(0, FRAMES), (len(FRAMES), SHORT)]), 30000),
    ):
        assert "gap" not in read_recording(path, {"input.sample_rate": rate + 9}).notes
        refusal = read_recording(path, {"input.sample_rate": 20000}, refused=True)
        assert f"a rate of {rate} Hz" in refusal


@pytest.mark.parametrize("form", ["plain", "with DC", "apart"])
def test_rhs_and_its_stimuli(read_recording, tmp_path, form):
    stimuli = np.zeros_like(SHORT)
    stimuli[120:130, 1], stimuli[130:140, 1], stimuli[700, 3], stimuli[900, 0] = (
        0x105,
        0x4000,
        0x2000,
        0x100,
    )
    path = rigs.write_rhs(tmp_path / "a.rhs", SHORT, stimuli, dc=form == "with DC")
    assert_array_equal(
        neo_frames(neo_reader("IntanRawIO", filename=path)).astype(int) - 32768, SHORT
    )
    if form == "apart":
        path.rename(tmp_path / "info.rhs").write_bytes(rigs.rhs_header(False))
        SHORT.tofile(tmp_path / "amplifier.dat")
        stimuli.tofile(tmp_path / "stim.dat")
    recording = read_recording(tmp_path)
    assert_array_equal(recording.frames.astype(int) - 32768 * (form != "apart"), SHORT)
    assert recording.excluded == [[120, 45, "stimulus"], [700, 26, "stimulus"]]
    assert (recording.rate, recording.gains) == (RATE, [0.195] * 4)


def test_stimulus_artefacts_make_no_spikes(sort, two_tetrodes, tmp_path):
    frames = two_tetrodes[: 400 * 128, :4].copy()
    stimuli, pulses = np.zeros_like(frames), np.arange(1000, 50000, 2500)
    for pulse in pulses:
        frames[pulse : pulse + 8] -= 900
        stimuli[pulse : pulse + 8, 2] = 20
    found = sort(rigs.write_rhs(tmp_path / "a.rhs", frames, stimuli)).times * RATE
    assert len(found) > 30 and np.abs(found[:, None] - pulses).min() > 25


@pytest.mark.parametrize("version", [(2, 2), (2, 3), (3, 0)])
def test_nsx_agrees_with_neo(read_recording, tmp_path, version):
    path = rigs.write_nsx(tmp_path / "a.ns6", [(90, SHORT[:500]), (60000, SHORT[500:])], version)
    rigs.write_nsx(tmp_path / "b.ns2", [(0, SHORT)], version, period=30)
    reader = neo_reader("BlackrockRawIO", filename=str(path), gap_tolerance_ms=1)
    recording = read_recording(tmp_path)
    assert_array_equal(recording.frames, neo_frames(reader))
    assert_allclose(
        recording.gains, reader.header["signal_channels"]["gain"] * [1, 1, 1, 1000], 1e-6
    )
    assert [recording.times[i] for i in (0, 500)] == [
        reader.get_signal_t_start(0, i, 0) for i in (0, 1)
    ]
    assert (recording.excluded, recording.groups[0]["channels"]) == ([[499, 1, "gap"]], [0, 1, 2])
    assert recording.start == "2020-01-02T03:04:05Z"


def test_nsx_2_1_takes_its_gains_from_the_nev(read_recording, tmp_path):
    path = rigs.write_nsx(tmp_path / "a.ns5", [(0, SHORT)], (2, 1))
    rigs.write_nev(
        tmp_path / "a.nev",
        rigs.make_spikes(4, 1, 48),
        np.arange(4),
        np.array([1, 2, 3, 129]),
        (2, 1),
    )
    reader, recording = neo_reader("BlackrockRawIO", filename=str(path)), read_recording(path)
    assert_array_equal(recording.frames, SHORT)
    theirs = neo_frames(reader)
    assert_array_equal(recording.frames[: len(theirs)], theirs)
    assert recording.gains == [0.251, 0.252, 0.253, 0.379]


def test_nsx_on_a_ptp_clock(read_recording, tmp_path):
    late = np.random.default_rng(0).integers(-9000, 9000, 1280) + 10**9 * (np.arange(1280) >= 700)
    stamps = 1_700_000_000 * 10**9 + np.arange(1280) * 10**9 // 30000 + late
    path = rigs.write_nsx(
        tmp_path / "a.ns6", list(zip(stamps, SHORT[:, None], strict=True)), (3, 0), 10**9
    )
    reader = neo_reader("BlackrockRawIO", filename=str(path), gap_tolerance_ms=1)
    recording = read_recording(path)
    assert_array_equal(recording.frames, neo_frames(reader))
    assert_allclose(recording.times, stamps / 1e9, rtol=0, atol=1e-6)
    assert recording.excluded == [[699, 1, "gap"]]


@pytest.mark.parametrize("promised", [0, 5000])
def test_nsx_after_a_crash(read_recording, tmp_path, promised):
    path = rigs.write_nsx(tmp_path / "a.ns5", [(0, SHORT)])
    content = bytearray(path.read_bytes()[:-3])
    content[583:587] = promised.to_bytes(4, "little")
    path.write_bytes(content)
    rigs.write_nev(tmp_path / "a.nev", rigs.make_spikes(2, 1, 48), np.arange(2), np.zeros(2, int))
    assert_array_equal(read_recording(tmp_path).frames, SHORT[:-1])
    content[583] = 9
    content[584] = 0
    path.write_bytes(content)
    assert "no valid packet at byte 659" in read_recording(path, refused=True)


def test_a_real_nsx(read_recording, shared):
    path = shared / "data/blackrock/Test_anonymized.ns3"
    reader, recording = neo_reader("BlackrockRawIO", filename=str(path)), read_recording(path)
    assert_array_equal(recording.frames, neo_frames(reader))
    assert_allclose(recording.gains, reader.header["signal_channels"]["gain"])
    assert_allclose(recording.times, reader.get_signal_t_start(0, 0, 0) + np.arange(100) / 2000)


@pytest.mark.parametrize("version", [101, 102, 106])
def test_plexon_recordings_agree_with_neo(read_recording, tmp_path, version):
    blocks = [(1, 5, 1, SHORT[:32, 0]), (4, 6, 1, SHORT[:0, 0]), (5, 7, 5, SHORT[:9, 0])]
    for first in range(0, len(FRAMES), 640):
        stamp = 2**32 - 999 + first + 5000 * (first >= 12800)
        blocks += [(5, stamp, c, FRAMES[first : first + 640, c % 4]) for c in (2, 0, 1, 3, 4)]
    path = rigs.write_plx(tmp_path / "a.plx", blocks, version)
    reader, recording = (
        neo_reader("PlexonRawIO", filename=path, progress_bar=False),
        read_recording(path, {"input.groups": 4}),
    )
    wideband = list(reader.header["signal_streams"]["id"]).index("WB")
    theirs = reader.get_analogsignal_chunk(i_stop=len(FRAMES) - 1, stream_index=wideband)
    assert_array_equal(recording.frames[:-1], theirs)  # neo loses a last block that is read whole
    assert_array_equal(recording.frames, FRAMES)
    assert_allclose(recording.gains, 1e3 * reader.header["signal_channels"]["gain"][:4], 1e-6)
    assert_array_equal(recording.times, (2**32 - 999 + np.r_[:12800, 17800:25480]) / 40000)
    assert recording.excluded == [[12799, 1, "gap"]]
    rigs.write_plx(path, blocks[1:20] + blocks[21:])
    assert "out of step" in read_recording(path, refused=True)


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("a.pl2", "Plexon PL2"),
        ("a.nex", "NeuroExplorer"),
        ("a.NEX5", "NeuroExplorer"),
        ("100_CH1.continuous", "legacy Open Ephys"),
        ("a.raw.h5", "MaxWell"),
        ("a.h5", "HDF5"),
        *[
            (f"a.{extension}", "")
            for extension in [
                "smrx",
                "tsq",
                "rec",
                "mda",
                "mpx",
                "abf",
                "edf",
                "xdat",
                "brw",
                "nix",
            ]
        ],
    ],
)
def test_a_format_that_is_not_read_is_refused_by_name(read_recording, tmp_path, name, known):
    import spikeinterface.extractors

    SHORT.tofile(tmp_path / name)
    for path, settings in (tmp_path, {}), (tmp_path / name, {"input.groups": 4}):
        message = read_recording(path, settings, refused=True)
        assert f"is in the {known}" in message and "spikesieve.sort_recording(recording)" in message
        assert hasattr(spikeinterface.extractors, re.search(r"se\.(\w+)\(", message)[1])
    raw = {
        "input.dtype": "int16",
        "input.channels": 4,
        "input.sample_rate": RATE,
        "input.groups": 4,
    }
    assert_array_equal(read_recording(tmp_path / name, raw).frames, SHORT)
