"""Recordings as input, their channel groups, and the results of several groups."""

import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import REPEATED
from probeinterface import Probe, ProbeGroup, write_probeinterface

RATE = 25000
RAW = {"input.format": "raw", "input.dtype": "int16", "input.sample_rate": RATE}
TETRODES = RAW | {"input.channels": 12, "input.groups": "every 4"}


@pytest.fixture(scope="module")
def rig(simulate):
    keys = {"kind": "recording", "groups": 2, "duration": 12, "units": 3}
    return simulate({f"simulate.{key}": value for key, value in keys.items()})


@pytest.fixture(scope="module")
def frames(rig):
    """Two tetrodes, with a dead one between them."""
    live = np.fromfile(rig.path / "recording.bin", "<i2").reshape(-1, 8)
    return np.insert(live, [4] * 4, 0, axis=1)


@pytest.fixture(scope="module")
def save(fresh_path):
    def save_bytes(content, header=b""):
        path = fresh_path(".bin")
        path.write_bytes(header + content.tobytes())
        return path

    return save_bytes


@pytest.fixture(scope="module")
def recording(save, frames):
    return save(frames)


@pytest.fixture(scope="module")
def whole(sort, recording):
    return sort(recording, TETRODES)


def assert_same_spikes(folder, other):
    assert (folder / "spikes.csv").read_text() == (other / "spikes.csv").read_text()


def assert_same_groups(result, other):
    for group in range(3):
        assert_same_spikes(result.path / f"group-{group}", other.path / f"group-{group}")


def test_each_group_gets_a_folder_under_one_index(whole, rig, run):
    index, units = whole.summary, pd.read_csv(whole.path / "units.csv")
    assert [group["channels"] for group in index["groups"]] == np.arange(12).reshape(3, 4).tolist()
    assert index["units"] == len(units)
    assert index["spikes"] == sum(group["spikes"] for group in index["groups"])
    for group, truth in (0, 0), (2, 1):
        folder = whole.path / f"group-{group}"
        own = units[units.group == group].drop(columns="group").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, pd.read_csv(folder / "units.csv"), check_dtype=False)
        stamps = pd.read_csv(folder / "spikes.csv").timestamp
        assert stamps.dtype == np.int64
        assert np.abs(stamps - np.load(folder / "times.npy") * RATE).max() <= 1
        scores = run("compare", folder, rig.path / f"group-{truth}").stdout.splitlines()
        assert float(scores[-1].split()[scores[-2].split().index("accuracy")]) > 0.85
    assert len(np.load(whole.path / "group-1/labels.npy")) == 0
    table = [line.split() for line in whole.stdout.splitlines()]
    assert table[0][:2] == ["group", "unit"]
    assert ["1", "none", "0"] in table


@pytest.mark.parametrize("groups", ["(8, 9, 10, 11)", "[[8, 9, 10, 11]]"])
def test_one_group_fills_the_folder_itself(sort, save, frames, recording, groups):
    result = sort(recording, TETRODES | {"input.groups": groups})
    assert result.summary["channels"] == [8, 9, 10, 11]
    assert_same_spikes(result.path, sort(save(frames[:, 8:]), RAW | {"input.channels": 4}).path)


@pytest.mark.parametrize("reference", ["none", "median"])
def test_groups_are_the_same_however_they_share_the_threads(sort, save, frames, reference):
    """Hum makes the preprocessing remember the past, and the median ties the groups together."""
    hum = 40 * np.sin(2 * np.pi * 950 * np.arange(5 * RATE) / RATE)
    path = save((frames[: len(hum)] + np.outer(hum, np.arange(12) == 1)).astype("<i2"))
    settings = TETRODES | {"filter.reference": reference}
    one, seven = (sort(path, settings | {"compute.threads": threads}) for threads in (1, 7))
    assert "steady interference" in one.stderr
    for name in (f"group-{group}/{name}" for group in range(3) for name in REPEATED):
        assert (one.path / name).read_bytes() == (seven.path / name).read_bytes(), name


def test_a_failure_to_write_one_of_the_groups_leaves_nothing(sort, save, frames):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    settings = TETRODES | {"compute.threads": 2}
    result = sort(save(frames[:RATE]), settings, status=1, preexec_fn=limit)
    assert "File too large" in result.stderr
    assert not result.path.exists()
    assert not list(result.path.parent.glob(".spikesieve*"))


