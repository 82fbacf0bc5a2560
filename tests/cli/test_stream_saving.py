"""What a stream has learnt survives a pause or a kill, and no unit's number is used twice."""

import json
import shutil
import subprocess
import time

import numpy as np
import pytest
from conftest import setting_arguments
from neurons import neuron, together

KEYS = {
    "input.dtype": "float32",
    "input.channels": 4,
    "input.samples": 32,
    "stream.learn_spikes": 400,
    "stream.replay": 1,
}


def spikes_of(*seeds, count=300):
    return together(*(neuron(seed, count, size=14 + 4 * seed) for seed in seeds))[0].tobytes()


@pytest.fixture
def units_given(run, tmp_path):
    def stream_into_folder(spikes, resume=True):
        arguments = ["-o", tmp_path] + ["-m", tmp_path] * resume
        lines = run("stream", *arguments, settings=KEYS, stdin=spikes).stdout.splitlines()
        return {int(line.split(",")[3]) for line in lines} - {0}

    return stream_into_folder


@pytest.mark.parametrize("replay", [0, 1])
def test_an_idle_stream_saves_its_first_fit(program, tmp_path, replay):
    line = [program, "stream", "-o", tmp_path, *setting_arguments(KEYS | {"stream.replay": replay})]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(spikes_of(0, 1, count=200))
        process.stdin.flush()
        deadline = time.monotonic() + 60
        while not (tmp_path / "model.json").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.mark.parametrize("summary_saved", [False, True])
def test_the_numbers_of_a_lost_first_model_are_retired(units_given, tmp_path, summary_saved):
    units_given(b"", resume=False)
    summary = (tmp_path / "summary.json").read_text()
    assert units_given(spikes_of(0, 1)) == {1, 2}
    (tmp_path / "model.json").unlink()
    if not summary_saved:
        (tmp_path / "summary.json").write_text(summary)
    units_given(b"")
    assert units_given(spikes_of(2, 3)) == {3, 4}
    assert units_given(spikes_of(2, 3)) == {3, 4}
    assert json.loads((tmp_path / "summary.json").read_text())["units"] == 2


def test_the_number_of_a_lost_newcomer_is_retired(units_given, sort, tmp_path, fresh_path):
    assert units_given(spikes_of(0, 1), resume=False) == {1, 2}
    saved = shutil.copytree(tmp_path, fresh_path(), ignore=shutil.ignore_patterns("spikes.csv"))
    assert units_given(spikes_of(0, 1, 2, count=600)) == {1, 2, 3}
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    assert units_given(spikes_of(0, 1, 3, count=600)) == {1, 2, 4}
    waveforms = np.frombuffer(spikes_of(0, 1, 3), "f4").reshape(-1, 4, 32)
    assert set(sort(waveforms, None, "-m", tmp_path).labels) - {0} == {1, 2, 4}
