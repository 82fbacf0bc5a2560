"""Rigs' files of spikes, against neo where it has a reader."""

import shutil

import numpy as np
import pandas as pd
import pytest
import rigs
from helpers import assert_microvolts, assert_same_values, neo_reader, read_table
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

EPOCH = 1_700_000_000_123_457  # microseconds


@pytest.mark.parametrize(("name", "channels"), [("TT3.ntt", 4), ("ST3.NST", 2), ("SE3.Nse", 1)])
def test_neuralynx(read_back, tmp_path, name, channels):
    spikes, ticks = rigs.make_spikes(40, channels, 32), rigs.make_ticks(40, 9000, EPOCH)
    volts = 1e-8 * np.arange(1, channels + 1)
    header = {"ADBitVolts": " ".join(map(str, volts)), "InputInverted": "True"}
    result = read_back(rigs.write_neuralynx(tmp_path / name, spikes, ticks, **header))
    assert_same_values(result.values, spikes)
    assert rigs.read_timestamps(result.path) == ticks.tolist()
    assert np.array_equal(result.times, ticks / 1e6)
    assert_microvolts(result, spikes, -1e6 * volts)
    assert (result.summary["group"], result.summary["label"]) == (3, name[:3])
    assert result.model["sample_rate"] == 32000


@pytest.mark.parametrize("name", ["Sample1.ntt", "Sample3.ntt"])
def test_real_neuralynx_files_agree_with_neo(read_back, shared, name):
    from neo.rawio.neuralynxrawio.neuralynxrawio import get_nse_or_ntt_dtype
    from neo.rawio.neuralynxrawio.nlxheader import NlxHeader

    path = shared / "data/neuralynx" / name
    header = NlxHeader(path, props_only=True)
    records = np.fromfile(path, get_nse_or_ntt_dtype(header, "ntt"), offset=header.HEADER_SIZE)
    spikes, result = records["samples"].transpose(0, 2, 1), read_back(path)
    assert_same_values(result.values, spikes)
    assert rigs.read_timestamps(result.path) == records["timestamp"].tolist()
    assert_microvolts(result, spikes, header["bit_to_microVolt"])


def test_an_epoch_clock_changes_no_label_or_measure(sort, tmp_path):
    spikes, ticks = rigs.make_spikes(600, 4, 32), rigs.make_ticks(600, 200_000)
    early = sort(rigs.write_neuralynx(tmp_path / "a.ntt", spikes, ticks))
    late = sort(rigs.write_neuralynx(tmp_path / "b.ntt", spikes, ticks + EPOCH))
    assert late.labels.tolist() == early.labels.tolist() == [1, 2] * 300
    tables = [pd.read_csv(result.path / "units.csv") for result in (late, early)]
    pd.testing.assert_frame_equal(*tables, rtol=1e-6)
    assert float(read_table(late.path / "units.csv")[0]["rate"]) == pytest.approx(
        300e6 / np.ptp(ticks), 1e-5
    )
    assert float(read_table(late.path / "units.csv")[0]["amplitude"]) == pytest.approx(25, 0.1)


def test_a_model_follows_a_change_of_range_and_polarity(sort, tmp_path):
    spikes, ticks = rigs.make_spikes(200, 4, 32), rigs.make_ticks(200, 9000)
    first = sort(rigs.write_neuralynx(tmp_path / "a.ntt", spikes, ticks))
    changed = {"ADBitVolts": 0.00000025 / 4, "InputInverted": "True"}
    path = rigs.write_neuralynx(tmp_path / "b.ntt", -4 * spikes, ticks, **changed)
    second = sort(path, None, "-m", first.path)
    assert second.labels.tolist() == first.labels.tolist() == [1, 2] * 100
    assert_allclose(second.templates, first.templates, atol=1e-4)


def test_neuralynx_without_keys_and_after_a_crash(read_back, tmp_path):
    spikes, ticks = rigs.make_spikes(20, 4, 32), rigs.make_ticks(20, 9000, EPOCH)
    missing = dict.fromkeys(["RecordSize", "ADBitVolts", "SamplingFrequency", "AcqEntName"])
    path = rigs.write_neuralynx(tmp_path / "rat12-TT7_0001.ntt", spikes, ticks, **missing)
    path.write_bytes(path.read_bytes() + bytes(2 * 304 + 100))
    result = read_back(path)
    assert_same_values(result.values, spikes)
    assert "cut short, with 100 of 304 bytes" in result.stderr and "2 blank" in result.stderr
    assert (result.summary["group"], result.summary["amplitude_unit"]) == (7, "input")