def test_a_dead_group_is_empty_whatever_k(sort, recording):
    result = sort(recording, TETRODES | {"cluster.k": 3})
    assert [group["units"] for group in result.summary["groups"]] == [3, 0, 3]


def test_several_files_are_one_recording_and_run_prm_repeats_it(sort, save, frames, whole):
    parts = [save(part, b"odd") for part in np.split(frames, [100001, 100002])]
    lists = {"input.groups": np.arange(12).reshape(3, 4), "input.offset": 3}
    result = sort(parts[0], TETRODES | lists, *parts[1:])
    files = [(Path(file["path"]), file["first_sample"]) for file in result.summary["files"]]
    assert files == list(zip(parts, [0, 100001, 100002], strict=True))
    assert_same_groups(result, whole)
    assert_same_groups(sort(None, None, "-p", result.path / "run.prm"), whole)


def test_a_pipe_and_floats_give_the_same(sort, save, frames, whole):
    assert_same_groups(sort("-", TETRODES, stdin=frames.tobytes()), whole)
    floats = sort(save(frames.astype("<f4")), TETRODES | {"input.dtype": "float32"})
    assert_same_groups(floats, whole)


def test_each_group_gets_its_own_model(sort, recording, whole):
    again = sort(recording, TETRODES, "-m", whole.path)
    assert again.summary["iterations"] == 0
    assert_same_groups(again, whole)
    assert_same_groups(sort(None, None, "-p", again.path / "run.prm"), whole)
    moved = TETRODES | {"input.groups": np.arange(12).reshape(3, 4)[::-1]}
    assert "not the input's" in sort(recording, moved, "-m", whole.path, status=2).stderr
    single = sort(recording, TETRODES, "-m", whole.path / "group-0", status=2)
    assert "the model of one group" in single.stderr


def make_probe(positions, channels, shanks=None, units="um"):
    probe = Probe(ndim=2, si_units=units)
    probe.set_contacts(positions, shank_ids=shanks)
    probe.set_device_channel_indices(channels)
    return probe


@pytest.mark.parametrize(
    ("probes", "expected"),
    [
        ([([(0, 0), (0, 20), (0, 150), (0, 170)], [3, 0, 2, 1])], [[0, 3], [1, 2]]),
        ([([(0, 0), (0, 0.02), (0, 0.15)], [0, 1, 2], None, "mm")], [[0, 1], [2]]),
        ([([(0, 0), (20, 0), (0, 20)], [5, 6, 7], ["a", "b", "a"])], [[5, 7], [6]]),
        ([([(0, 0), (0, 90), (0, 180), (0, 400), (0, 600)], [0, -1, 2, -1, 3])], [[0, 2], [3]]),
        ([([(0, 0), (0, 20)], [8, 9]), ([(30, 0), (30, 20)], [0, 1])], [[8, 9], [0, 1]]),
    ],
)
def test_a_probe_file_gives_the_groups(sort, save, frames, tmp_path, probes, expected):
    group = ProbeGroup()
    for probe in probes:
        group.add_probe(make_probe(*probe))
    write_probeinterface(tmp_path / "probe.json", group)
    settings = RAW | {"input.channels": 12, "input.probe": tmp_path / "probe.json"}
    result = sort(save(frames[:RATE]), settings)
    assert [group["channels"] for group in result.summary["groups"]] == expected

    places = {
        channel: list(position * {"um": 1, "mm": 1000}[probe.si_units])
        for probe in group.probes
        for channel, position in zip(
            probe.device_channel_indices, probe.contact_positions, strict=True
        )
    }
    models = [json.loads(path.read_text()) for path in result.path.rglob("model.json")]
    assert len(models) == len(expected)
    for recorded in (model["recording"] for model in models):
        np.testing.assert_allclose(recorded["positions"], [places[c] for c in recorded["channels"]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"device_channel_indices": None}, "must give each contact's channel"),
        ({"device_channel_indices": [0, 12]}, "names channel 12"),
        ({"device_channel_indices": [1, 1]}, "channel 1 is in group 0 and again"),
        ({"device_channel_indices": [-1, -1]}, "connects no contact"),
        ({"contact_positions": [[0], [1]]}, "2 or 3 numbers"),
        ({"si_units": "inch"}, "si_units"),
        ({"contact_annotations": {"inter_sample_shift": [0, 1]}}, "from 0 to below 1"),
    ],
)
def test_a_faulty_probe_is_refused(sort, recording, tmp_path, change, message):
    probe = make_probe([(0, 0), (0, 20)], [0, 1]).to_dict(array_as_list=True) | change
    (tmp_path / "probe.json").write_text(json.dumps({"probes": [probe]}))
    settings = RAW | {"input.channels": 12, "input.probe": tmp_path / "probe.json"}
    process = sort(recording, settings, status=None)
    assert not process.path.exists()
    assert "probe.json: " in process.stderr
    assert message in process.stderr


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"input.sample_rate": "auto"}, 2, "add -s input.sample_rate=30000, with"),
        ({"input.dtype": "auto", "input.channels": "auto"}, 2, "int16 -s input.channels=4, with"),
        ({"input.channels": 13}, 1, "9, 10, 12, 15, 16"),
        ({"input.offset": 1}, 1, "not a whole number of 2-byte values"),
        ({"input.offset": 10**10}, 1, "nothing follows"),
        ({"input.channels": 24, "input.groups": "auto"}, 2, "24 channels, and the limit is 16"),
        ({"input.groups": 5}, 2, "groups of 5 do not divide 12"),
        ({"input.groups": "((0, 1), (1, 2))"}, 2, "channel 1 is in group 0 and again in group 1"),
        ({"input.groups": "((0, 1), (12))"}, 2, "group 1 names channel 12"),
        ({"input.groups": "((0, 1), ())"}, 2, "group 1 of input.groups"),
        ({"input.groups": "(0, -1)"}, 2, "whole numbers from 0"),
        ({"input.groups": "every"}, 2, "input.groups must be"),
        ({"input.probe": "probe.json"}, 2, "keep one of the two"),
        ({"input.samples": 32}, 2, "input.samples is for spikes"),
    ],
)
def test_faulty_settings_are_refused(sort, recording, change, status, message):
    assert message in sort(recording, TETRODES | change, status=status).stderr


