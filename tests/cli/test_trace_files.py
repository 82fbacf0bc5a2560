"""Recordings as rigs save them. Each file is read by neo too, and must sort as neo's samples do."""

import numpy as np
import pytest
from neo.rawio import IntanRawIO, NeuralynxRawIO, OpenEphysBinaryRawIO
from rigs import RATE, RECORD, rhd_header, stream_entry, write_ncs, write_open_ephys, write_rhd
from scipy.io import loadmat

QUICK = {"cluster.method": "kmeans", "cluster.k": 2, "compute.threads": 1}
EPOCH = 1_700_000_000_000_001


@pytest.fixture(scope="module")
def frames(simulate):
    """A tetrode, in whole blocks of 60, 128 and 512."""
    rig = simulate({"simulate.kind": "recording", "simulate.duration": 2, "simulate.units": 3})
    return np.fromfile(rig.path / "recording.bin", "<i2").reshape(-1, 4)[: 6 * 7680]


@pytest.fixture(scope="module")
def sort_raw(sort, fresh_path):
    def sort_samples(samples, rate=RATE, settings=None):
        path = fresh_path(".bin")
        samples.tofile(path)
        keys = {"format": "raw", "dtype": samples.dtype.name, "sample_rate": rate}
        keys["channels"] = samples.shape[1]
        return sort(path, QUICK | {f"input.{k}": v for k, v in keys.items()} | (settings or {}))

    return sort_samples


@pytest.fixture(scope="module")
def plain(sort_raw, frames):
    result = sort_raw(frames)
    assert len(stamps(result)) > 30
    return result


def stamps(result):
    lines = (result.path / "spikes.csv").read_text().splitlines()[1:]
    return np.array([int(line.split(",")[1]) for line in lines], np.int64)


def assert_sorted_as_raw(result, raw, clock=None, rate=RATE):
    """`clock` holds the timestamp of each sample."""
    expected = stamps(raw) if clock is None else clock[stamps(raw)]
    np.testing.assert_array_equal(stamps(result), expected)
    np.testing.assert_allclose(result.times, expected / rate, rtol=1e-15, equal_nan=False)
    np.testing.assert_array_equal(result.labels, raw.labels)
    np.testing.assert_allclose(result.features, raw.features, atol=1e-3, equal_nan=False)


@pytest.fixture(scope="module")
def sort_around(sort_raw, frames, plain):
    """The raw samples with a step, and without the frame before it: the fit depends on both."""

    def sort_without(gap, step=0):
        stepped = frames + np.int16(step) * (np.arange(len(frames)) >= gap)[:, None]
        result = sort_raw(stepped, settings={"input.exclude": [[(gap - 1) / RATE, gap / RATE]]})
        assert len(stamps(result)) >= len(stamps(plain)) - 2
        assert np.abs(stamps(result)[:, None] - stamps(plain)).min(1).max() <= 1
        return result

    return sort_without


def assert_only_the_gap_is_lost(result, raw, clock, gap):
    places = stamps(raw)
    assert set(clock[places[np.abs(places - gap) > 250]]) <= set(stamps(result))
    assert set(stamps(result)) <= set(clock[places])


def assert_gain(result, raw, microvolts):
    np.testing.assert_allclose(
        result.templates, raw.templates * microvolts, atol=1e-3, equal_nan=False
    )


def neo_samples(reader):
    reader.parse_header()
    return reader.get_analogsignal_chunk(stream_index=0)


def microseconds(frames):
    return EPOCH + 40 * np.arange(len(frames))


def test_ncs_files_are_channels_in_natural_order(sort, plain, frames, tmp_path):
    paths = write_ncs(tmp_path, frames, microseconds(frames), inverted=True)
    reader = NeuralynxRawIO(tmp_path)
    samples, channels = neo_samples(reader), reader.header["signal_channels"]
    order = [list(channels["name"]).index(path.stem) for path in paths]
    np.testing.assert_allclose((samples * channels["gain"])[:, order], frames * 0.25)
    assert reader.global_t_start == pytest.approx(EPOCH / 1e6, abs=1e-6)
    result = sort(tmp_path, QUICK)
    assert_sorted_as_raw(result, plain, microseconds(frames), 1e6)
    assert_gain(result, plain, 0.25)
    assert "4 channels are sorted as one group" in result.stderr
    assert (result.summary["timestamp_rate"], plain.summary["timestamp_rate"]) == (1e6, RATE)
    assert_sorted_as_raw(
        sort(None, None, "-p", result.path / "run.prm"), plain, microseconds(frames), 1e6
    )


