"""The guides' commands run as they stand, on small files of the rigs that they name."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import probes
import pytest
import rigs
from helpers import read_table
from neurons import neuron, together
from scipy.io import loadmat

BASH = ["bash", "-e", "-o", "pipefail", "-c"]

# In place of a person at phy: merges clusters 2 and 3, and calls cluster 1 multi-unit.
PHY = """
import pathlib, sys, numpy as np
folder = pathlib.Path(sys.argv[2]).resolve(strict=True).parent
clusters = np.load(folder / "spike_clusters.npy")
clusters[np.isin(clusters, [2, 3])] = clusters.max() + 1
np.save(folder / "spike_clusters.npy", clusters)
(folder / "cluster_group.tsv").write_text("cluster_id\\tgroup\\n1\\tmua\\n")
"""


def blocks_of(root, guide):
    page = (root / f"docs/guides/{guide}.md").read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def column(path, name):
    return [row[name] for row in read_table(Path(path))]


def write_tetrode(path, neurons, session):
    """Each session has the same neurons with other spikes, and lasts a minute."""
    own = slice(300 * session, 300 * session + 300)
    trains = [neuron(seed, 900, seconds=180) for seed in neurons]
    waves, times, _ = together(*[(rows[own], at[own] - at[own.start]) for rows, at in trains])
    path.parent.mkdir(parents=True, exist_ok=True)
    ticks = np.rint(1e6 * (times + 100 * session + 1))
    rigs.write_neuralynx(path, np.rint(waves), ticks)


def write_probe(path, take):
    scene = probes.make_scene(channels=24, neurons=4, seconds=6, take=take)
    sites = "".join(f"(0:{x}:{y}:1)" for x, y in scene.contacts)
    keys = {"~snsGeomMap": f"(NP1000,1,0,70){sites}", "~imroTbl": None, "imChan0apGain": 500}
    frames = np.c_[scene.frames, np.zeros(len(scene.frames), np.int16)]
    rigs.write_spikeglx(path, frames, imSampRate=probes.RATE, **keys)
    return scene


def simulate_frames(simulate, seconds, **keys):
    """Four channels, in whole blocks of any rig."""
    keys = {"kind": "recording", "duration": seconds} | keys
    made = simulate({f"simulate.{key}": value for key, value in keys.items()})
    frames = np.fromfile(made.path / "recording.bin", np.int16).reshape(-1, 4)
    return frames[: len(frames) // 512 * 512]


@pytest.fixture
def follow(root, program, tmp_path, monkeypatch):
    """follow("live") runs that guide's blocks in order, in the working directory, and returns what
    the commands `printed`, with the names that the Python blocks defined."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    folders = [tmp_path, program.parent, Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))

    def follow_guide(name, but=None):
        printed, names = "", {}
        for language, block in blocks_of(root, name):
            if language == "python":
                exec(block, names)
            elif language == "sh" and block != but:
                printed += subprocess.check_output([*BASH, block], text=True, timeout=300)
        return SimpleNamespace(printed=printed, **names)

    return follow_guide


def test_tetrodes(follow, simulate):
    for session, folder in enumerate(["monday/open_field", "monday/sleep", "tuesday/open_field"]):
        write_tetrode(Path(folder, "TT1.ntt"), [1, 2, 3, 4], session)
        write_tetrode(Path(folder, "TT2.ntt"), [5, 6, 7], session)
    frames = simulate_frames(simulate, 10, units=3)
    rigs.write_open_ephys(Path("open_ephys_session"), frames, np.arange(len(frames)))
    guide = follow("tetrodes")
    assert len(guide.unit_3_asleep) == pytest.approx(300, abs=5) and guide.unit_3_asleep.min() > 100
    assert len(list(Path("sorted/monday/neuralynx").glob("session-?/TT?.ntt"))) == 4
    assert sorted(map(int, column("cells/tracks.csv", "cell"))) == sorted(2 * [*range(1, 8)])
    assert column("sorted/continuous/units.csv", "verdict").count("good") == 3


def test_neuropixels(follow):
    paths = [Path(f"run_g{g}/run_g{g}_imec0/run_g{g}_t0.imec0.ap.bin") for g in (0, 1)]
    scenes = [write_probe(path, take) for take, path in enumerate(paths)]
    assert len(follow("neuropixels").trains) == 4
    numbers = []
    for scene, folder in zip(scenes, ["sorted", "sorted_later"], strict=True):
        found = np.load(f"{folder}/samples.npy"), np.load(f"{folder}/labels.npy")
        accuracies, units = probes.pair_units(scene.samples, scene.units, *found)
        assert accuracies.min() > 0.9
        numbers.append(units.tolist())
    assert numbers[0] == numbers[1]
    assert Path("sorted/phy/params.py").exists() and any(Path("sorted/nwb").glob("*.nwb"))


