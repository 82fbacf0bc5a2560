"""Continuous traces that are tiny, damaged, oddly cut or resumed, offline and live."""

import io
import json
import select
import shutil
import socket
import subprocess

import numpy as np
import pytest
from conftest import setting_arguments
from helpers import raw_settings_for
from numpy.testing import assert_array_equal

RATE = 25000
SAMPLE, GROUP, UNIT = 1, 2, 3
LEARN = {"stream.learn_spikes": 100, "stream.replay": 1}
TRACE = {"input.format": "raw", "input.dtype": "int16"}


def table(text):
    return np.loadtxt(io.StringIO("0,0,0,0,0\n" + text), delimiter=",", ndmin=2)[1:]


@pytest.fixture(scope="module")
def record(simulate):
    def record_frames(**keys):
        keys = {"kind": "recording", "units": 2, "firing_rate": 40, "channels": 4} | keys
        result = simulate({f"simulate.{key}": value for key, value in keys.items()})
        return np.fromfile(result.path / "recording.bin", "<i2").reshape(-1, keys["channels"])

    return record_frames


@pytest.fixture(scope="module")
def frames(record):
    return record(duration=4)


@pytest.fixture(scope="module")
def offline(sort, fresh_path):
    def sort_frames(frames, settings=None, *arguments, **options):
        frames.tofile(path := fresh_path(".bin"))
        return sort(path, raw_settings_for(frames, RATE) | (settings or {}), *arguments, **options)

    return sort_frames


@pytest.fixture(scope="module")
def live(run):
    def stream_frames(frames, settings=None, *arguments, **options):
        keys = raw_settings_for(frames, RATE) | LEARN | (settings or {})
        return run("stream", *arguments, settings=keys, stdin=frames.tobytes(), **options)

    return stream_frames


@pytest.fixture(scope="module")
def fitted(offline, frames):
    return offline(frames)


def assert_live_is_offline(live, frames, result, settings=None):
    answers = table(live(frames, settings, "-m", result.path).stdout)
    rate = result.model["sample_rate"]
    assert_array_equal(answers[:, SAMPLE], np.rint(result.times * rate))
    assert_array_equal(answers[:, UNIT], result.labels)


@pytest.mark.parametrize("length", [1, 5, 100, 700, 3000])
def test_tiny_recordings(offline, live, frames, fitted, length):
    assert_live_is_offline(live, frames[:length], offline(frames[:length], None, "-m", fitted.path))
    assert (offline(frames[:length]).times < length / RATE).all()
    assert (table(live(frames[:length]).stdout)[:, SAMPLE] < length).all()


@pytest.mark.parametrize(("rate", "channels"), [(2000, 1), (250000, 2), (30000, 16)])
def test_the_limits_of_rate_and_width(record, offline, live, rate, channels):
    frames = record(duration=2, sample_rate=rate, channels=channels)
    result = offline(frames, {"input.sample_rate": rate})
    assert result.summary["units"] > 0
    assert_live_is_offline(live, frames, result, {"input.sample_rate": rate})


@pytest.mark.parametrize("size", [1, 8, 24])
def test_the_smallest_pushes_blank_the_same_samples(program, live, frames, fitted, size):
    frames = frames[:1500].copy()
    frames[300:326, 0] = frames[900:1000, 0] = 32767
    whole = live(frames, None, "-m", fitted.path)
    assert "saturated" in whole.stderr
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)  # one read for each send
    line = [program, "stream", "-m", fitted.path, *setting_arguments(TRACE)]
    pipes = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, text=True, **pipes) as process:
        theirs.close()
        with ours, io.BytesIO(frames.tobytes()) as rest:
            while piece := rest.read(size):
                ours.send(piece)
        assert process.communicate() == (whole.stdout, whole.stderr)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("given", [False, True])
def test_a_wild_sample_costs_only_its_surroundings(live, frames, fitted, value, given):
    model, frames = ["-m", fitted.path] * given, frames.astype("f4")
    clean = table(live(frames, None, *model).stdout)
    frames[::10000, 1] = value
    process = live(frames, None, *model)
    answers = table(process.stdout)
    assert "NaN stretches are left out" in process.stderr
    assert np.isin(clean[:, SAMPLE], answers[:, SAMPLE]).mean() > 0.93
    assert np.isin(answers[:, SAMPLE], clean[:, SAMPLE]).mean() > 0.97
    assert (answers[-100:, UNIT] > 0).mean() > 0.9


