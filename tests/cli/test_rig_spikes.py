"""Files with the spikes of several electrodes: their shapes, columns and shared clock."""

import numpy as np
import pandas as pd
import pytest
import rigs
from helpers import assert_microvolts, assert_same_values, neo_reader
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat


def of_group(result, number, name):
    return np.load(result.path / f"group-{number}/{name}.npy")


@pytest.mark.parametrize("version", [102, 104, 106])
def test_plexon_spikes_agree_with_neo(read_back, tmp_path, version):
    spikes, ticks = rigs.make_spikes(40, 1, 32), rigs.make_ticks(40, 900, 2**32 - 9000)
    channels = np.resize([7, 2], 40)
    blocks = [(1, t, c, x[0]) for t, c, x in zip(ticks, channels, spikes, strict=True)]
    blocks.insert(9, (4, ticks[9], 1, ticks[:0]))
    path = rigs.write_plx(tmp_path / "a.plx", [*blocks, (5, ticks[-1], 5, spikes[0, 0])], version)
    reader = neo_reader("PlexonRawIO", filename=path, progress_bar=False)
    path.write_bytes(path.read_bytes()[:-9])
    result = read_back(tmp_path)
    assert "cut short" in result.stderr
    for index, number in enumerate([2, 7]):
        theirs = reader.get_spike_raw_waveforms(0, 0, index)
        assert_same_values(theirs, spikes[channels == number])
        assert_same_values(of_group(result, number, "values"), theirs)
        assert_same_values(
            of_group(result, number, "times"), reader.get_spike_timestamps(0, 0, index) / 4e4
        )
        gain = 1e3 * reader.header["spike_channels"][index]["wf_gain"]
        assert_allclose(of_group(result, number, "templates")[0], theirs.mean(0) * gain, 1e-6)


@pytest.mark.parametrize("form", ["a block a wire", "a wire switched off", "one block"])
def test_plexon_tetrodes(read_back, tmp_path, form):
    spikes, ticks = rigs.make_spikes(30, 4, 32), rigs.make_ticks(30, 900)
    wires = [0, 2, 3] if form == "a wire switched off" else range(4)
    blocks = [(1, t, 5 + w, x[w]) for t, x in zip(ticks, spikes, strict=True) for w in wires][1:]
    if form == "one block":
        blocks = [(1, t, 2, x) for t, x in zip(ticks[1:], spikes[1:], strict=True)]
    result = read_back(rigs.write_plx(tmp_path / "a.plx", blocks, wires=4))
    spikes[:, 1] *= 1 in wires
    assert_same_values(result.values, spikes[1:])
    assert (result.summary["group"], rigs.read_timestamps(result.path)) == (2, ticks[1:].tolist())
    assert_microvolts(
        result, spikes[1:], 2.5e6 / 2**15 / 500 / (2 if form == "one block" else np.r_[5:9])
    )


def test_open_ephys_spikes_after_a_crash(read_back, tmp_path):
    spikes, ticks = rigs.make_spikes(30, 4, 40), rigs.make_ticks(30, 900)
    folder = rigs.write_open_ephys_spikes(tmp_path, 3, spikes[:0], ticks)
    with open(folder / "waveforms.npy", "ab") as file:
        file.write(spikes.astype("<i2").tobytes()[:-9])
    for path in tmp_path, tmp_path / "spikes", folder:
        result = read_back(path)
        assert_same_values(result.values, spikes[:-1])
        assert_same_values(result.times, ticks[:-1] / rigs.RATE)
        assert_microvolts(result, spikes[:-1], [0.1, 0.2, 0.3, 0.4])
        assert result.summary["group"] == 3


def test_real_open_ephys_spikes(read_back, shared):
    result = read_back(shared / "data/openephys")
    for number in range(1, 9):
        folder = next((shared / "data/openephys/spikes").glob(f"*/Stereotrode {number}"))
        assert_same_values(of_group(result, number, "values"), np.load(folder / "waveforms.npy"))
        assert_same_values(of_group(result, number, "times"), np.load(folder / "timestamps.npy"))