@pytest.mark.parametrize("name", ["DHV_2012060232.1", "DVH_2012101525.6", "DVH_2012101525.8"])
def test_real_axona_files_agree_with_neo(read_back, shared, tmp_path, name):
    path = shutil.copy(shared / "data/axona" / name, tmp_path / "trial.1")
    rigs.write_axona_set(tmp_path / "trial.set", [5000, 6000, 7000, 8000])
    reader, result = neo_reader("AxonaRawIO", filename=tmp_path / "trial.set"), read_back(path)
    spikes = reader.get_spike_raw_waveforms()
    assert_same_values(result.values, spikes)
    assert rigs.read_timestamps(result.path) == reader.get_spike_timestamps().tolist()
    assert_allclose(result.model["microvolts"], reader._get_channel_gain(1), 1e-6)


def test_a_real_axona_set_gives_its_trial_and_gains(run, shared):
    """It has ADC_fullscale_mv 1500, and gains of 16000 on tetrode 6 and 9000 on tetrode 8."""
    groups = run("info", shared / "data/axona/DVH_2012101525.set").stdout.split("\n\n")
    for text, (number, gain) in zip(groups, [(6, 16000), (8, 9000)], strict=True):
        assert f"tetrode {number}" in text and "48000 Hz" in text
        assert f"{1.5e6 / 128 / gain:.6g} microvolts" in text


def test_axona_after_a_crash_and_a_turn_of_its_clock(read_back, tmp_path):
    spikes, ticks = rigs.make_spikes(30, 4, 50), rigs.make_ticks(30, 900, 2**32 - 9000)
    path = rigs.write_axona(tmp_path / "trial.2", spikes, ticks % 2**32)
    rigs.write_axona_set(tmp_path / "trial.SET", [1000] * 4 + [2000, 3000, 4000, 5000])
    path.write_bytes(path.read_bytes()[:-50])
    result = read_back(path)
    assert_same_values(result.values, spikes[:-1])
    assert rigs.read_timestamps(result.path) == (ticks[:-1] % 2**32).tolist()
    assert_same_values(result.times, ticks[:-1] / 96000)
    assert_microvolts(result, spikes[:-1], 1.5e6 / 128 / np.array([2000, 3000, 4000, 5000]))
    assert "cut short" in result.stderr and "promises 30 spikes" in result.stderr


def test_text_with_a_number_for_an_extension_is_text(read_back, tmp_path):
    np.savetxt(tmp_path / "spikes.1", np.eye(3) / 2)
    assert_same_values(read_back(tmp_path / "spikes.1").values[:, 0], np.eye(3) / 2)


@pytest.mark.parametrize("version", [(2, 1), (2, 2), (2, 3), (3, 0)])
def test_blackrock_agrees_with_neo(read_back, tmp_path, version):
    spikes, ticks = rigs.make_spikes(90, 1, 48), rigs.make_ticks(90, 300)
    electrodes = np.resize([17, 3, 0, 17, 3], 90)
    path = rigs.write_nev(tmp_path / "array.nev", spikes, ticks, electrodes, version)
    reader, result = neo_reader("BlackrockRawIO", filename=str(path)), read_back(path)
    assert [group["label"] for group in result.summary["groups"]] == ["electrode 3", "electrode 17"]
    assert "1 of its electrodes have no spikes" in result.stderr
    for index, number in enumerate([3, 17]):
        folder, channel = result.path / f"group-{number}", reader.header["spike_channels"][index]
        theirs = reader.get_spike_raw_waveforms(0, 0, index)
        assert_same_values(theirs, spikes[electrodes == number])
        assert_same_values(np.load(folder / "values.npy"), theirs)
        assert rigs.read_timestamps(folder) == reader.get_spike_timestamps(0, 0, index).tolist()
        assert_same_values(
            np.load(folder / "templates.npy")[0], theirs.mean(0) * channel["wf_gain"]
        )


def test_epoch_nanoseconds_survive(read_back, tmp_path):
    spikes, ticks = rigs.make_spikes(20, 1, 48), rigs.make_ticks(20, 10**7, 1000 * EPOCH + 1)
    path = rigs.write_nev(tmp_path / "ptp.NEV", spikes, ticks, np.full(20, 5), (3, 0), 10**9)
    path.write_bytes(path.read_bytes()[:-1])
    result = read_back(path)
    assert rigs.read_timestamps(result.path) == ticks[:-1].tolist()
    assert_allclose(result.times, ticks[:-1] / 1e9, rtol=1e-15)
    assert "cut short" in result.stderr