def test_partly_valid_records_lose_nothing(sort, plain, frames, tmp_path):
    write_ncs(tmp_path, frames, microseconds(frames), [512] * 9 + [100, 0, 412] + [512] * 80)
    result = sort(tmp_path, QUICK)
    assert_sorted_as_raw(result, plain, microseconds(frames), 1e6)
    assert "gaps" not in result.stderr


def test_the_step_at_a_gap_makes_no_spike(sort, sort_around, frames, tmp_path):
    gap = 40 * 512 + 77
    after = np.arange(len(frames)) >= gap
    clock = microseconds(frames) + 3_000_007 * after
    write_ncs(tmp_path, frames - 5000 * after[:, None], clock, [512] * 40 + [77, 435] + [512] * 49)
    result = sort(tmp_path, QUICK)
    assert_only_the_gap_is_lost(result, sort_around(gap, -5000), clock, gap)
    assert "gaps in the recording: 1, 3.00001 s" in result.stderr


def test_an_old_rig_s_rate_comes_from_its_clock(sort, plain, frames, tmp_path):
    write_ncs(tmp_path, frames, microseconds(frames), rate=24691)
    assert_sorted_as_raw(sort(tmp_path, QUICK), plain, microseconds(frames), 1e6)
    assert sort(tmp_path, QUICK | {"input.sample_rate": 24990}).summary["sample_rate"] == 24990


def test_a_piped_ncs_with_groups_is_not_taken_for_raw(run, frames, tmp_path):
    content = write_ncs(tmp_path, frames, microseconds(frames))[0].read_bytes()
    assert "Neuralynx" in run("info", "-", stdin=content, settings={"input.groups": 1}).stdout


@pytest.mark.parametrize(("width", "sets"), [(1, "(0), (1), (2), (3)"), (2, "(0, 1), (2, 3)")])
def test_separate_electrodes_are_not_sorted_as_one(sort, simulate, tmp_path, width, sets):
    keys = {"kind": "recording", "duration": 4, "channels": width, "groups": 4 // width}
    rig = simulate({f"simulate.{key}": value for key, value in keys.items()})
    wires = np.fromfile(rig.path / "recording.bin", "<i2").reshape(-1, 4)
    reference = np.random.default_rng(0).integers(-25, 26, (len(wires), 1))  # noise on them all
    write_ncs(tmp_path, wires + reference, microseconds(wires))
    assert f"{sets} share no spikes" in sort(tmp_path, QUICK, status=2).stderr
    assert sort(tmp_path, QUICK | {"input.groups": 4}).summary["channels"] == [0, 1, 2, 3]


def test_short_and_empty_channels(sort, sort_raw, frames, tmp_path):
    paths = write_ncs(tmp_path, frames, microseconds(frames))
    paths[0].write_bytes(paths[0].read_bytes()[:16384])
    paths[2].write_bytes(paths[2].read_bytes()[:-100])
    result = sort(tmp_path, QUICK)
    assert_sorted_as_raw(
        result, sort_raw(frames[:-512] * np.int16([0, 1, 1, 1])), microseconds(frames), 1e6
    )
    assert "CSC10.ncs: its last record is cut short" in result.stderr


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("valid", 513, "record 89 "), ("stamp", 2**63, "impossible time"), ("stamp", 5, "together")],
)
def test_faulty_ncs_records(sort, frames, tmp_path, field, value, message):
    path = write_ncs(tmp_path, frames, microseconds(frames))[1]
    np.memmap(path, RECORD, "r+", 16384)[field][-1] = value
    assert message in sort(tmp_path, status=1).stderr