@pytest.mark.parametrize(("name", "channels"), [("a.nse", 1), ("a.nst", 2), ("a.ntt", 4)])
@pytest.mark.parametrize("stated", [["WaveformLength"], ["NumADChannels"], []])
def test_neuralynx_waveforms_of_64_samples(read_back, tmp_path, name, channels, stated):
    spikes = rigs.make_spikes(9, channels, 64)
    keys = {key: {"WaveformLength": 64, "NumADChannels": channels}[key] for key in stated}
    path = rigs.write_neuralynx(tmp_path / name, spikes, rigs.make_ticks(9, 900), **keys)
    assert_same_values(read_back(path).values, spikes)


def test_a_neuralynx_header_that_contradicts_itself(sort, tmp_path):
    keys = {"WaveformLength": 32, "NumADChannels": 1}
    path = rigs.write_neuralynx(
        tmp_path / "a.nse", rigs.make_spikes(9, 1, 64), np.arange(9), **keys
    )
    assert "176 bytes, 1 channels and 32 samples" in sort(path, status=1).stderr


def test_an_axona_set_stands_for_its_trial(sort, read_back, tmp_path):
    rigs.write_axona_set(path := tmp_path / "one.set", [5000] * 16)
    assert "none of its tetrode files" in sort(path, status=1).stderr
    for name in "one.1", "one.4", "two.2":
        rigs.write_axona(tmp_path / name, rigs.make_spikes(9, 4, 50), rigs.make_ticks(9, 900))
    assert [group["group"] for group in read_back(path).summary["groups"]] == [1, 4]


@pytest.mark.parametrize("mode", [0, 1])
def test_axona_s_long_spikes_have_half_the_rate(read_back, tmp_path, mode):
    rigs.write_axona_set(path := tmp_path / "a.set", [5000] * 4)
    path.write_bytes(path.read_bytes() + b"Spike2msMode %d\r\nDIOTimeBase 0\r\n" % mode)
    rigs.write_axona(tmp_path / "a.1", rigs.make_spikes(9, 4, 50), rigs.make_ticks(9, 900))
    theirs = neo_reader("AxonaRawIO", filename=path).header["spike_channels"]["wf_sampling_rate"]
    assert read_back(path).model["sample_rate"] == theirs[0] == 48000 / (1 + mode)


@pytest.mark.parametrize("form", ["nev", "plx", "nse", "axona", "klusters", "text"])
def test_electrodes_that_share_a_clock_share_its_shift(read_back, tmp_path, form):
    """The clock starts at 100 s, and again at 0 and at 30. Electrode 4 fires only in the middle."""
    random = np.random.default_rng(0)
    stretch = np.repeat([0, 1, 2], 300)
    seconds = np.round(
        np.sort(random.uniform(0, 50, (3, 300))).ravel() + np.r_[100, 0, 30][stretch], 3
    )
    electrodes = random.choice([1, 2], 900, p=[0.8, 0.2])
    electrodes[[10, 280, 340, 590, 610, 850]], electrodes[[330, 380]] = 3, 4
    spikes, settings = rigs.make_spikes(900, 1, 32), {}
    rate = {"nev": 30000, "plx": 40000, "nse": 10**6, "axona": 96000}.get(form, 20000)
    ticks = np.rint(seconds * rate).astype(np.int64)
    path = tmp_path
    if form == "nev":
        rigs.write_nev(tmp_path / "a.nev", spikes, ticks, electrodes)
    elif form == "plx":
        rigs.write_plx(
            tmp_path / "a.plx",
            [(1, *row) for row in zip(ticks, electrodes, spikes[:, 0], strict=True)],
        )
    elif form == "text":
        table = pd.DataFrame(spikes[:, 0]).add_prefix("v").assign(channel=electrodes, time=seconds)
        table.to_csv(path := tmp_path / "a.csv", index=False)
        settings = {"input.clock": "restarts"}
    for number in 1, 2, 3, 4:
        own = spikes[electrodes == number], ticks[electrodes == number]
        if form == "nse":
            rigs.write_neuralynx(tmp_path / f"SE{number}.nse", *own)
        elif form == "axona":
            rigs.write_axona(tmp_path / f"a.{number}", *own)
        elif form == "klusters":
            rigs.write_klusters(tmp_path / "a", number, *own)
            (tmp_path / "a.xml").unlink()
            settings = {"input.channels": 1, "input.samples": 32, "input.sample_rate": rate}
    result, times = read_back(path, settings), np.zeros(900)
    for number in 1, 2, 3, 4:
        times[electrodes == number] = of_group(result, number, "times")
    steps = np.diff(seconds)
    steps[[299, 599]] = 1
    assert_same_values(times, seconds[0] + np.r_[0, np.cumsum(steps)])
    assert "kept" not in result.stderr