def test_microwires(follow, simulate):
    frames = simulate_frames(simulate, 20, channels=1, groups=4, units=2)
    Path("patient").mkdir()
    clock = 1_600_000_000_000_000 + 40 * np.arange(len(frames))
    files = rigs.write_ncs(Path("patient"), frames, clock, inverted=True)
    Path("patient/Events.nev").write_bytes(b"######## Neuralynx Data File Header".ljust(16384))
    shown = re.findall(r"^(patient/.*)\n.*\n  group +(\d)", follow("microwires").printed, re.M)
    assert shown == [(str(file), str(group)) for group, file in enumerate(files)]
    assert column("sorted/units.csv", "verdict").count("good") == 8
    stamps = np.array(rigs.read_timestamps(Path("sorted/group-0")))
    assert np.isin(stamps, clock).all()
    counts, _ = np.histogram(stamps - clock[0], [0, 5e6, 6.5e6, 12e6, 13.5e6, 20e6])
    assert (counts > 0).tolist() == [True, False, True, False, True]
    for group, file in enumerate(files):
        exported = loadmat(f"sorted/wave_clus/times_{file.stem}.mat")["cluster_class"]
        assert exported[:, 0].tolist() == np.load(f"sorted/group-{group}/labels.npy").tolist()


def test_curating(follow):
    for session, day in enumerate(["monday", "tuesday"]):
        write_tetrode(Path(day, "TT1.ntt"), [1, 2, 3, 4], session)
    Path("phy").write_text(f"#!{sys.executable}{PHY}")
    Path("phy").chmod(0o755)
    Path("Downloads").mkdir()
    saved = {"format_version": "2", "unit_ids": [1, 2, 3, 4], "merges": [{"unit_ids": [1, 4]}]}
    Path("Downloads/curation.json").write_text(json.dumps(saved))
    follow("curating")
    assert set(np.load("by_command/labels.npy")) - {0} == {4, 5, 6, 7}
    assert set(np.load("from_report/labels.npy")) - {0} == {2, 3, 5}
    counts = list(map(int, column("tuesday_sorted/units.csv", "count")))
    assert counts == pytest.approx([300, 0, 0, 300, 600], abs=5)
    assert column("tuesday_sorted/units.csv", "verdict")[0] == "multi-unit"


def test_live(follow, root, simulate):
    """The guide's rehearsal is the rig, on a free port, and plays the baseline's neurons."""
    frames = simulate_frames(simulate, 20)
    rigs.write_rhd(Path("baseline.rhd"), frames, np.arange(len(frames)))
    blocks = blocks_of(root, "live")
    (settings,) = (block for language, block in blocks if language == "text")
    assert settings.count(":5000") == 1
    rehearsal = blocks[-1][1]
    Path("rig.prm").write_text(settings.replace(":5000", ":0") + "simulate.pace = 4;")
    with subprocess.Popen([*BASH, f"exec {rehearsal}"], stderr=subprocess.PIPE, text=True) as rig:
        try:
            port = int(rig.stderr.readline().rsplit(":", 1)[1])
            Path("rig.prm").write_text(settings.replace(":5000", f":{port}"))
            printed = follow("live", but=rehearsal).printed
        finally:
            rig.kill()
    triggers = np.array(re.findall(r"trigger at sample (\d+)", printed), int)
    offline = np.load("baseline/samples.npy")[np.load("baseline/labels.npy") == 1]
    assert len(triggers) == 20 and probes.are_near(triggers, offline, 1).all()
    assert Path("live/result/report.html").exists()


def test_python(follow, sieve, simulate):
    pytest.importorskip("spikeinterface")
    made = simulate({"simulate.channels": 1, "simulate.units": 2, "simulate.spikes": 2000})
    ticks, electrodes = np.rint(30000 * made.times), 1 + np.arange(2000) % 2
    rigs.write_nev(Path("array.nev"), made.waveforms, ticks, electrodes)
    frames = simulate_frames(simulate, 10, units=3)
    rigs.write_rhd(Path("tetrode.rhd"), frames, np.arange(len(frames)))
    guide = follow("python")
    assert list(guide.trains) == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert column("curated/units.csv", "verdict") == ["good", "multi-unit", "good", "good"]
    assert any(Path("curated/nwb").glob("*.nwb"))
    assert guide.good.get_num_units() == 3
    assert [unit.verdict for unit in guide.result.units].count("good") == 3
