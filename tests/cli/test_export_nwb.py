"""The NWB export, as pynwb, pynapple and SpikeInterface read it."""

import resource
from datetime import datetime

import numpy as np
import pytest
import rigs
from exports import RATE, make_spikes, save_spikes
from helpers import snapshot
from numpy.testing import assert_allclose, assert_array_equal

BEGAN = {"output.start_time": "2024-02-29 14:30+01:00"}
SUBJECT = {"subject": "Mäuschen 7", "species": "Mus musculus", "sex": "F", "age": "P90D"}


@pytest.fixture
def read_valid():
    import pynwb

    opened = []

    def read(path):
        assert pynwb.validate(path=str(path)) == []
        opened.append(pynwb.NWBHDF5IO(path, "r"))
        return opened[-1].read()

    yield read
    for file in opened:
        file.close()


def test_three_readers_get_the_same_units(run, sort, read_valid, tmp_path):
    import pynapple
    from spikeinterface.extractors import read_nwb_sorting

    for number in 2, 5:
        ticks = (5000 + number) * 10**6 + 50_000 * np.arange(90)
        rigs.write_neuralynx(tmp_path / f"TT{number}.ntt", rigs.make_spikes(90, 4, 32), ticks)
    given = BEGAN | {f"output.{key}": text for key, text in SUBJECT.items()}
    out = sort(tmp_path, given | {"cluster.k": 2, "output.export": "nwb"}).path
    run("export", out, "nwb", "-o", tmp_path / "later", settings=given)
    assert snapshot(tmp_path / "later/nwb") == snapshot(out / "nwb")

    path = out / "nwb/session_units.nwb"
    file, sorting = read_valid(path), read_nwb_sorting(path)
    trains = pynapple.load_file(str(path))["units"]
    assert file.session_start_time == datetime.fromisoformat("2024-02-29T13:30+00:00")
    subject = file.subject
    assert [subject.subject_id, subject.species, subject.sex, subject.age] == [*SUBJECT.values()]
    assert len(file.objects) == len({thing.object_id for thing in file.all_children()})

    table, rate = file.units.to_dataframe(), sorting.sampling_frequency
    assert list(table.index) == list(sorting.unit_ids) == list(trains.index) == [1, 2, 4, 5]
    for number, row in table.iterrows():
        folder = out / f"group-{row.group}"
        times = np.load(folder / "times.npy")[np.load(folder / "labels.npy") == row.unit]
        assert row.rig_clock_offset == 5002
        assert_array_equal(row.spike_times, times - 5002)
        assert_allclose(trains[number].t, times - 5002, atol=1e-9, equal_nan=False)
        assert_array_equal(sorting.get_unit_spike_train(number), np.rint((times - 5002) * rate))
        volts = 1e-6 * np.load(folder / "templates.npy")[row.unit - 1].T
        assert_allclose(row.waveform_mean, volts, atol=1e-9, equal_nan=False)
        listed = np.genfromtxt(folder / "units.csv", None, delimiter=",", names=True)[row.unit - 1]
        assert (row.quality, row.snr) == (listed["verdict"], listed["snr"])
        assert row.accuracy == pytest.approx(listed["accuracy"])


def test_the_rig_s_local_time_is_given_a_zone(sort, read_valid, tmp_path):
    spikes, ticks = rigs.make_spikes(60, 4, 32), rigs.make_ticks(60, 9000)
    path = rigs.write_neuralynx(
        tmp_path / "T.ntt", spikes, ticks, TimeCreated="2020/07/02 03:04:05"
    )
    newfoundland = {"TZ": "NST3:30NDT,M3.2.0,M11.1.0"}
    result = sort(path, {"cluster.k": 2, "output.export": "nwb"}, env=newfoundland)
    file = read_valid(result.path / "nwb/T_units.nwb")
    assert file.session_start_time.isoformat() == "2020-07-02T03:04:05-02:30"
    assert "time zone" in file.notes and "time zone" in result.stderr


@pytest.mark.parametrize("assigned", [True, False])
def test_nothing_is_invented(run, sort, read_valid, tmp_path, assigned):
    """There is no subject, gain or sample rate here, and without labels there is no unit."""
    path, settings = save_spikes(tmp_path, make_spikes(60)[0], 900 * np.arange(60))
    out = sort(path, {"input.times": settings["input.times"], "cluster.k": 1}).path
    np.save(out / "labels.npy", np.full(60, int(assigned)))
    assert "names no subject" in run("export", out, "nwb", settings=BEGAN).stderr
    file = read_valid(out / "nwb/spikes_units.nwb")
    assert file.subject is None and file.units.resolution is None
    assert "waveform_mean" not in file.units.colnames and len(file.units) == assigned
    assert_array_equal(file.units.spike_times[:], 900 * np.arange(60 * assigned) / RATE)


@pytest.mark.parametrize("room", [100, 5000, 30000])
def test_a_full_disk_leaves_no_file(run, sort, tmp_path, room):
    path, settings = save_spikes(tmp_path, *make_spikes(3000, 1))
    out = sort(path, settings | {"cluster.k": 1}).path

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    failed = run("export", out, "nwb", settings=BEGAN, status=1, preexec_fn=limit)
    assert "File too large" in failed.stderr
    assert not [path for path in out.iterdir() if path.is_dir()]
