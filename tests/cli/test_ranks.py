"""sort and sweep under mpirun, with real ranks on this machine that talk through shared memory."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import QUICK_SORT, read_table, untimed_snapshot
from probes import make_scene, save_scene

MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]
MPIRUN += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
MPIRUN += ["--mca", "odls_base_sigkill_timeout", "0"]


@pytest.fixture(scope="module")
def launch(program):
    """launch(3, "sort", ...) starts that many ranks."""
    if (
        not shutil.which("mpirun")
        or not (program.parent / "src/base/mpi/libspikesieve-mpi.so").exists()
    ):
        pytest.skip("needs Open MPI, and a build with it")

    def start(count, *arguments, executable=program):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*MPIRUN, "-n", count, executable, *arguments]
        return subprocess.Popen(list(map(str, command)), text=True, **pipes)

    return start


def finish(process, status=0):
    """Its stdout, and the program's own messages."""
    try:
        stdout, stderr = process.communicate(timeout=120)
    finally:
        process.terminate()
    assert process.returncode == status, stderr
    return stdout, re.findall(r"^spikesieve: (.*)", stderr, re.MULTILINE)


def assert_same_sort(launch, run, count, arguments, folder):
    """Returns the notes, which must also be those of one process."""
    alone = run(*arguments, folder / "alone")
    stdout, notes = finish(launch(count, *arguments, folder / "shared"))
    assert stdout == alone.stdout
    expected = alone.stderr.replace(str(folder / "alone"), str(folder / "shared")).splitlines()
    assert sorted(f"spikesieve: {note}" for note in notes) == sorted(expected)
    assert untimed_snapshot(folder / "shared") == untimed_snapshot(folder / "alone")
    return "\n".join(notes)


@pytest.fixture
def electrodes(root, tmp_path):
    spikes = np.load(root / "data/tetrode/waveforms.npy")
    paths = [tmp_path / f"tetrode{number}.npy" for number in range(4)]
    for number, path in enumerate(paths):
        np.save(path, spikes[number::4] if number != 2 else spikes[:0])
    return paths


def test_electrodes_give_the_result_of_one_process(launch, run, electrodes, tmp_path):
    assert_same_sort(launch, run, 3, ["sort", *electrodes, *QUICK_SORT, "-o"], tmp_path)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("groups", "reference"), [(2, "none"), (3, "median")])
def test_a_recording_gives_the_result_of_one_process(
    launch, run, simulate, tmp_path, groups, reference
):
    """Of two stereotrodes, a rank filters only its own. The median ties the groups together, even
    where only the first has hum. The export needs them all."""
    keys = {"kind": "recording", "groups": groups, "channels": 2, "duration": 4}
    made = simulate({f"simulate.{key}": value for key, value in keys.items()})
    frames = np.fromfile(made.path / "recording.bin", "<i2").reshape(-1, 2 * groups)
    frames[:, 0] += (40 * np.sin(2 * np.pi * 950 / 25000 * np.arange(len(frames)))).astype("<i2")
    frames.tofile(tmp_path / "recording.bin")
    (tmp_path / "rig.prm").write_text(
        f"input = {{ format = raw; dtype = int16; channels = {2 * groups}; groups = 2; }};"
        f"input.sample_rate = 25000; filter.reference = {reference}; output.export = klusters;"
    )
    arguments = ["sort", tmp_path / "recording.bin", "-p", tmp_path / "rig.prm", *QUICK_SORT, "-o"]
    assert_same_sort(launch, run, 2, arguments, tmp_path)
    assert list(tmp_path.glob("shared/klusters/*.spk.*"))


@pytest.fixture
def faulty(simulate, tmp_path):
    """Two tetrodes over three stretches, with artefacts on the borders too. A wire of the second
    freezes. faulty.arguments(frames) sorts other frames of the same rig."""
    keys = {"kind": "recording", "groups": 2, "units": 2, "duration": 21}
    made = simulate({f"simulate.{key}": value for key, value in keys.items()})
    frames = np.fromfile(made.path / "recording.bin", "<i2").reshape(-1, 8)
    borders = [250_016 - 20, 500_032 + 20, len(frames) - 6]
    places = np.r_[np.arange(1, 25) * 20_011, borders]
    frames[places[:, None] + np.arange(4)] -= 600
    frames[402_000:412_000, 6] = 77
    (tmp_path / "rig.prm").write_text(
        "input = { format = raw; dtype = int16; channels = 8; groups = 4; sample_rate = 25000; };"
        "compute.threads = 1;"
    )

    def arguments(frames, *options):
        frames.tofile(tmp_path / "recording.bin")
        return ["sort", tmp_path / "recording.bin", "-p", tmp_path / "rig.prm", *options, "-o"]

    return SimpleNamespace(frames=frames, artefacts=len(places) - 1, arguments=arguments)


