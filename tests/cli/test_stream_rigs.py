"""`stream` on a rig. Every client here is stopped before its server gives up its port."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import probes
import pytest
from conftest import setting_arguments
from helpers import read_table
from live_rigs import MICROVOLTS, PATIENCE, Intan, OpenEphys, SpikeGLX

RATE, PART = 25000, 25600
SERVERS = [Intan, OpenEphys, SpikeGLX]
SIMULATION = {"simulate.kind": "recording", "simulate.units": 3, "simulate.firing_rate": 40}


@pytest.fixture(scope="module")
def fitted(simulate, sort):
    path = simulate(SIMULATION | {"simulate.duration": 5}).path / "recording.bin"
    keys = {"format": "raw", "dtype": "int16", "channels": 4, "sample_rate": RATE}
    result = sort(
        path, {f"input.{key}": value for key, value in (keys | {"gain": MICROVOLTS}).items()}
    )
    return np.fromfile(path, "<i2").reshape(-1, 4), result


@pytest.fixture
def attach(program, tmp_path):
    @contextlib.contextmanager
    def attach_stream(source, port, *arguments, settings=None, status=0):
        keys = {"stream.source": source, "stream.address": f"127.0.0.1:{port}"} | (settings or {})
        out, notes = tmp_path / "stdout", tmp_path / "stderr"

        def answers():
            lines = out.read_text().split("\n")[:-1]
            return np.array([line.split(",")[1:4] for line in lines], int).reshape(-1, 3)

        def await_(condition):
            deadline = time.monotonic() + PATIENCE
            while not condition():
                assert process.poll() is None or condition(), notes.read_text()
                assert time.monotonic() < deadline, notes.read_text()
                time.sleep(0.02)

        line = [program, "stream", *arguments, *setting_arguments(keys)]
        with out.open("w") as stdout, notes.open("w") as stderr:
            process = subprocess.Popen(line, stdout=stdout, stderr=stderr)
        try:
            yield SimpleNamespace(
                answers=answers,
                notes=notes.read_text,
                await_=await_,
                await_note=lambda text: await_(lambda: text in notes.read_text()),
            )
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == status
        finally:
            process.kill()
            process.wait()

    return attach_stream


def spikes_of(result, part, first):
    """The samples, on the rig's clock, and the units of a part's spikes that lie well within it."""
    samples = result.samples - part * PART
    inside = (samples > 1500) & (samples < PART - 300)
    return dict(zip(samples[inside] + first, result.labels[inside], strict=True))


def play(server, stream, fitted, part, first):
    frames, result = fitted
    server.send(first, frames[part * PART : (part + 1) * PART])
    expected = spikes_of(result, part, first)
    stream.await_(lambda: max(expected) in stream.answers()[:, 0])
    found = {sample: unit for sample, _, unit in stream.answers()}
    assert len(expected) > 50
    assert np.mean([found.get(sample) == unit for sample, unit in expected.items()]) > 0.98


@pytest.mark.parametrize("kind", SERVERS)
def test_gaps_pauses_and_restarts_shift_no_time(attach, fitted, kind):
    """Intan's clock runs over in the first part."""
    start = 2**31 - 128 * 100
    with (
        contextlib.closing(kind(4, RATE)) as server,
        attach(server.source, server.port, "-m", fitted[1].path) as stream,
    ):
        play(server, stream, fitted, 0, start)
        play(server, stream, fitted, 1, start + PART + 5000)
        assert f"a gap of 5000 samples (0.2 s) from sample {start + PART} on" in stream.notes()
        stream.await_note("no samples are coming")
        server.drop()
        play(server, stream, fitted, 2, start + 10 * PART)
        play(server, stream, fitted, 3, 0)
    assert "4 channels at 25000 Hz" in stream.notes()
    assert "is sending again" in stream.notes()
    assert "has restarted" in stream.notes()
    assert "convert" not in stream.notes()
    assert len(stream.answers()) <= np.sum(fitted[1].samples < 4 * PART)
    reading = r"get |set \S*tcp|execute clearalldataoutputs|GET|ISRUNNING|FETCH"
    assert all(re.match(reading, command) for command in server.commands)


def test_a_result_has_no_gaps_in_its_rates(attach, fitted, run, tmp_path):
    """The second gap follows a restart, after which the result's times are shifted."""
    folder = tmp_path / "live"
    with (
        contextlib.closing(Intan(4, RATE)) as server,
        attach(server.source, server.port, "-m", fitted[1].path, "-o", folder) as stream,
    ):
        for part, first in enumerate([0, 9 * PART, 0, 5 * PART]):
            play(server, stream, fitted, part, first)
    run("report", folder)
    gaps = read_table(folder / "result/intervals.csv")
    lengths = [float(gap["stop"]) - float(gap["start"]) for gap in gaps]
    assert lengths == pytest.approx([8 * PART / RATE, 4 * PART / RATE])
    assert float(gaps[1]["start"]) > 11 * PART / RATE
    unit = read_table(folder / "result/units.csv")[0]
    seconds = np.ptp(np.load(folder / "result/times.npy")) - sum(lengths)
    assert float(unit["rate"]) == pytest.approx(int(unit["count"]) / seconds, rel=0.01)


