"""Reading NWB files that pynwb wrote."""

from datetime import datetime

import h5py
import numpy as np
import probes
import pytest
from conftest import Result
from exports import make_spikes
from numpy.testing import assert_allclose, assert_array_equal

RATE = 25000.0
QUICK = {"cluster.k": 2}
BEGAN = datetime.fromisoformat("2021-06-07T08:09:10-04:00")


def write_nwb(path, *series, groups="aaaabbbb", **columns):
    """Each of `series` has pynwb's arguments, with a `kind` and the electrodes' `rows`."""
    import pynwb

    subject = pynwb.file.Subject(subject_id="r5", species="Rattus norvegicus", sex="M")
    file = pynwb.NWBFile("a maze", "one", BEGAN, subject=subject)
    device = file.create_device("rig")
    made = {name: file.create_electrode_group(name, "-", "CA1", device) for name in {*groups}}
    for row, name in enumerate(groups):
        own = {key: float(values[row]) for key, values in columns.items()}
        file.add_electrode(group=made[name], location="CA1", **own)
    for given in series:
        keys = {"kind": "ElectricalSeries", "name": "raw", "rows": range(len(groups))} | given
        region = file.create_electrode_table_region(list(keys.pop("rows")), "used")
        file.add_acquisition(getattr(pynwb.ecephys, keys.pop("kind"))(electrodes=region, **keys))
    with pynwb.NWBHDF5IO(path, "w") as writer:
        writer.write(file)
    return path


def compressed(values, chunks):
    from pynwb import H5DataIO

    return H5DataIO(values, chunks=chunks, compression="gzip", compression_opts=1, shuffle=True)


def group_of(result, number):
    return Result(result.path / f"group-{number}", result)


@pytest.fixture(scope="module")
def plain(sort, two_tetrodes):
    return sort(two_tetrodes, QUICK | {"input.sample_rate": RATE, "input.groups": 4})


@pytest.mark.parametrize("storage", ["contiguous", "compressed", "big-endian doubles"])
def test_a_recording_gives_what_its_array_does(sort, plain, two_tetrodes, tmp_path, storage):
    """The doubles fill more than one of the blocks that are decoded at a time."""
    data = {
        "contiguous": two_tetrodes,
        "compressed": compressed(two_tetrodes, (7001, 3)),
        "big-endian doubles": compressed(two_tetrodes.astype(">f8"), (30001, 8)),
    }[storage]
    gains = np.repeat([1.0, 2.0], 4)
    raw = {"data": data, "rate": RATE, "starting_time": 12.34567, "conversion": 0.5e-6}
    slow = {"name": "lfp", "data": two_tetrodes[::25], "rate": 1000.0}
    result = sort(write_nwb(tmp_path / "a.nwb", raw | {"channel_conversion": gains}, slow), QUICK)
    assert "read acquisition/raw" in result.stderr
    for number, gain in enumerate([0.5, 1]):
        own, wanted = group_of(result, number), group_of(plain, number)
        assert len(own.labels) > 50
        assert_array_equal(own.labels, wanted.labels)
        assert_allclose(own.times, wanted.times + 12.34567, 0, 1e-8, equal_nan=False)
        assert_allclose(own.templates, gain * wanted.templates, 0, 1e-3, equal_nan=False)