def test_ranks_share_the_faults_that_each_has_found(launch, run, faulty, tmp_path):
    """One tetrode cannot tell an artefact, and each rank searches one of the three stretches. The
    third rank has no group."""
    hum = 40 * np.sin(2 * np.pi * 950 / 25000 * np.arange(len(faulty.frames)))
    faulty.frames[:, 0] += hum.astype("<i2")
    notes = assert_same_sort(launch, run, 3, faulty.arguments(faulty.frames, *QUICK_SORT), tmp_path)
    assert f"artefacts common to all groups are left out: {faulty.artefacts}" in notes
    assert "on channel 6" in notes
    assert "interference" in notes


def test_ranks_and_reruns_share_the_gain_of_given_models(launch, run, faulty, tmp_path):
    """The search for artefacts needs the noise of both models, which each rank converts for its own
    group. In the rerun, the first group is finished already."""
    run(*faulty.arguments(faulty.frames, *QUICK_SORT), tmp_path / "model")
    arguments = faulty.arguments(faulty.frames * 4, "-m", tmp_path / "model", "--force")
    assert f"left out: {faulty.artefacts}" in run(*arguments, tmp_path / "alone").stderr
    arguments.append(tmp_path / "shared")
    checkpoints = []
    while not checkpoints:
        job = launch(2, *arguments)
        while job.poll() is None and not checkpoints:
            time.sleep(0.002)
            with suppress(FileNotFoundError):
                checkpoints = list(tmp_path.glob(".*-groups/[0-9a-f]*-1"))
        finish(job)
    assert untimed_snapshot(tmp_path / "shared") == untimed_snapshot(tmp_path / "alone")

    checkpoints[0].parent.mkdir()
    checkpoints[0].write_text("in the way")
    finish(launch(2, *arguments), status=1)
    checkpoints[0].unlink()
    assert "1 of the 2 groups are kept" in run(*arguments).stderr
    assert untimed_snapshot(tmp_path / "shared") == untimed_snapshot(tmp_path / "alone")

    # With too few spikes to test the models on, one group's gain is no reason to refuse both.
    brief = faulty.frames[:12_000] * np.repeat([1, 8], 4).astype("<i2")
    arguments = faulty.arguments(brief, "-m", tmp_path / "model", "--force")
    assert_same_sort(launch, run, 2, arguments, tmp_path)


def test_a_probe_s_shanks_give_the_result_of_one_process(launch, run, tmp_path):
    scene = make_scene(channels=20, neurons=3, seconds=3)
    other = make_scene(channels=20, neurons=3, seconds=3, take=1)
    contacts = np.r_[scene.contacts, other.contacts + np.array([250, 0])]
    both = replace(scene, frames=np.c_[scene.frames, other.frames], contacts=contacts)
    path, settings = save_scene(both, tmp_path / "probe")
    settings["compute.threads"] = 1
    options = [part for key, value in settings.items() for part in ("-s", f"{key}={value}")]
    assert_same_sort(launch, run, 3, ["sort", path, *options, "-o"], tmp_path)
    assert {row["group"] for row in read_table(tmp_path / "shared/units.csv")} == {"0", "1"}


def test_a_failing_rank_gives_one_error_and_a_changed_input_is_sorted_again(
    launch, run, electrodes, tmp_path
):
    np.save(electrodes[1], 1e20 * np.load(electrodes[1]))
    arguments = ["sort", *electrodes, *QUICK_SORT, "-s", "input.kind=waveforms"]
    stdout, notes = finish(launch(2, *arguments, "-o", tmp_path / "out"), status=1)
    (error,) = (note for note in notes if not re.search("holds no spikes|taken as", note))
    assert error.startswith("rank 1: group ")
    assert "tetrode1.npy" in error
    assert stdout == ""
    assert not (tmp_path / "out").exists()

    shutil.copy(electrodes[0], electrodes[1])
    assert "are kept" not in run(*arguments, "-o", tmp_path / "out").stderr
    assert not list(tmp_path.glob(".*"))