def test_a_probes_result_has_no_gaps_in_its_rates(attach, still, still_result, run, tmp_path):
    folder, second = tmp_path / "live", probes.RATE
    with (
        contextlib.closing(SpikeGLX(still.frames.shape[1], second)) as server,
        attach(server.source, server.port, "-m", still_result.path, "-o", folder) as stream,
    ):
        server.send(0, still.frames[:second])
        server.send(10 * second, still.frames[second : 2 * second])
        stream.await_(lambda: stream.answers()[:, 0].max(initial=0) > 10.8 * second)
    run("report", folder)
    (gap,) = read_table(folder / "result/intervals.csv")
    assert float(gap["stop"]) - float(gap["start"]) == pytest.approx(9)
    units = read_table(folder / "result/units.csv")
    counts, rates = ([float(unit[column]) for unit in units] for column in ("count", "rate"))
    assert sum(counts) > 100
    assert rates == pytest.approx(np.divide(counts, 2), rel=0.15)


@pytest.mark.parametrize("kind", SERVERS)
def test_truncated_and_malformed_messages_give_no_spike(attach, fitted, kind):
    """The faulty messages carry part 1, so all of that must be one gap."""
    with (
        contextlib.closing(kind(4, RATE)) as server,
        attach(server.source, server.port, "-m", fitted[1].path) as stream,
    ):
        play(server, stream, fitted, 0, 0)
        server.garble(PART, fitted[0][PART:])
        play(server, stream, fitted, 2, 2 * PART)
    assert not np.any(stream.answers()[:, 0] // PART == 1)
    assert stream.notes().count("a gap of") == 1
    assert f"a gap of {PART} samples" in stream.notes()
    assert "has restarted" not in stream.notes()
    assert stream.notes().replace("\n", "").isprintable()


def test_a_rig_that_is_not_there_is_waited_for(attach):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with attach("spikeglx", held.getsockname()[1]) as stream:
            stream.await_note("Command Server Settings")
    assert "nothing is listening" in stream.notes()


def test_a_rig_that_comes_back_with_other_channels_is_refused(attach, fitted):
    with (
        contextlib.closing(SpikeGLX(4, RATE)) as server,
        attach(server.source, server.port, "-m", fitted[1].path, status=1) as stream,
    ):
        play(server, stream, fitted, 0, 0)
        server.channels = 3
        server.drop()
        server.buffer, server.count = (PART, fitted[0]), PART
        stream.await_note("start a new stream")


def test_groups_come_from_the_rigs_geometry(attach, fitted, tmp_path):
    """A tetrode on one shank, and on another a dense probe with one contact that is not used."""
    places = [(0, 0, 20 * i, 1) for i in range(4)] + [(1, 0, -20 * i, i != 3) for i in range(21)]
    frames = np.hstack([fitted[0][5000 * i :][: 2 * PART] for i in range(7)])[:, :25]
    positions = [tuple(map(int, place)) for place in places]
    keys = {"stream.learn_spikes": 100, "cluster.k": 1}
    with (
        contextlib.closing(SpikeGLX(25, RATE, positions)) as server,
        attach(server.source, server.port, "-o", tmp_path / "out", settings=keys) as stream,
    ):
        server.send(0, frames)
    models = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("out/*/model.json"))]
    assert "may appear in several" in stream.notes()
    assert [model["recording"]["channels"] for model in models[::5]] == [[0, 1, 2, 3], [8, 6, 5, 4]]
    assert models[0]["microvolts"] == pytest.approx([MICROVOLTS] * 4)


@pytest.mark.parametrize("source", ["intan", "open_ephys", "spikeglx"])
def test_simulate_stands_in_for_each_rig(program, attach, fitted, source):
    keys = SIMULATION | {"stream.source": source, "stream.address": 0}
    keys |= {"simulate.duration": 1000, "simulate.pace": 3}
    line = [program, "simulate", *setting_arguments(keys)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = server.stderr.readline().rsplit(":", 1)[1].strip()
            with attach(source, port, "-m", fitted[1].path) as stream:
                stream.await_(lambda: stream.answers()[:, 0].max(initial=0) > 3 * PART)
        finally:
            server.kill()
    found = {sample: unit for sample, _, unit in stream.answers()}
    expected = spikes_of(fitted[1], 2, 2 * PART)
    assert np.mean([found.get(sample) == unit for sample, unit in expected.items()]) > 0.98


def test_a_stand_in_listens_only_on_loopback(run):
    keys = {"stream.source": "intan", "stream.address": "rig.invalid:0"}
    assert "only on 127.0.0.1" in run("simulate", settings=keys, status=2).stderr