@pytest.mark.parametrize("bits", [16, 32])
def test_klusters_waveforms(read_back, tmp_path, bits):
    spikes, ticks = rigs.make_spikes(30, 4, 32), rigs.make_ticks(30, 900, 2**40)
    result = read_back(rigs.write_klusters(tmp_path / "rat.day", 2, spikes, ticks, bits))
    assert_same_values(result.values, spikes)
    assert rigs.read_timestamps(result.path) == ticks.tolist()
    assert np.array_equal(result.times, ticks / 20000)
    assert_microvolts(result, spikes, 20e6 / 1000 / 2**bits)


def test_klusters_files_that_disagree(sort, read_back, tmp_path):
    spikes, ticks = rigs.make_spikes(30, 4, 32), rigs.make_ticks(30, 900)
    path = rigs.write_klusters(tmp_path / "rat", 1, spikes, ticks)
    times = tmp_path / "rat.res.1"
    times.write_bytes(times.read_bytes()[:-2])
    assert rigs.read_timestamps(read_back(path).path) == ticks[:-1].tolist()
    np.savetxt(times, ticks[:15], "%d")
    assert "holds 15 times" in sort(path, status=1).stderr
    (tmp_path / "rat.xml").write_text("<parameters>\n<oops></parameters>")
    assert "rat.xml: line 2" in sort(path, status=1).stderr
    (tmp_path / "rat.xml").unlink()
    times.unlink()
    assert "set input.channels" in sort(path, status=1).stderr
    assert_same_values(read_back(path, {"input.channels": 4, "input.samples": 32}).values, spikes)


def test_klusters_features_end_with_their_time(read_back, tmp_path):
    features, ticks = rigs.make_spikes(30, 1, 12)[:, 0], rigs.make_ticks(30, 900)
    path = tmp_path / "rat.fet.4"
    np.savetxt(path, np.c_[features, ticks], "%d", header="13", comments="")
    result = read_back(path, {"input.sample_rate": 20000})
    assert_same_values(result.values[:, 0], features)
    assert np.array_equal(result.times, ticks / 20000)


def test_real_klusters_features_have_no_time(read_back, shared):
    path = shared / "data/klusters/electrode.fet.1"
    assert_same_values(read_back(path).values[:, 0], np.loadtxt(path, skiprows=1))


def test_a_tetrode_with_a_dead_wire_sorts_with_no_settings(sort, shared):
    result = sort(shared / "data/axona/DVH_2012101525.6")
    assert np.isfinite(result.features).all()
    assert max(float(unit["accuracy"]) for unit in read_table(result.path / "units.csv")) > 0.85


def test_other_files_and_contrary_settings_are_refused(sort, tmp_path):
    spikes, ticks = rigs.make_spikes(5, 4, 32), rigs.make_ticks(5, 900)
    events = rigs.write_neuralynx(tmp_path / "Events.nev", spikes, ticks, RecordSize=184)
    assert "Neuralynx file of events" in sort(events, status=1).stderr
    assert "184 bytes" in sort(events.rename(tmp_path / "a.ntt"), status=1).stderr
    path = rigs.write_neuralynx(tmp_path / "a.ntt", spikes, ticks)
    assert "4 x 32" in sort(path, {"input.channels": 2}, status=1).stderr


@pytest.fixture(scope="module")
def sound_files(tmp_path_factory):
    folder, ticks = tmp_path_factory.mktemp("rigs"), rigs.make_ticks(4, 900)
    tetrode, wire = rigs.make_spikes(4, 4, 32), rigs.make_spikes(4, 1, 48)
    return [
        rigs.write_neuralynx(folder / "a.ntt", tetrode, ticks),
        rigs.write_axona(folder / "a.1", tetrode, ticks),
        rigs.write_nev(folder / "a.nev", wire, ticks, np.array([1, 2, 1, 2])),
    ]


@given(st.data())
def test_damage_is_survived(run, fresh_path, sound_files, data):
    sound = data.draw(st.sampled_from(sound_files))
    content = bytearray(sound.read_bytes())
    for place, byte in data.draw(st.lists(st.tuples(st.integers(8, 400), st.integers(0, 255)))):
        content[place] = byte
    path = fresh_path(sound.suffix)
    path.write_bytes(content[: len(content) - data.draw(st.integers(0, 400))])
    process = run("info", path, status=None)
    assert process.returncode in (0, 1) and path.name in process.stdout + process.stderr