def test_a_rerun_after_a_killed_rank_keeps_the_finished_groups(
    launch, run, root, electrodes, tmp_path
):
    """Rank 1's last group is much the largest, and the rank is killed once the others are done."""
    np.save(electrodes[3], np.tile(np.load(root / "data/tetrode/waveforms.npy"), (100, 1, 1)))
    arguments = ["sort", *electrodes, *QUICK_SORT, "-o"]
    job = launch(2, *arguments, tmp_path / "out")
    while job.poll() is None and not list(tmp_path.glob(".*/[0-9a-f]*-1/summary.json")):
        time.sleep(0.002)
    children = "".join(
        path.read_text() for path in Path(f"/proc/{job.pid}/task").glob("*/children")
    )
    (rank,) = (
        int(child)
        for child in children.split()
        if b"OMPI_COMM_WORLD_RANK=1\0" in Path(f"/proc/{child}/environ").read_bytes()
    )
    os.kill(rank, signal.SIGKILL)
    finish(job, status=128 + signal.SIGKILL)
    assert not (tmp_path / "out").exists()

    (summary,) = tmp_path.glob(".*/[0-9a-f]*-1/summary.json")
    seconds = json.loads(summary.read_text())["seconds"]
    finished = len(list(tmp_path.glob(".*/[0-9a-f]*/summary.json")))
    _, notes = finish(launch(3, *arguments, tmp_path / "out"))
    assert f"{finished} of the 4 groups are kept from a sort that did not finish" in notes
    assert json.loads((tmp_path / "out/group-1/summary.json").read_text())["seconds"] == seconds
    run(*arguments, tmp_path / "alone")
    assert untimed_snapshot(tmp_path / "out") == untimed_snapshot(tmp_path / "alone")


def test_what_was_put_among_the_finished_groups_stays(launch, run, electrodes, tmp_path):
    arguments = ["sort", *electrodes, *QUICK_SORT, "-s", "input.kind=waveforms"]
    arguments += ["-o", tmp_path / "out"]
    np.save(electrodes[3], 1e20 * np.load(electrodes[3]))
    finish(launch(2, *arguments), status=1)
    (first,) = tmp_path.glob(".*/[0-9a-f]*-0")
    (first / "phy").mkdir()
    (first / "phy/templates.npy").write_text("curated")
    (first.parent / "notes.txt").write_text("mine")
    shutil.copy(electrodes[0], electrodes[3])
    run(*arguments)
    assert (first / "phy/templates.npy").read_text() == "curated"
    assert sorted(os.listdir(first.parent)) == [first.name, "notes.txt"]
    assert os.listdir(first) == ["phy"]


def test_a_sweep_gives_the_table_of_one_process(launch, run, root, tmp_path):
    def table(name):
        rows = read_table(tmp_path / name / "sweep.csv")
        return [[row[key] for key in row if not re.search("seconds|reused", key)] for row in rows]

    arguments = ["sweep", root / "prm/sweep-starts.prm", "-s", "compute.threads=1", "-o"]
    run(*arguments, tmp_path / "alone")
    stdout, notes = finish(launch(3, *arguments, tmp_path / "shared"))
    assert table("shared") == table("alone")
    assert len(stdout.splitlines()) == 1 + len(table("alone")) == 26
    assert len(notes) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["sort", "-"], "cannot be stdin"), (["simulate"], "cannot be shared among 2 ranks")],
)
def test_what_cannot_be_shared_is_refused_once(launch, tmp_path, arguments, message):
    _, (error,) = finish(launch(2, *arguments, "-o", tmp_path / "out"), status=2)
    assert message in error
    assert not list(tmp_path.iterdir())


def test_a_build_without_mpi_refuses_once(launch, program, electrodes, tmp_path):
    bare = shutil.copy(program, tmp_path)
    job = launch(2, "sort", *electrodes, "-o", tmp_path / "out", executable=bare)
    _, (error,) = finish(job, status=1)
    assert "start one process, without mpirun" in error
    assert not (tmp_path / "out").exists()


def test_ranks_with_different_commands_are_refused(launch, program, electrodes, tmp_path):
    arguments = ["sort", "-o", tmp_path / "out"]
    job = launch(1, *arguments, electrodes[0], ":", "-n", 1, program, *arguments, electrodes[1])
    assert "SPIKESIEVE_MPI=off" in finish(job, status=2)[1][-1]


@pytest.mark.parametrize(
    "env", [{}, {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2", "SPIKESIEVE_MPI": "off"}]
)
def test_an_ordinary_start_loads_no_mpi(run, electrodes, tmp_path, env):
    env = {**env, "LD_DEBUG": "files"}
    process = run("sort", electrodes[0], *QUICK_SORT, "-o", tmp_path / "out", env=env)
    assert "libjansson" in process.stderr
    assert "libmpi" not in process.stderr
    assert "verdict" in process.stdout