def test_a_quiet_electrode_s_clock_runs_over_with_the_others(read_back, tmp_path):
    ticks, electrodes = rigs.make_ticks(50, 900, 2**32 - 30000), np.r_[[1] * 48, 2, 2]
    path = rigs.write_nev(
        tmp_path / "a.nev", rigs.make_spikes(50, 1, 32), ticks % 2**32, electrodes
    )
    assert_same_values(of_group(read_back(path), 2, "times"), ticks[-2:] / 30000)


def test_spikes_out_of_turn_where_the_clock_runs_over(read_back, tmp_path):
    ticks = 2**32 + 100 * np.r_[-9:-1, 0, -1, 1:9]
    path = rigs.write_nev(
        tmp_path / "a.nev", rigs.make_spikes(18, 1, 32), ticks % 2**32, np.ones(18, int)
    )
    assert_same_values(read_back(path).times, ticks / 30000)


SPIKES = rigs.make_spikes(200, 1, 32)[:, 0] / 1000
TIMES = rigs.make_ticks(200, 900) / 40000
CHANNELS, UNITS = np.resize([3, 3, 12, 3, 12], 200), np.resize([0, 1, 1], 200)


def save_table(path, table):
    if path.suffix == ".npy":
        np.save(path, table)
    elif path.suffix == ".mat":
        savemat(path, {"table": table})
    else:
        np.savetxt(path, table, "%.6f", ",")
    return path


@pytest.mark.parametrize("name", ["a.txt", "a.npy", "a.mat"])
@pytest.mark.parametrize("listed", ["by time", "by channel"])
def test_a_table_of_channel_unit_time_and_waveform(read_back, sort, tmp_path, name, listed):
    order = np.argsort(TIMES if listed == "by time" else CHANNELS, kind="stable")
    result = read_back(save_table(tmp_path / name, np.c_[CHANNELS, UNITS, TIMES, SPIKES][order]))
    again = sort(None, None, "-p", result.path / "group-3/run.prm")
    for number in 3, 12:
        assert_same_values(of_group(result, number, "values")[:, 0], SPIKES[number == CHANNELS])
        assert_same_values(of_group(result, number, "times"), TIMES[number == CHANNELS])
        assert_array_equal(
            of_group(again, number, "features"), of_group(result, number, "features")
        )


@pytest.mark.parametrize(
    ("before", "after", "timed"),
    [
        ([TIMES], [], True),
        ([], [TIMES], True),
        ([TIMES, CHANNELS * 0], [], True),
        ([np.arange(200), TIMES], [], True),
        ([CHANNELS * 0 + 5], [TIMES], True),
        ([TIMES * 1e3], [], False),
        ([CHANNELS * 0, UNITS, np.rint(TIMES * 4e4)], [], False),
    ],
)
def test_a_column_of_times_is_never_a_sample(read_back, tmp_path, before, after, timed):
    result = read_back(save_table(tmp_path / "a.npy", np.column_stack([*before, SPIKES, *after])))
    assert_same_values(result.values[:, 0], SPIKES)
    assert hasattr(result, "times") == timed
    assert not timed or np.array_equal(result.times, TIMES)


