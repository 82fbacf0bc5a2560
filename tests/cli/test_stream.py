"""`stream`: its formats, its answers to bad input, its ways of ending, and its folder."""

import contextlib
import fcntl
import io
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import termios
import time

import numpy as np
import pytest
from conftest import setting_arguments
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

BINARY = {"input.dtype": "int16"}
HEADED = {"stream.timestamps": 1, "stream.groups": 1}
LEARN = {"stream.learn_spikes": 400, "stream.replay": 1}
ANSWER = np.dtype("i8,i8,f8,i4,i4,f4,i4")


def as_text(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, np.ravel(row))) + end for row in rows)


def as_records(times, groups, waveforms):
    records = np.zeros(len(waveforms), [("t", "<i8"), ("g", "<i4"), ("w", "<i2", (4, 32))])
    records["t"], records["g"], records["w"] = times, groups, waveforms
    return records.tobytes()


def column(text, index):
    return [line.split(",")[index] for line in text.splitlines()]


def units(text):
    return np.array(column(text, 3), int)


@pytest.fixture(scope="module")
def data(simulate):
    return simulate({"simulate.spikes": 1500})


@pytest.fixture(scope="module")
def fitted(sort, data):
    return sort(data.waveforms)


@pytest.fixture(scope="module")
def stream(run, fitted):
    def stream_input(stdin, settings=None, *arguments, model=fitted.path, **options):
        given_model = ["-m", model] if model else []
        return run("stream", *given_model, *arguments, settings=settings, stdin=stdin, **options)

    return stream_input


@pytest.fixture(scope="module")
def start(program):
    @contextlib.contextmanager
    def start_stream(*arguments, settings=None, **options):
        line = [program, "stream", *arguments, *setting_arguments(settings)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(line, bufsize=0, **pipes | options) as process:
            try:
                yield process
            finally:
                process.kill()

    return start_stream


def exchange(process, waveform):
    process.stdin.write(as_text([waveform]).encode())
    return process.stdout.readline().decode()


@pytest.mark.parametrize("form", ["text", "int16", "float32", "interleaved"])
def test_a_fixed_model_answers_as_sort_does(stream, sort, data, fitted, form):
    spikes = data.waveforms[1:]
    offline = (sort(spikes, None, "-m", fitted.path).path / "spikes.csv").read_text()
    if form in ("text", "interleaved"):
        live = stream(as_text(spikes if form == "text" else spikes.transpose(0, 2, 1)))
    else:
        live = stream(spikes.astype(form).tobytes(), {"input.dtype": form})
    assert live.stdout.replace(",,0,", ",,").splitlines() == offline.splitlines()[1:]
    assert "1499 spikes in, 1499 out, 0 bad" in live.stderr


@pytest.mark.parametrize("learns", [False, True])
@pytest.mark.parametrize(
    ("head", "separator", "end"),
    [
        ("\ufeff", ";", "\r\n"),
        ("Rat 7\n\n# cut at 4 SD\n" + ",".join(f"s{i}" for i in range(128)) + "\n", ",", "\n\n"),
        (as_text([range(128)], "\t"), "\t", "\r"),
        ("", "  ", " \n"),
    ],
    ids=["marked", "titled", "numbered", "spaced"],
)
def test_text_as_people_write_it(stream, data, head, separator, end, learns):
    options = {"model": None, "settings": LEARN} if learns else {}
    spikes = data.waveforms[:500]
    text = head + as_text(spikes, separator, end).rstrip()
    assert stream(text, **options).stdout == stream(as_text(spikes), **options).stdout


@settings(max_examples=8)
@given(st.lists(st.integers(1, 700), min_size=1, max_size=20), st.booleans())
def test_the_cuts_do_not_matter(start, stream, data, fitted, cuts, binary):
    spikes, keys = data.waveforms[:30], BINARY if binary else {}
    whole = spikes.tobytes() if binary else as_text(spikes, end="\r\n").encode()
    with start("-m", fitted.path, settings=keys) as process:
        rest = io.BytesIO(whole)
        for cut in cuts:
            process.stdin.write(rest.read(cut))
            while any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))):
                time.sleep(0.001)
        assert process.communicate(rest.read())[0].decode() == stream(whole, keys).stdout