def test_a_stream_waits_for_its_amplifier(live, frames):
    dead = 40000
    process = live(np.r_[np.zeros((dead, 4), "i2"), frames])
    late, prompt = table(process.stdout), table(live(frames).stdout)
    assert "flat" not in process.stderr
    assert np.isin(prompt[:, SAMPLE] + dead, late[:, SAMPLE]).mean() > 0.97


def test_a_dead_trace_has_no_spikes(offline, live):
    frames = np.full((30000, 4), 65535, "u2")
    for process in offline(frames), live(frames):
        assert process.stderr.count("it is flat") == 4
    assert process.stdout == ""


def test_a_channel_that_dies_is_reported_while_the_stream_runs(program, frames, fitted):
    line = [program, "stream", "-m", fitted.path, *setting_arguments(TRACE)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(line, bufsize=0, **pipes) as process:
        process.stdin.write((frames[:30000] * np.int16([1, 1, 0, 1])).tobytes())
        assert select.select([process.stderr], [], [], 20)[0]
        assert b"on channel 2" in process.stderr.readline()


def test_a_header_is_skipped_and_groups_mean_a_trace(run, live, frames):
    keys = (
        raw_settings_for(frames, RATE)
        | LEARN
        | {"input.format": "auto", "input.groups": 4, "input.offset": 3}
    )
    headed = run("stream", settings=keys, stdin=b"abc" + frames.tobytes())
    assert headed.stdout == live(frames).stdout != ""


@pytest.mark.parametrize("keys", [{"input.sample_rate": 30}, {"filter.low": 5000}])
def test_bad_settings_are_refused_before_any_input(live, frames, keys):
    assert next(iter(keys)) in live(frames[:0], keys, status=2).stderr


def test_a_lone_channel_is_not_referenced_away(offline, frames):
    result = offline(frames[:RATE, :1], {"filter.reference": "median"}, status=2)
    assert "filter.reference=none" in result.stderr


def test_a_model_of_the_other_kind_is_refused(live, sort, simulate, frames):
    of_spikes = sort(simulate({"simulate.spikes": 200}).waveforms)
    assert "cut waveforms" in live(frames, None, "-m", of_spikes.path, status=1).stderr


def test_a_recordings_model_says_that_the_input_is_a_trace(run, live, frames, fitted):
    given = ["stream", "-m", fitted.path]
    bare = run(*given, settings={"input.dtype": "int16"}, stdin=frames.tobytes())
    assert bare.stdout == live(frames, None, "-m", fitted.path).stdout != ""
    assert "input.dtype" in run(*given, stdin=frames.tobytes(), status=2).stderr


def test_models_with_different_filters_are_refused(offline, live, frames, fitted, tmp_path):
    shutil.copytree(fitted.path, tmp_path / "group-0")
    shutil.copytree(offline(frames, {"filter.low": 500}).path, tmp_path / "group-1")
    assert "different filters" in live(frames, None, "-m", tmp_path, status=1).stderr


@pytest.mark.parametrize("given", [False, True])
def test_a_group_that_had_no_units_is_resumed_too(run, offline, live, frames, tmp_path, given):
    noise = np.random.default_rng(0).normal(0, 15, frames.shape).astype("i2")
    quiet, keys = np.c_[frames, noise], {"input.groups": 4, "detect.threshold": 6}
    if given:
        first = live(quiet, None, "-m", offline(quiet, keys).path, "-o", tmp_path)
    else:
        first = live(quiet, keys, "-o", tmp_path)
    assert not table(first.stdout)[:, GROUP].any()
    front_end = json.loads((tmp_path / "group-0/model.json").read_text())["recording"]

    busy = np.c_[frames[RATE:], frames[:-RATE]]
    resuming = ["-p", tmp_path / "run.prm", "-m", tmp_path, "-o", tmp_path]
    answers = table(run("stream", *resuming, stdin=busy.tobytes()).stdout)
    assert answers[answers[:, GROUP] == 0][:20, UNIT].any()
    assert answers[answers[:, GROUP] == 1][-20:, UNIT].any()
    assert json.loads((tmp_path / "group-0/model.json").read_text())["recording"] == front_end
    assert json.loads((tmp_path / "summary.json").read_text())["stream"]["groups"][1]["adapting"]


def test_a_recording_is_known_for_the_fitted_session_by_its_spikes(record, offline, run):
    frames = record(duration=20, drift=1, firing_rate=100)
    fitted = offline(frames)
    for part, session in (frames[1:], 1), (frames[-len(frames) // 8 :], 0):
        result = offline(part, None, "-m", fitted.path)
        assert result.summary["drift_session"] == session
    assert "left out" not in run("export", result.path, "phy").stderr