SHUFFLED = np.random.default_rng(0).permutation(200)


def test_dense_milliseconds_are_not_seconds(read_back):
    milliseconds = np.cumsum(np.random.default_rng(0).uniform(0.25, 1, 200))
    for order in slice(None), SHUFFLED:
        result = read_back(np.c_[milliseconds, SPIKES][order])
        assert not hasattr(result, "times") and "unknown unit" in result.stderr


def test_times_beside_shuffled_features_are_removed_or_noted(sort):
    features = np.random.default_rng(0).normal(size=(200, 6))
    plexon = sort(np.c_[CHANNELS * 0 + 5, UNITS, TIMES, features][SHUFFLED])
    assert_array_equal(plexon.labels, sort(features[SHUFFLED]).labels)
    assert_same_values(plexon.times, TIMES[SHUFFLED])
    assert plexon.features.shape == (200, 6)
    assert (
        "column 7 (counting from 1) looks like times"
        in sort(np.c_[features, TIMES][SHUFFLED]).stderr
    )


@pytest.mark.parametrize("spikes", [SPIKES, SPIKES * 1000, SPIKES * 1000.5], ids=["mV", "n", "uV"])
def test_shuffled_times_are_never_a_sample(read_back, spikes):
    spikes = spikes.round(6)
    for columns in [TIMES, spikes], [spikes, TIMES], [CHANNELS * 0 + 5, UNITS, TIMES, spikes]:
        result = read_back(np.column_stack(columns)[SHUFFLED])
        assert_same_values(result.values[:, 0], spikes[SHUFFLED])
        assert_same_values(result.times, TIMES[SHUFFLED])
    for not_seconds in TIMES * 1e3, np.rint(TIMES * 1e6), 1e3 * np.ptp(spikes, axis=1) ** 2 + 0.5:
        result = read_back(np.c_[not_seconds, spikes][SHUFFLED])
        assert_same_values(result.values[:, 0], spikes[SHUFFLED])
        assert not hasattr(result, "times")


def test_a_wire_with_an_offset_is_no_column_of_times(read_back):
    spikes = rigs.make_spikes(200, 4, 32) * 1.01
    for offset in 9, 12, 500:
        shifted = spikes + np.array([offset, 0, -offset, 0])[:, None]
        assert read_back(shifted.transpose(0, 2, 1).reshape(200, -1)).values.shape == spikes.shape


def test_units_before_channels_are_not_read_in_plexon_s_order(sort, read_back):
    few, many = 1 + np.arange(200) // 7 % 2, 1 + SHUFFLED % 40
    for units, channels in (UNITS, few), (UNITS * 0, few), (UNITS + 1, CHANNELS), (few, many):
        refusal = sort(np.c_[units, channels, TIMES, SPIKES], status=1).stderr
        assert "columns 1 and 2 " in refusal and "units and then channels" in refusal
    result = read_back(np.c_[few, UNITS + 1, TIMES, SPIKES])
    assert_same_values(of_group(result, 2, "times"), TIMES[few == 2])


def test_columns_that_are_in_doubt(sort, read_back):
    for before, after in ([CHANNELS, TIMES], []), ([CHANNELS], [TIMES]), ([CHANNELS, UNITS], []):
        refusal = sort(np.column_stack([*before, SPIKES, *after]), status=1).stderr
        assert "column 1 " in refusal and "channels or units" in refusal
    level = SPIKES - SPIKES[:, :1]
    assert_same_values(read_back(level).values[:, 0], level)
    features = np.random.default_rng(0).normal(size=(200, 20))
    features[:, 0].sort()
    assert read_back(features).values.shape == (200, 1, 20)