def test_times_come_back_as_they_came(stream, data):
    times, spikes = [2**53 + 1, -5, 2**63 - 1], data.waveforms[:3]
    records = as_records(times, [0, 1023, 1024], spikes)
    lines = stream(records, BINARY | HEADED).stdout
    assert column(lines, 1) == list(map(str, times))
    assert column(lines, 2) == ["0", "1023", "-1"]

    written = [str(2**53 + 1), "0,1250", "1e3"]
    text = "".join(f"{t};" + as_text([row], ";") for t, row in zip(written, spikes, strict=True))
    assert column(stream(text, {"stream.timestamps": 1}).stdout, 1) == [
        t.replace(",", ".") for t in written
    ]


def test_binary_answers(start, stream, data, fitted):
    records = as_records([25000, 50000], [3, -2], data.waveforms[:2])
    keys = BINARY | HEADED | {"input.sample_rate": 25000}
    with start("-m", fitted.path, settings=keys | {"stream.output": "binary"}) as process:
        good, bad = np.frombuffer(process.communicate(records)[0], ANSWER).tolist()
    lines = stream(records, keys).stdout
    assert_allclose(good, (0, 25000, 1, 3, units(lines)[0], float(column(lines, 4)[0]), 0), 1e-4)
    assert bad == (1, 50000, 2, -1, 0, 0, 1)


def test_bad_lines_get_unit_0_and_few_words(stream, data):
    good = as_text(data.waveforms[:1])
    tail = good.split(",", 1)[1]
    bad = ["x," + tail, "nan," + tail, "1e30," + tail, tail, "1," + good, "\0\xff\n"] * 200
    process = stream("".join([*bad, "7" * 5_000_000 + "\n", good]))
    assert_array_equal(units(process.stdout) > 0, [False] * 1201 + [True])
    assert "1202 spikes in, 1202 out, 1201 bad" in process.stderr
    assert len(process.stderr.splitlines()) < 12


def test_nan_and_a_cut_record(stream, data):
    spikes = data.waveforms[:4].astype("f4")
    spikes[1, 3, 31] = np.nan
    process = stream(spikes.tobytes()[:-12], {"input.dtype": "float32"})
    assert_array_equal(units(process.stdout) > 0, [True, False, True])
    assert "cut short, at 500 of its 512 bytes" in process.stderr


def test_a_stream_joined_in_the_middle_of_a_line(stream, data):
    text = as_text(data.waveforms)
    joined = units(stream("3,4,5\n" + text, LEARN, model=None).stdout)
    assert_array_equal(joined[1:], units(stream(text, LEARN, model=None).stdout))
    assert adjusted_rand_score(data.truth[400:], joined[401:]) > 0.8


def test_a_column_of_times_is_not_learnt_as_a_sample(stream):
    assert "stream.timestamps" in stream("time,a,b\n0.5,1,2\n", model=None, status=2).stderr


def test_each_group_has_its_own_model(stream, data, fitted, tmp_path):
    shutil.copytree(fitted.path, tmp_path / "models" / "group-2")
    groups = np.random.default_rng(1).choice([2, 9], 1500)
    keys = BINARY | HEADED | LEARN
    records = as_records(np.arange(1500), groups, data.waveforms)
    lines = stream(records, keys, "-o", tmp_path / "out", model=tmp_path / "models").stdout
    assert column(lines, 0) == column(lines, 1) == list(map(str, range(1500)))
    alone = stream(data.waveforms[groups == 2].tobytes(), BINARY).stdout
    assert_array_equal(units(lines)[groups == 2], units(alone))
    learnt = units(lines)[groups == 9]
    assert not learnt[:400].any()
    assert adjusted_rand_score(data.truth[groups == 9][400:], learnt[400:]) > 0.8

    out = tmp_path / "out"
    stream(as_records(0, -7, data.waveforms[:1]), keys, "-o", out, model=out)
    stream(records, keys, "-o", out, model=out)
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["spikes"], summary["stream"]["bad"]) == (3001, 1)
    assert [group["adapting"] for group in summary["stream"]["groups"]] == [False, True]
    (out / "group-9" / "notes.txt").touch()
    stream("", None, "-o", out, "--force", status=1)
    (out / "group-9" / "notes.txt").unlink()
    stream("", None, "-o", out, "--force", model=out / "group-9", status=1)
    stream("", None, "-o", out, "--force")
    assert not list(out.glob("group-*"))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "stdin", "stdout"])
def test_each_ending_is_clean(start, data, fitted, tmp_path, ending):
    with start("-m", fitted.path, "-o", tmp_path) as process:
        answers = [exchange(process, spike) for spike in data.waveforms[:3]]
        if isinstance(ending, str):
            getattr(process, ending).close()
        else:
            process.send_signal(ending)
        if ending == "stdout":
            process.stdin.write(as_text(data.waveforms[:1]).encode())
        assert process.wait(60) == 0
        spikes = 3 + (ending == "stdout")
        assert f"{spikes} spikes in, 3 out" in process.stderr.read().decode()
    log = (tmp_path / "spikes.csv").read_text().splitlines(keepends=True)
    assert log[:4] == ["index,time,group,unit,probability\n", *answers]
    assert json.loads((tmp_path / "summary.json").read_text())["spikes"] == spikes == len(log) - 1