@pytest.mark.parametrize("version", [(1, 0), (1, 1), (1, 2), (1, 5), (2, 0), (3, 3)])
def test_each_version_of_rhd(sort, plain, frames, tmp_path, version):
    clock = np.arange(len(frames)) + (-3000 if version >= (1, 2) else 2**31)
    path = write_rhd(tmp_path / "a.rhd", frames, clock, version)
    np.testing.assert_array_equal(neo_samples(IntanRawIO(path)).astype(int) - 32768, frames)
    assert_sorted_as_raw(sort(path, QUICK), plain, clock)


def test_rhd_files_join_end_to_end(sort, plain, sort_around, frames, tmp_path):
    clock = np.arange(len(frames)) + 500
    write_rhd(tmp_path / "rat_9.rhd", frames[:12800], clock[:12800])
    last = write_rhd(tmp_path / "rat_10.RHD", frames[12800:], clock[12800:])
    last.write_bytes(last.read_bytes() + bytes(99))
    result = sort(tmp_path, QUICK)
    assert_sorted_as_raw(result, plain, clock)
    assert_gain(result, plain, 0.195)
    assert "cut short" in result.stderr

    clock[12800:] -= clock[12800]
    write_rhd(last, frames[12800:] + 4000, clock[12800:])
    result = sort(tmp_path, QUICK)
    assert_only_the_gap_is_lost(result, sort_around(12800, 4000), clock, 12800)
    assert set(np.rint(result.times * RATE) - 500) <= set(stamps(sort_around(12800, 4000)))
    assert "starts again" in result.stderr


@pytest.mark.parametrize("name", ["", "amplifier.dat"])
def test_an_rhd_header_with_its_frames_apart(sort, plain, frames, tmp_path, name):
    clock = np.arange(len(frames), dtype="<i4") + 7
    (tmp_path / "info.rhd").write_bytes(rhd_header((3, 0)))
    frames.tofile(tmp_path / "amplifier.dat")
    clock.tofile(tmp_path / "time.dat")
    assert_sorted_as_raw(sort(tmp_path / name, QUICK | {"input.groups": 4}), plain, clock)


def test_an_rhd_header_that_claims_too_much(sort, tmp_path):
    header, path = rhd_header((3, 0)), tmp_path / "a.rhd"
    for damaged in header[:-5], header[:48] + b"\xf0\xff\xff\xff" + header[52:]:
        path.write_bytes(damaged)
        assert "damaged in its header" in sort(path, status=1).stderr


@pytest.mark.parametrize("old", [False, True])
def test_open_ephys_by_any_of_its_names(sort, plain, frames, tmp_path, old):
    clock, session = np.arange(len(frames)) + 2**33, tmp_path / "rat [1]"
    stream = write_open_ephys(session, frames, clock, old=old)
    reader = OpenEphysBinaryRawIO(session)
    np.testing.assert_array_equal(neo_samples(reader)[:, :4], frames)
    assert reader.get_signal_t_start(0, 0, 0) == clock[0] / RATE
    names = [stream / "continuous.dat", stream.parents[1] / "structure.oebin"]
    for path in names if old else [session, stream]:
        result = sort(path, QUICK | ({"input.groups": 4} if old else {}))
        assert_sorted_as_raw(result, plain, clock)
        assert_gain(result, plain, 0.195)
        assert "auxiliary channels are left out: 2 of 6" in result.stderr


def test_open_ephys_after_a_crash(sort, sort_around, frames, tmp_path):
    clock = np.arange(len(frames)) + 1000
    clock[20000:] += 12345
    stream = write_open_ephys(tmp_path, frames, clock)
    np.save(stream / "sample_numbers.npy", clock[:0])
    with open(stream / "sample_numbers.npy", "ab") as file:
        file.write(clock[:-5000].tobytes() + b"odd")
    with open(stream / "continuous.dat", "ab") as file:
        file.write(b"odd")
    result = sort(tmp_path, QUICK)
    assert_only_the_gap_is_lost(result, sort_around(20000), clock, 20000)
    assert "cut short" in result.stderr