@pytest.mark.parametrize("names", [CHANNELS, [f"sig{c:03}" for c in CHANNELS]])
@pytest.mark.parametrize("heading", ["Channel", "electrode", "Channel (raw)", "wire_id"])
def test_each_value_in_a_column_of_channels_is_a_group(read_back, tmp_path, names, heading):
    table = pd.DataFrame({heading: names, "Unit": UNITS, "Timestamp": TIMES})
    table.join(pd.DataFrame(SPIKES).add_prefix("v")).to_csv(tmp_path / "a.csv", index=False)
    result = read_back(tmp_path / "a.csv")
    for number in 3, 12:
        assert_same_values(of_group(result, number, "values")[:, 0], SPIKES[number == CHANNELS])
        assert_same_values(of_group(result, number, "times"), TIMES[number == CHANNELS])


def save_headed(folder, spikes=SPIKES, **columns):
    table = pd.DataFrame(columns).join(pd.DataFrame(spikes).add_prefix("v"))
    table.to_csv(folder / "a.csv", index=False)
    return folder / "a.csv"


def test_a_label_under_an_unknown_name_is_never_a_sample(sort, read_back, tmp_path):
    for spikes in SPIKES, np.rint(SPIKES * 9000):
        path = save_headed(tmp_path, spikes, time=TIMES, cell=UNITS, Kanal=CHANNELS)
        refusal = sort(path, status=1).stderr
        assert "column 3 " in refusal and "channels or units" in refusal
    result = read_back(save_headed(tmp_path, ch_no=CHANNELS, Einheit=UNITS, time=TIMES))
    assert "columns 4 to 35" in result.stderr
    again = sort(None, None, "-p", result.path / "group-3/run.prm")
    assert_same_values(of_group(result, 12, "values")[:, 0], SPIKES[CHANNELS == 12])
    assert_array_equal(of_group(again, 12, "features"), of_group(result, 12, "features"))


def test_ticks_under_a_name_with_no_unit_are_not_seconds(read_back, tmp_path):
    ticks = np.rint(TIMES * 1e6)
    result = read_back(save_headed(tmp_path, timestamp=ticks))
    assert not hasattr(result, "times") and "unknown unit" in result.stderr
    assert_same_values(read_back(save_headed(tmp_path, timestamp_s=ticks)).times, ticks)


@pytest.mark.parametrize("samples", [0, 32])
def test_features_after_channel_unit_and_time(read_back, sort, samples):
    rest = np.c_[np.random.default_rng(0).normal(size=(200, 3)), SPIKES[:, :samples]]
    result = read_back(np.c_[CHANNELS, UNITS, TIMES, rest])
    again = sort(None, None, "-p", result.path / "group-3/run.prm")
    assert_same_values(of_group(result, 12, "values")[:, 0], rest[CHANNELS == 12])
    assert_same_values(of_group(again, 12, "times"), TIMES[CHANNELS == 12])


def test_a_plexon_file_of_times_alone(sort, tmp_path):
    path = rigs.write_plx(tmp_path / "a.plx", [(1, 5, 1, np.zeros(0))])
    assert "and no waveforms" in sort(path, status=1).stderr


def test_input_format_names_any_format(run, tmp_path):
    spikes, ticks = rigs.make_spikes(5, 1, 32), rigs.make_ticks(5, 900)
    files = {
        "neuralynx": rigs.write_neuralynx(tmp_path / "a.csv", spikes, ticks),
        "blackrock": rigs.write_nsx(tmp_path / "b.csv", [(0, spikes[:, 0, :2])]),
        "plexon": rigs.write_plx(tmp_path / "c.csv", [(1, 0, 1, spikes[0, 0])]),
        "axona": rigs.write_axona(tmp_path / "d.csv", spikes, ticks),
    }
    for name, path in files.items():
        assert name in run("info", path, settings={"input.format": name}).stdout.lower()
    for name in "intan", "klusters", "matlab", "mtscomp", "open_ephys", "spikeglx":
        assert (
            "a.csv"
            in run("info", files["neuralynx"], settings={"input.format": name}, status=1).stderr
        )