def test_a_slow_reader_loses_nothing(start, data, fitted, tmp_path):
    np.tile(data.waveforms, (10, 1, 1)).tofile(tmp_path / "in")
    with (
        (tmp_path / "in").open() as file,
        start("-m", fitted.path, settings=BINARY, stdin=file) as process,
    ):
        time.sleep(0.6)
        assert process.poll() is None
        assert process.communicate()[0].count(b"\n") == 15000


def test_a_killed_run_resumes(start, stream, data, tmp_path):
    with start("-o", tmp_path, settings=LEARN) as process:
        first = "".join(exchange(process, spike) for spike in data.waveforms[:900])
        assert "running stream" in stream("", None, "-o", tmp_path, "--force", status=1).stderr
        while not (tmp_path / "model.json").exists():
            assert process.poll() is None
            time.sleep(0.01)
    with (tmp_path / "spikes.csv").open("a") as log:
        log.write("900,,0")
    assert "--force" in stream("", None, "-o", tmp_path, status=1).stderr
    again = as_text(data.waveforms[400:900])
    second = stream(again, None, "-p", tmp_path / "run.prm", "-o", tmp_path, model=tmp_path).stdout
    assert column(second, 0) == list(map(str, range(900, 1400)))
    assert (units(second) == units(first)[400:]).mean() > 0.95
    assert (tmp_path / "spikes.csv").read_text().split("\n", 1)[1] == first + second
    assert json.loads((tmp_path / "summary.json").read_text())["stream"]["groups"][0]["adapting"]


def test_other_folders_are_left_alone(start, run, stream, data, fitted, tmp_path):
    assert "no stream to resume" in stream("", None, "-o", fitted.path, "--force", status=1).stderr
    with start("-m", fitted.path, "-o", tmp_path) as process:
        exchange(process, data.waveforms[0])
        assert "running stream" in run("simulate", "-o", tmp_path, "--force", status=1).stderr
    (tmp_path / "notes.txt").touch()
    assert "notes.txt" in stream("", None, "-o", tmp_path, "--force", status=1).stderr


def test_a_log_that_cannot_grow_is_an_error(stream, data, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    spikes = data.waveforms.tobytes() * 20
    process = stream(spikes, BINARY, "-o", tmp_path, status=1, preexec_fn=limit)
    assert "cannot write the result" in process.stderr
    log = (tmp_path / "spikes.csv").read_text()
    assert log.endswith("\n")
    assert process.stdout.startswith(log.split("\n", 1)[1])


def test_a_terminal_shows_the_status(start, data, fitted):
    screen, terminal = pty.openpty()
    with start("-m", fitted.path, stderr=terminal) as process:
        os.close(terminal)
        exchange(process, data.waveforms[0])
        shown = b""
        while b"latency" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert f"{fitted.summary['units']} units".encode() in shown


@pytest.mark.parametrize("form", ["text", "binary"])
def test_simulate_plays_what_it_would_save(program, data, form):
    keys = HEADED | {"simulate.spikes": 1500, "simulate.pace": 0, "simulate.format": form}
    played = subprocess.check_output([program, "simulate", "-o", "-", *setting_arguments(keys)])
    if form == "binary":
        assert played == as_records(np.rint(data.times * 25000), 0, data.waveforms)
    else:
        table = np.loadtxt(io.BytesIO(played), delimiter=",")
        assert_allclose(table[:, 0], data.times, atol=1e-6)
        assert_array_equal(table[:, 2:], data.waveforms.reshape(1500, -1))


def test_the_example_program(root, program, stream, data, fitted, tmp_path):
    example, build = tmp_path / "example", program.parent
    source = root / "docs/examples" / "count_units.c"
    linking = [f"-L{build}", f"-Wl,-rpath,{build}", "-lspikesieve"]
    subprocess.run(["cc", f"-I{root}/src", source, *linking, "-o", example], check=True)
    text = as_text(data.waveforms)
    said = subprocess.check_output([example, fitted.path], input=text, text=True)
    fired = [int(line.split()[1]) for line in said.splitlines()]
    assert fired == np.flatnonzero(units(stream(text).stdout) == 1).tolist() != []
