"""Each use of threads, on the least data that reaches it, under ThreadSanitizer: `./dev races`.

A race makes the program exit with status 66, and the failure shows the report. Archer, which comes
with Clang's OpenMP, tells the sanitizer how OpenMP's threads wait for each other.
"""

import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import setting_arguments
from helpers import blobs, raw_settings
from probes import make_scene, save_scene
from wires import Rig

THREADS = {"compute.threads": 3}
KMEANS = {"input.kind": "features", "cluster.method": "kmeans", "cluster.k": 3}
FEW_STEPS = {"cluster.restarts": 1, "cluster.max_iter": 3}
RECORDING = raw_settings(8, 25000) | {"input.groups": 4}


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TSAN_OPTIONS", f"suppressions={Path(__file__).with_name('suppressions')}")
        patch.setenv("OMP_WAIT_POLICY", "passive")
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="module")
def rows():
    return blobs(10_000, 4, 3)


@pytest.fixture(scope="module")
def spikes(simulate):
    return simulate(THREADS | {"simulate.spikes": 1500, "simulate.units": 3})


@pytest.fixture(scope="module")
def recording(simulate):
    keys = {"kind": "recording", "groups": 2, "duration": 3, "units": 2, "firing_rate": 40}
    made = simulate(THREADS | {f"simulate.{key}": value for key, value in keys.items()})
    return made.path / "recording.bin"


@pytest.fixture
def stream(program, tmp_path):
    """Sends the data in pieces, again and again, so that the stream goes on while its model is
    learnt in the background. It ends one round after the first spike that gets a unit."""

    def stream_data(data, settings):
        answers = tmp_path / "answers"
        line = [program, "stream", "-o", tmp_path / "out", *setting_arguments(THREADS | settings)]
        with answers.open("w") as stdout:
            process = subprocess.Popen(line, stdin=subprocess.PIPE, stdout=stdout)
        deadline, learnt = time.monotonic() + 300, False
        with process:
            while not learnt:
                assert time.monotonic() < deadline, "no model was learnt"
                lines = answers.read_text().split("\n")[:-1]
                learnt = any(answer.split(",")[3] != "0" for answer in lines)
                for piece in np.array_split(data, 20):
                    process.stdin.write(piece.tobytes())
                    time.sleep(0.05)
        assert process.returncode == 0

    return stream_data


def test_the_sanitizer_and_archer_are_at_work(sort, rows):
    result = sort(rows, THREADS | KMEANS | FEW_STEPS, env={"ARCHER_OPTIONS": "verbose=1"})
    assert "Archer detected OpenMP application with TSan" in result.stdout


@pytest.mark.parametrize(
    "settings",
    [
        {"cluster.method": "gmm", "pca.components": 3},
        {"cluster.metric": "minkowski", "cluster.order": 1.5},
    ],
    ids=["mixture", "minkowski"],
)
def test_a_fixed_number_of_clusters(sort, rows, settings):
    assert sort(rows, THREADS | KMEANS | FEW_STEPS | settings).labels.max() == 3


def test_threads_that_share_out_many_wide_centres(sort):
    settings = THREADS | KMEANS | FEW_STEPS | {"cluster.k": 64, "cluster.init": "random"}
    assert sort(blobs(100, 520, 3), settings).labels.max() == 64


def test_the_default_sort_and_its_curation(sort, run, spikes, fresh_path):
    settings = THREADS | {"input.times": spikes.path / "times.npy"}
    result = sort(spikes.waveforms, settings)
    assert result.summary["units"] == 3
    run("curate", result.path, "--merge", "1,2", "--split", "3", "-o", fresh_path())


def test_neighbours(run, rows, fresh_path):
    np.save(path := fresh_path(".npy"), rows[:3000])
    run("knn", path, "-o", fresh_path(), settings=THREADS)


def test_several_cards(on_mocks, rows):
    settings = THREADS | KMEANS | FEW_STEPS | {"compute.device": "gpu", "compute.gpus": "0,1"}
    result = on_mocks(rows, settings | {"cluster.method": "gmm"}, cards="AA")
    assert {card for card, _, _ in result.uploads} == {0, 1}


def test_a_recordings_groups(sort, recording):
    assert len(list(sort(recording, THREADS | RECORDING).path.glob("group-*"))) == 2


def test_a_recording_of_several_stretches_with_hum(sort, fresh_path):
    rig = Rig()
    rig.trace += 30 * np.sin(2 * np.pi * 450 * rig.clock)[:, None]
    rig.frames[: 21 * rig.rate, :2].tofile(path := fresh_path(".bin"))
    assert sort(path, THREADS | raw_settings(2, rig.rate)).labels.max() > 0


def test_a_stream_of_spikes_that_learns_adapts_and_saves(stream, spikes):
    shape = {"input.dtype": "int16", "input.channels": 4, "input.samples": 32}
    stream(spikes.waveforms, shape | {"stream.learn_spikes": 200, "stream.save_interval": 0.01})


def test_a_stream_of_a_trace(stream, recording):
    stream(np.fromfile(recording, "<i2").reshape(-1, 8), RECORDING | {"stream.learn_spikes": 100})


def test_a_stream_searches_for_a_lost_value(program, sort, recording, tmp_path):
    """The trace is sent at its real pace, so that the search runs in the background."""
    line = [program, "stream", "-m", sort(recording, RECORDING).path, "--set=input.dtype=int16"]
    values, notes = np.roll(np.fromfile(recording, "<i2"), -1), tmp_path / "notes"
    with notes.open("w") as stderr:
        process = subprocess.Popen(
            line, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=stderr
        )
    deadline = time.monotonic() + 300
    with process:
        while "has lost 1 value" not in notes.read_text():
            assert time.monotonic() < deadline, notes.read_text()
            for piece in np.array_split(values, 60):
                process.stdin.write(piece.tobytes())
                time.sleep(0.05)
    assert process.returncode == 0


def test_a_probe_offline_and_live(sort, run, fresh_path):
    scene = make_scene(channels=20, neurons=3, seconds=2, rate=40)
    path, settings = save_scene(scene, fresh_path())
    result = sort(path, THREADS | settings)
    assert result.labels.max() > 0
    live = THREADS | {"input.dtype": "int16"}
    assert run("stream", "-m", result.path, settings=live, stdin=scene.frames.tobytes()).stdout