def test_open_ephys_choices(sort, plain, frames, tmp_path):
    clock = np.arange(len(frames))
    dull = [stream_entry("LFP", ["CH1"], 2500), stream_entry("Board", ["ADC1"])]
    first = write_open_ephys(tmp_path, frames[:9000], clock[:9000], 1, dull)
    assert "only" in sort(tmp_path, QUICK).stderr
    second = write_open_ephys(tmp_path, frames[9000:], clock[9000:], 2, [stream_entry("B", "ab")])
    assert "experiment1/recording2" in sort(tmp_path, status=1).stderr
    assert "continuous/B (2 channels" in sort(second.parents[1], status=1).stderr
    assert_sorted_as_raw(sort(first.parents[1], QUICK, second), plain)
    assert "has 6 channels" in sort(second, {"input.channels": 4}, status=2).stderr


def test_a_real_structure_gives_its_stereotrodes(sort, shared, frames, tmp_path):
    (tmp_path / "structure.oebin").symlink_to(shared / "data/openephys/structure.oebin")
    assert "continuous.dat: cannot be opened" in sort(tmp_path, status=1).stderr
    stream = tmp_path / "continuous" / "File_Reader-100.example_data"
    stream.mkdir(parents=True)
    np.tile(frames[:20000], 4).tofile(stream / "continuous.dat")
    summary = sort(tmp_path, {"compute.threads": 1}).summary
    assert summary["sample_rate"] == 40000
    assert [g["channels"] for g in summary["groups"]] == np.arange(16).reshape(8, 2).tolist()


def test_a_real_rhd(sort, sort_raw, shared):
    path = shared / "data/intan/sampledata.rhd"
    assert "-s input.groups=4 for tetrodes" in sort(path, status=2).stderr
    settings = {"input.groups": [[0, 31, 32, 63]], "detect.threshold": 2.5}
    raw = sort_raw(np.ascontiguousarray(neo_samples(IntanRawIO(path))), 20000, settings)
    assert len(stamps(raw)) > 10
    assert_sorted_as_raw(sort(path, QUICK | settings), raw, rate=20000)


def test_a_real_ncs(sort, shared):
    summary = sort(shared / "data/neuralynx/TestFile.Ncs").summary
    assert (summary["sample_rate"], summary["samples"]) == (32000, 128 * 512)


@pytest.mark.parametrize(
    "arrange",
    [np.asarray, np.asfortranarray, np.transpose, lambda x: x.T.astype(">f8", order="C")],
)
def test_a_narrow_matrix_is_a_recording(sort, plain, frames, arrange):
    result = sort(arrange(frames), QUICK | {"input.sample_rate": RATE})
    assert_sorted_as_raw(result, plain)
    assert "read as a recording of 46080 samples on 4 channels" in result.stderr


def test_a_vector_is_a_recording_and_needs_its_rate(sort, sort_raw, frames):
    assert "add -s input.sample_rate" in sort(frames[:, 0], status=2).stderr
    result = sort(frames[:, 0], QUICK | {"input.sample_rate": RATE})
    assert_sorted_as_raw(result, sort_raw(frames[:, :1].copy()))


def test_real_traces_are_told_by_their_values(sort, shared):
    locust = np.fromfile(shared / "data/locust/locust_trial_01.raw", "<i2").reshape(-1, 4)
    quiroga = loadmat(shared / "data/quiroga/C_Easy1_noise015_5sec.mat")["data"]
    for trace in locust, quiroga:
        assert "holds a recording" in sort(trace, status=2).stderr


def test_features_in_any_order_are_no_recording(sort):
    rows = np.random.default_rng(0).normal(size=(10000, 2))
    rows[5000:] += 20
    for ordered in rows, rows[np.argsort(rows[:, 0])], np.sort(rows[:, :1], 0), rows.repeat(3, 0):
        assert len(sort(ordered, QUICK).labels) == len(ordered)
    assert "set input.kind" in sort(rows, {"input.sample_rate": RATE}, status=2).stderr


def test_input_kind_has_the_last_word(sort, plain, frames):
    assert len(sort(frames, QUICK | {"input.kind": "features"}).labels) == len(frames)
    forced = QUICK | {"input.kind": "recording", "input.sample_rate": RATE}
    assert sort(frames[:8000], forced).summary["samples"] == 8000
    spoilt = frames.T.astype("<f4", order="C")
    spoilt[2, 40000] = np.inf
    assert "sample 40000, channel 2 " in sort(spoilt, forced, status=1).stderr
