"""Several sessions of the same electrodes, sorted as one."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import rigs
from helpers import read_table
from neurons import accuracies, neuron, together
from numpy.testing import assert_allclose, assert_array_equal

TICKS = 96000
RAW = {"input.format": "raw", "input.dtype": "int16", "input.channels": 8, "input.groups": 4}
RAW |= {"input.sample_rate": 25000}


def read_cut(path):
    return np.array(path.read_text().split("spikes:")[1].split()[1:], int)


def two_neurons(count, step, start=0):
    return rigs.make_spikes(count, 4, 32, seed=count), rigs.make_ticks(count, step, start)


@pytest.fixture(scope="module")
def day(sort, fresh_path):
    """Three trials of tetrode 8, the second at half the gain. Tetrode 2 lacks that one."""
    (folder := fresh_path()).mkdir()
    trials = []
    for name, count, gain in ("of1", 300, 8000), ("sleep", 200, 4000), ("of2", 300, 8000):
        spikes, ticks = two_neurons(count, 9000 + count)
        rigs.write_axona(folder / f"{name}.8", spikes * gain // 8000, ticks)
        if name != "sleep":
            rigs.write_axona(folder / f"{name}.2", spikes[:100], ticks[:100])
        rigs.write_axona_set(folder / f"{name}.set", [gain] * 32)
        trials.append(SimpleNamespace(name=name, count=count, times=ticks / TICKS))
    paths = [folder / f"{trial.name}.set" for trial in trials]
    result = sort(paths[0], {"output.export": "tint,klusters,phy"}, *paths[1:])
    return SimpleNamespace(folder=folder, trials=trials, result=result, own=result.path / "group-8")


def test_trials_share_their_units_on_one_clock(day):
    assert [group["group"] for group in day.result.summary["groups"]] == [2, 8]
    sessions, labels, times = (
        np.load(day.own / f"{n}.npy") for n in ("sessions", "labels", "times")
    )
    assert_array_equal(sessions, np.repeat([1, 2, 3], [300, 200, 300]))
    assert_array_equal(labels, np.arange(800) % 2 + 1)
    assert (np.diff(times) > 0).all()
    listed = json.loads((day.own / "summary.json").read_text())["sessions"]
    rates = read_table(day.own / "sessions.csv")
    for number, (trial, entry) in enumerate(zip(day.trials, listed, strict=True), 1):
        assert_allclose(times[sessions == number] - entry["shift"], trial.times, atol=1e-9)
        own = [float(row["rate"]) for row in rates if row["session"] == str(number)]
        assert own == pytest.approx([trial.count / 2 / np.ptp(trial.times)] * 2)
    recorded = sum(np.ptp(trial.times) for trial in day.trials)
    assert float(read_table(day.own / "units.csv")[0]["rate"]) == pytest.approx(400 / recorded)


def test_an_electrode_may_lack_a_session(day):
    other = day.result.path / "group-2"
    assert_array_equal(np.load(other / "sessions.npy"), np.repeat([1, 3], 100))
    assert_array_equal(np.load(other / "times.npy")[100:], np.load(day.own / "times.npy")[500:600])
    assert [row["rate"] == "nan" for row in read_table(other / "sessions.csv")[:3]] == [0, 1, 0]


def test_each_session_is_exported_on_its_own_clock(run, day, tmp_path):
    out, labels = day.result.path, np.load(day.own / "labels.npy")
    sessions = np.load(day.own / "sessions.npy")
    assert len(list(out.glob("tint/*.cut"))) == 5
    for number, trial in enumerate(day.trials, 1):
        own = labels[sessions == number]
        assert_array_equal(read_cut(out / f"tint/{trial.name}_8.cut"), own)
        files = out / f"klusters/session-{number}/{trial.name}"
        assert np.abs(np.loadtxt(f"{files}.res.8") - 48000 * trial.times).max() <= 0.501
        assert_array_equal(np.loadtxt(f"{files}.clu.8")[1:], own + 1)
    assert_array_equal(np.load(out / "phy/session-2/rig_times.npy"), day.trials[1].times)
    assert len(np.load(out / "phy/spike_times.npy")) == 1000
    assert len(np.loadtxt(out / "klusters/sessions.res.8")) == 800

    copy = shutil.copytree(out, tmp_path / "copy")
    run("export", copy, "klusters", "--force")
    (copy / "run.prm").write_text((copy / "run.prm").read_text().replace("of1.set", "gone.set"))
    run("export", copy / "group-8", "wave_clus")
    run("export", copy, "tint", "-o", tmp_path)
    assert_array_equal(read_cut(tmp_path / "tint/of2_8.cut"), labels[500:])


def test_one_trials_corrections_come_back(run, day, tmp_path):
    copy = shutil.copytree(day.result.path, tmp_path / "copy")
    cut = copy / "tint/of2_8.cut"  # which has as many spikes as of1_8.cut
    head, body = cut.read_text().split("spikes: 300")
    cut.write_text(f"{head}spikes: 300{body.replace('2', '5')}")
    run("curate", copy, "--from", copy / "tint", "-o", tmp_path / "new")
    wanted = np.load(day.own / "labels.npy")
    wanted[501::2] = 5
    assert_array_equal(np.load(tmp_path / "new/group-8/labels.npy"), wanted)
    assert (tmp_path / "new/group-8/sessions.npy").read_bytes() == (
        day.own / "sessions.npy"
    ).read_bytes()

    with (copy / "klusters/session-2/sleep.clu.8").open("a") as file:
        file.write("\n")
    refused = run("curate", copy, "--from", copy / "klusters", "-o", tmp_path / "no", status=1)
    assert "session-2: has corrections of its own" in refused.stderr
    assert "curation" in run("export", copy, "klusters", "--force", status=1).stderr


def test_corrections_in_one_sessions_phy_folder_hold_all_day(run, day, tmp_path):
    copy = shutil.copytree(day.result.path, tmp_path / "copy")
    labels = np.load(day.own / "labels.npy")

    def merge_in_phy(session):
        folder = copy / f"phy/session-{session}"
        clusters = np.load(folder / "spike_clusters.npy")
        merged = clusters.max() + 1
        clusters[np.load(folder / "input_groups.npy") == 8] = merged
        np.save(folder / "spike_clusters.npy", clusters)
        (folder / "cluster_group.tsv").write_text(f"cluster_id\tgroup\n{merged}\tnoise\n")
        return "--from", folder

    untouched = "--from", copy / "phy/session-1"  # which has as many spikes as the third
    run("curate", copy, *merge_in_phy(3), *merge_in_phy(2), *untouched, "-o", tmp_path / "merged")
    assert_array_equal(np.load(tmp_path / "merged/group-8/labels.npy"), [3] * 800)
    assert [row["reason"] for row in read_table(tmp_path / "merged/group-8/units.csv")][2:] == [
        "curated"
    ]
    assert_array_equal(
        np.load(tmp_path / "merged/group-2/labels.npy"), np.load(copy / "group-2/labels.npy")
    )

    run("export", tmp_path / "merged", "phy")
    folder = tmp_path / "merged/phy/session-2"
    rows = np.load(folder / "input_rows.npy")
    np.save(folder / "spike_clusters.npy", (3 + labels[300 + rows]).astype(np.int32))
    run("curate", tmp_path / "merged", "--from", folder, "-o", tmp_path / "split")
    assert_array_equal(np.load(tmp_path / "split/group-8/labels.npy"), 3 + labels)


def test_a_neuralynx_file_goes_on_in_its_sequel(run, sort, tmp_path):
    """Only the busier tetrode fills its file, while the other records on."""
    (folder := tmp_path / "rig").mkdir()
    spikes, ticks = two_neurons(120, 90000)
    pieces = {"TT1": slice(70), "TT1_0001": slice(70, None), "TT2": slice(None, None, 3)}
    for name, rows in pieces.items():
        rigs.write_neuralynx(folder / f"{name}.ntt", spikes[rows], ticks[rows], AcqEntName=name[:3])
    result = sort(folder, {"output.export": "neuralynx"})
    assert not list(result.path.glob("*/sessions.npy"))
    assert_allclose(np.load(result.path / "group-1/times.npy"), ticks / 1e6)
    labels = np.load(result.path / "group-1/labels.npy")
    for name in "TT1", "TT1_0001":
        copy, own = (
            np.fromfile(f / f"{name}.ntt", "u1") for f in (result.path / "neuralynx", folder)
        )
        assert_array_equal(copy[copy != own], labels[pieces[name]])
    run("curate", result.path, "--merge", "1:1,1:2", "-o", tmp_path / "curated")

    rigs.write_neuralynx(folder / "TT1_0001.ntt", spikes[:50], ticks[:50], AcqEntName="TT1")
    restarted = np.load(sort(folder).path / "group-1/sessions.npy")
    assert_array_equal(restarted, np.repeat([1, 2], [70, 50]))


def test_the_report_marks_the_sessions(day, browser):
    browser.open(day.own / "report.html")
    shown = browser.each("#sessions td:nth-child(3)")
    assert shown == [f"{float(row['rate']):.3}" for row in read_table(day.own / "sessions.csv")[:3]]
    marks = "it.plot.layers.flatMap(layer => layer.at ?? [])"
    times = np.load(day.own / "times.npy")
    starts = browser.each("canvas[aria-label='Rate (Hz) against Time (s)']", marks)[0]
    assert starts == pytest.approx(times[[0, 300, 500]] - times[0])


def test_folders_are_ordered_by_date_and_distant_days_are_not_joined(sort, tmp_path):
    def write(name, count, date, start):
        spikes, ticks = two_neurons(count, 90000, start)
        rigs.write_neuralynx(tmp_path / name, spikes, ticks, AcqEntName="TT1", TimeCreated=date)

    write("a_TT1.ntt", 60, "2020/01/02 12:00:00", 3600 * 10**6)
    write("b_TT1.ntt", 80, "2020/01/02 11:00:00", 0)
    result = sort(tmp_path, {"output.export": "neuralynx"})
    assert_array_equal(np.bincount(result.sessions), [0, 80, 60])
    assert [entry["shift"] for entry in result.summary["sessions"]] == [0, 0]
    copy, original = result.path / "neuralynx/a_TT1.ntt", tmp_path / "a_TT1.ntt"
    changed = np.flatnonzero(np.fromfile(copy, np.uint8) != np.fromfile(original, np.uint8))
    assert_array_equal(np.fromfile(copy, np.uint8)[changed], result.labels[80:])
    assert len(sort(tmp_path, {"input.sessions": "false"}).summary["groups"]) == 2

    write("c_TT1.ntt", 40, "2020/01/09 11:00:00", 0)
    assert "over a day apart" in sort(tmp_path, status=2).stderr
    assert sort(tmp_path, {"input.sessions": "true"}).sessions.max() == 3


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("a b", [[1, 2]]),
        ("x/tt1 x/tt2 y/tt1 y/tt2", [[1, 2], [1, 2]]),
        ("of1_tt1 of1_tt2 of2_tt2 of3_tt1", [[1, 3], [1, 2]]),
    ],
)
def test_arrays_are_sessions_only_if_asked(sort, tmp_path, names, groups):
    paths = [tmp_path / f"{name}.npy" for name in names.split()]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        np.save(path, rigs.make_spikes(60, 4, 32).astype(np.int16))
    assert len(sort(paths[0], None, *paths[1:]).summary["groups"]) == len(paths)
    result = sort(paths[0], {"input.sessions": "true"}, *paths[1:])
    found = sorted(result.path.glob("**/sessions.npy"))
    assert [np.unique(np.load(path)).tolist() for path in found] == groups

    np.save(paths[-1], rigs.make_spikes(60, 4, 40).astype(np.int16))
    refused = sort(paths[0], {"input.sessions": "true"}, *paths[1:], status=1)
    assert "differ in the shape of a spike" in refused.stderr


def test_a_drifting_model_knows_each_session_alone(run, sort, tmp_path):
    rows, times, truth = together(*(neuron(seed, 900, size=20, drift=0.4) for seed in range(3)))
    parts = np.array_split(np.arange(len(rows)), 3)
    paths = [tmp_path / f"{name}.npy" for name in "abc"]
    for path, part in zip(paths, parts, strict=True):
        np.save(path, rows[part])
    own = [times[part] - times[part[0]] for part in parts]
    np.save(tmp_path / "all.npy", np.concatenate(own))
    np.save(tmp_path / "second.npy", own[1])
    settings = {"input.sessions": "true", "input.times": tmp_path / "all.npy"}
    whole = sort(paths[0], settings, *paths[1:])
    assert accuracies(truth, whole.labels).min() > 0.95
    second = sort(paths[1], {"input.times": tmp_path / "second.npy"}, "-m", whole.path)
    assert second.summary["drift_session"] == 2
    assert_array_equal(second.labels, whole.labels[parts[1]])
    assert_array_equal(sort(paths[0], settings, *paths[1:], "-m", whole.path).labels, whole.labels)
    run("curate", whole.path, "-o", tmp_path / "new")
    assert (tmp_path / "new/sessions.csv").read_text() == (whole.path / "sessions.csv").read_text()


def test_a_recordings_sessions(sieve, two_tetrodes, tmp_path):
    paths, cut = [tmp_path / "run.dat", tmp_path / "rest.dat"], 60000
    for path, frames in zip(paths, np.split(two_tetrodes, [cut]), strict=True):
        frames.tofile(path)
    plain = sieve.sort(paths, RAW, output=tmp_path / "plain").groups[1]
    result = sieve.sort(paths, RAW | {"input.sessions": True}, output=tmp_path / "out")
    samples = np.load(tmp_path / "out/group-1/samples.npy")
    assert plain.sessions is None
    for group in result.groups[1], sieve.load(tmp_path / "out").groups[1]:
        assert_array_equal(group.labels, plain.labels)
        assert_array_equal(group.sessions, 1 + (samples >= cut))
    sieve.export(tmp_path / "out", "phy", "klusters")
    later = np.loadtxt(tmp_path / "out/klusters/session-2/rest.res.2")
    assert_array_equal(later, samples[samples >= cut] - cut)
    parameters = (tmp_path / "out/phy/session-2/params.py").read_text()
    assert "rest.dat" in parameters and "run.dat" not in parameters


def test_the_curated_units_of_a_real_day_keep_their_numbers(sort, shared):
    trials = [shared / f"data/axona/DHV_20120602{number}" for number in (30, 31, 32)]
    paths = [trial.with_suffix(".1") for trial in trials]
    result = sort(paths[0], {"output.export": "tint"}, *paths[1:])
    largest = []
    for trial in trials:
        ours = read_cut(result.path / f"tint/{trial.name}_1.cut")
        theirs = read_cut(trial.with_name(f"{trial.name}mf_1.cut"))
        largest.append([np.bincount(ours[theirs == unit]).argmax() for unit in (1, 3)])
    assert largest[0] == largest[1] == largest[2] and len(set(largest[0])) == 2


@pytest.mark.parametrize("second_start", [0, 60_000_000])
def test_a_recordings_folders_are_its_sessions(sort, two_tetrodes, tmp_path, second_start):
    frames = two_tetrodes[: 512 * 100, :4].reshape(2, -1, 4)
    folders = [tmp_path / "run", tmp_path / "rest"]
    for folder, part, start in zip(folders, frames, (0, second_start), strict=True):
        folder.mkdir()
        rigs.write_ncs(folder, part, start + 40 * np.arange(len(part)), rate=25000)
    result = sort(folders[0], {"output.export": "phy"}, folders[1])
    later = result.samples >= 512 * 50
    assert_array_equal(result.sessions, 1 + later)
    own = second_start / 1e6 + (result.samples[later] - 512 * 50) / 25000
    assert_allclose(np.load(result.path / "phy/session-2/rig_times.npy"), own, atol=1e-6)