@pytest.mark.parametrize(("wobble", "error"), [(0, 1e-8), (60e-6, 4e-4)])
def test_timestamps_with_a_pause(sort, two_tetrodes, tmp_path, wobble, error):
    frames = np.arange(len(two_tetrodes))
    stamps = 3 + frames / RATE + 7.5 * (frames >= 60000)
    stamps += np.random.default_rng(0).uniform(-wobble, wobble, len(frames))[frames // 64]
    raw = {"data": two_tetrodes[:, :4], "timestamps": stamps}
    result = sort(write_nwb(tmp_path / "a.nwb", raw, groups="aaaa"), QUICK)
    assert result.summary["sample_rate"] == pytest.approx(RATE, rel=wobble * 50)
    assert result.samples.min() < 60000 < result.samples.max()
    assert_allclose(result.times, stamps[result.samples], 0, error, equal_nan=False)


def test_electrodes_and_the_session_reach_the_exports(run, sort, two_tetrodes, tmp_path):
    import pynwb

    rows, depths = [8, 7, 6, 5, 1, 2, 3, 4], 20.0 * np.arange(9)
    raw = {"data": two_tetrodes, "rate": RATE, "starting_time": 100.0, "rows": rows}
    path = write_nwb(tmp_path / "a.nwb", raw, groups="xaaaabbbb", rel_x=np.ones(9), rel_y=depths)
    result = sort(path, QUICK | {"output.export": "phy"})
    assert [group["channels"] for group in result.summary["groups"]] == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert result.summary["groups"][0]["amplitude_unit"] == "input"
    assert_array_equal(np.load(result.path / "phy/channel_positions.npy")[:, 1], depths[rows])

    run("export", result.path, "nwb", "-s", "output.age=P1Y")
    with pynwb.NWBHDF5IO(result.path / "nwb/a_units.nwb") as reader:
        file, first = reader.read(), group_of(result, 0)
        assert file.session_start_time == file.timestamps_reference_time == BEGAN
        assert (file.subject.subject_id, file.subject.sex, file.subject.age) == ("r5", "M", "P1Y")
        assert_array_equal(file.units["spike_times"][0], first.times[first.labels == 1])


def test_a_dense_probe_from_nwb_to_nwb(sort, tmp_path):
    import pynwb

    scene = probes.make_scene(channels=20, neurons=3, seconds=4)
    raw = {"data": compressed(scene.frames, (9000, 8)), "rate": 20000.0, "conversion": 5e-7}
    x, y = scene.contacts.T
    path = write_nwb(tmp_path / "a.nwb", raw, groups=20 * "a", rel_x=x, rel_y=y)
    result = sort(path, {"output.export": "nwb"})
    assert (
        probes.pair_units(scene.samples, scene.units, result.samples, result.labels)[0].min() > 0.9
    )
    with pynwb.NWBHDF5IO(result.path / "nwb/a_units.nwb") as reader:
        file = reader.read()
        assert file.session_start_time == BEGAN
        table = file.units.to_dataframe()
    assert_array_equal(np.stack(table.waveform_channels), result.template_channels[table.unit - 1])
    volts = 1e-6 * result.templates[table.unit - 1].swapaxes(1, 2)
    assert_allclose(np.stack(table.waveform_mean), volts, 0, 1e-10, equal_nan=False)


@pytest.mark.filterwarnings("ignore:SpikeEventSeries")  # pynwb doubts the shape of one wire's
def test_each_series_of_spikes_is_a_group(sort, tmp_path):
    tetrode, wire = make_spikes(90)[0], make_spikes(60, 1)[0]
    events = {"kind": "SpikeEventSeries", "conversion": 2e-6}
    path = write_nwb(
        tmp_path / "a.nwb",
        events
        | {"name": "TT3", "data": compressed(tetrode, (8, 4, 32)), "rows": range(4)}
        | {"timestamps": np.arange(90) / 7},
        events | {"name": "SE7", "data": wire[:, 0], "rows": [4], "timestamps": np.arange(60) / 3},
    )
    result = sort(path, {"cluster.k": 3})
    for number, waveforms, rate in (3, tetrode, 7), (7, wire, 3):
        own, wanted = group_of(result, number), sort(waveforms, {"cluster.k": 3})
        assert_array_equal(own.times, np.arange(len(waveforms)) / rate)
        assert_array_equal(own.labels, wanted.labels)
        assert_allclose(own.templates, 2 * wanted.templates, equal_nan=False)
    assert sort(path, QUICK | {"input.variable": "SE7"}).summary["spikes"] == 60


def replace_dataset(name, **keys):
    def change(path):
        with h5py.File(path, "r+") as file:
            del file[f"acquisition/raw/{name}"]
            file["acquisition/raw"].create_dataset(name, **keys)

    return change


def copy_series(path):
    with h5py.File(path, "r+") as file:
        file.copy("acquisition/raw", "acquisition/other")


def spoil_a_chunk(path):
    with h5py.File(path) as file:
        place = file["acquisition/raw/data"].id.get_chunk_info(2).byte_offset
    with path.open("r+b") as file:
        file.seek(place + 50)
        file.write(bytes(50))


def spoil_the_heap(path):
    """HDF5 1.10 believes the length of an object in its global heap."""
    content = bytearray(path.read_bytes())
    content[content.index(b"\1\0\0\0\0\0\0\0a\0\0\0\0\0\0\0") + 3] = 0x7F  # of a group's name
    path.write_bytes(content)


def link_in_circles(path):
    with h5py.File(path, "r+") as file:
        for number in range(50):
            file[f"processing/{number}"] = file["processing"]


FAULTS = {
    "crashed or hung": link_in_circles,
    "copy or save it again": spoil_the_heap,
    "input.variable to one of acquisition/other (20000 x 4), acquisition/raw": copy_series,
    "data cannot be read": spoil_a_chunk,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-5000]),
    "claims 4000000000000 values": replace_dataset("data", shape=(10**12, 4), dtype="i2"),
    "filter 32000": replace_dataset("data", data=np.ones((900, 4)), compression="lzf"),
    "lists 4 electrodes": replace_dataset("data", data=np.ones((4, 900))),
    "list of electrodes cannot": replace_dataset("electrodes", data=[0, 1, 2, 99]),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_refused(sort, two_tetrodes, tmp_path, message):
    raw = {"data": compressed(two_tetrodes[:20000, :4], (5000, 4)), "rate": RATE}
    FAULTS[message](path := write_nwb(tmp_path / "a.nwb", raw, groups="aaaa"))
    refusal = sort(path, status=1).stderr
    assert message in refusal and "a.nwb" in refusal