def test_files_of_spikes_are_not_taken_for_frames(sort, root):
    spikes = root / "data/tetrode/waveforms.npy"
    assert "is a .npy file" in sort(spikes, RAW | {"input.channels": 4}, status=1).stderr


def test_a_sample_that_is_not_finite_is_placed(sort, save, frames):
    floats = frames.astype("<f4")
    floats[299999, 7] = np.nan
    process = sort(save(floats), TETRODES | {"input.dtype": "float32"}, status=1)
    assert "sample 299999, channel 7 (counting from 0) is NaN" in process.stderr


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("in_place", [False, True])
def test_force_leaves_nothing_of_the_earlier_groups(run, recording, whole, tmp_path, in_place):
    out = shutil.copytree(whole.path, tmp_path / "out")
    settings = TETRODES | {"input.groups": "((8, 9, 10, 11), (4, 5))"}
    assert "--force" in run("sort", recording, "-o", out, settings=settings, status=1).stderr
    run("sort", recording, "-o", out, "--force", settings=settings, cwd=out if in_place else None)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert sorted(path.name for path in out.iterdir() if path.is_dir()) == ["group-0", "group-1"]
    assert json.loads((out / "group-1/summary.json").read_text())["channels"] == [4, 5]


@pytest.mark.parametrize(
    "name",
    ["group-0/notes.txt", "group-0/group-1/run.prm", "group-7/labels.npy", "group-a/run.prm"],
)
def test_force_never_takes_a_user_s_file_in_a_group(run, recording, whole, tmp_path, name):
    out = shutil.copytree(whole.path, tmp_path / "out")
    (out / name).parent.mkdir(exist_ok=True)
    (out / name).write_text("mine")
    before = listing(tmp_path)
    process = run("sort", recording, "-o", out, "--force", settings=TETRODES, status=1)
    assert "never replaced" in process.stderr
    assert listing(tmp_path) == before


def test_force_follows_no_link_and_spares_the_models(run, recording, whole, tmp_path):
    out = shutil.copytree(whole.path, tmp_path / "out")
    forced = ("sort", recording, "-o", out, "--force")
    assert "holds the input" in run(*forced, "-m", out, settings=TETRODES, status=1).stderr
    (out / "group-2").rename(tmp_path / "kept")
    (out / "group-2").symlink_to(tmp_path / "kept")
    before = listing(tmp_path)
    run(*forced, settings=TETRODES, status=1)
    assert listing(tmp_path) == before
