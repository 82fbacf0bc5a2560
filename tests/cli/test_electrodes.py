"""A folder or several files of spikes, and `info`."""

import json

import numpy as np
import pytest
import rigs


def add_electrode(path, count=120, channels=4, seed=0):
    spikes = rigs.make_spikes(count, channels, 32, seed)
    return rigs.write_neuralynx(path, spikes, rigs.make_ticks(count, 9000))


@pytest.fixture
def session(tmp_path):
    folder = tmp_path / "session"
    folder.mkdir()
    for name, count in {"TT1": 120, "TT2": 0, "TT10": 140, "TT4": 1, "TT5": 3}.items():
        add_electrode(folder / f"{name}.ntt", count, seed=count)
    add_electrode(folder / "SE1.nse", channels=1)
    add_electrode(folder / "Events.nev")
    (folder / "TT6.ntt").touch()
    (folder / "._TT1.ntt").write_bytes(b"\0\5\26\7")
    (folder / "notes.txt").write_text("1,2\n3,4\n")
    return folder


def groups_of(result):
    return {group["label"]: group["group"] for group in result.summary["groups"]}


def labels_of(result, label):
    return np.load(result.path / f"group-{groups_of(result)[label]}/labels.npy").tolist()


def files_of(result):
    timed = ("summary.json", "run.prm", "report.html")
    files = [path for path in result.path.rglob("*.*") if path.name not in timed]
    return {path.relative_to(result.path): path.read_bytes() for path in files}


def test_a_folder_sorts_every_electrode(sort, session):
    result = sort(session)
    assert groups_of(result) == {"SE1": 1, "TT2": 2, "TT4": 4, "TT5": 5, "TT10": 10, "TT1": 11}
    assert labels_of(result, "TT10") == sort(session / "TT10.ntt").labels.tolist() == [1, 2] * 70
    for note in ("Events.nev, notes.txt", "TT2.ntt: holds no", "TT6.ntt: is empty", "group 11"):
        assert note in result.stderr


def test_threads_and_run_prm_change_nothing(sort, session):
    first = sort(session, {"compute.threads": 1})
    for threads in (3, 16):
        again = sort(None, {"compute.threads": threads}, "-p", first.path / "group-1/run.prm")
        assert files_of(again) == files_of(first)


def test_models_find_their_electrodes_when_files_come_and_go(sort, session):
    first = sort(session)
    for name in ("SE1.nse", "TT10.ntt"):
        (session / name).unlink()
    add_electrode(session / "TT2.ntt")
    add_electrode(session / "ST10.nst", channels=2)
    later = sort(session, None, "-m", first.path)
    assert groups_of(later) == {"TT2": 2, "TT4": 4, "TT5": 5, "TT1": 11, "ST10": 12}
    assert labels_of(later, "TT1") == labels_of(first, "TT1") == [1, 2] * 60
    assert labels_of(later, "TT2") == labels_of(later, "ST10") == [0] * 120
    assert (
        "no model of the electrode TT2" in later.stderr
        and "no model of the electrode ST10" in later.stderr
    )
    assert files_of(sort(None, None, "-p", later.path / "run.prm")) == files_of(later)

    alone = sort(session / "TT1.ntt", None, "-m", first.path)
    assert (alone.summary["group"], alone.labels.tolist()) == (11, [1, 2] * 60)
    assert "none is of ST10" in sort(session / "ST10.nst", None, "-m", first.path, status=2).stderr


def test_files_of_one_name_are_told_apart_by_their_folders(sort, tmp_path):
    paths = [tmp_path / shank / "waveforms.npy" for shank in "ab"]
    for path, channels in zip(paths, (2, 4), strict=True):
        path.parent.mkdir()
        np.save(path, rigs.make_spikes(100, channels, 32))
    first = sort(None, None, *paths)
    assert first.stderr.count("taken as waveforms") == 2
    swapped = sort(None, None, *paths[::-1], "-m", first.path)
    assert json.loads((swapped.path / "group-1/model.json").read_text())["channels"] == 4


def test_a_damaged_electrode_stops_the_run(sort, session):
    (session / "TT3.ntt").write_bytes(b"######## Neuralynx")
    assert "TT3.ntt: holds 18 bytes" in sort(session, status=1).stderr


def test_waveforms_are_preferred_to_their_features(run, tmp_path):
    rigs.write_klusters(tmp_path / "rat", 1, rigs.make_spikes(9, 4, 32), rigs.make_ticks(9, 99))
    for group in (1, 2):
        (tmp_path / f"rat.fet.{group}").write_text("2\n5 100\n-7 200\n")
    process = run("info", tmp_path)
    names = [line for line in process.stdout.splitlines() if line.startswith("/")]
    assert names == [f"{tmp_path}/rat.spk.1", f"{tmp_path}/rat.fet.2"]
    assert "skipped" not in process.stderr


def test_info_describes_a_file(run, tmp_path):
    ticks = np.arange(1, 6) * 500_000
    path = rigs.write_neuralynx(tmp_path / "TT3.ntt", rigs.make_spikes(5, 4, 32), ticks)
    assert run("info", "-", stdin=path.read_bytes()).stdout.splitlines() == [
        "stdin",
        "  format       Neuralynx spikes",
        "  group        3 (TT3)",
        "  holds        5 spikes of 4 channels x 32 samples, int16",
        "  sample rate  32000 Hz",
        "  gain         0.25 microvolts a count",
        "  times        0.500000 to 2.500000 s",
    ]


def test_info_describes_the_groups_of_a_recording(run):
    raw = {"input.dtype": "int16", "input.channels": 4, "input.sample_rate": 10000}
    shown = run("info", "-", stdin=bytes(8000), settings=raw | {"input.groups": 2}).stdout
    assert shown.count("1000 samples (0.1 s) of a recording on 2 channels") == 2
    assert "channels     2 3" in shown


def test_info_says_what_a_wide_recording_needs(run):
    raw = {"input.format": "raw", "input.dtype": "int16", "input.sample_rate": 10000}
    process = run("info", "-", stdin=bytes(6400), settings=raw | {"input.channels": 32})
    assert "100 samples (0.01 s) of a recording on 32 channels" in process.stdout
    assert "needs        input.groups or input.probe" in process.stdout
    assert "input.groups=4 for tetrodes" in process.stderr


def test_info_describes_the_machine(run):
    shown = run("info", settings={"compute.threads": 3}, env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    assert shown.startswith(run("--version").stdout)
    assert "threads      3\n" in shown and "GPU          none: the" in shown
