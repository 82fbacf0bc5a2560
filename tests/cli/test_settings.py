"""Settings through the program. tests/unit/base/test_settings.c covers the syntax in detail."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

POINTS = np.random.default_rng(1).normal(size=(60, 2)) + np.repeat([[0, 0], [9, 9]], 30, axis=0)


def test_the_reference_page_is_current(run, root):
    page = (root / "docs/reference/settings.md").read_text()
    assert page == run("settings", "--markdown").stdout, "renew it: see settings_table.c"


def test_settings_describes_a_key_a_group_or_all(run):
    def keys(*topic):
        return re.findall(r"^(\S+) = ", run("settings", *topic).stdout, re.MULTILINE)

    assert keys("cluster.k") == ["cluster.k"]
    assert keys("PCA") == [key for key in keys() if key.startswith("pca.")] != []
    assert "did you mean cluster.tolerance?" in run("settings", "tolerence", status=2).stderr


def test_later_sources_win_in_any_order_of_options(simulate, tmp_path):
    first, second = tmp_path / "first.prm", tmp_path / "second.prm"
    first.write_text('simulate = { spikes = 7; channels = 2; samples = 8; }; output.dir = "no";')
    second.write_text("simulate = { channels = 3; samples = 9; };")
    result = simulate(None, "-s", "simulate.samples = 10", "-p", first, "-p", second)
    assert result.waveforms.shape == (7, 3, 10)
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\ncluster = {\n  centres = 1;\n};", "line 3: unknown key 'cluster.centres'; did you"),
        (b"cluster = { k = 0; };", "line 1: cluster.k must be auto or a whole number from 1 to"),
        (b'\npca = { method = "ica"; };', "line 2: pca.method must be one of auto, svd, nipals"),
        (b"seed = 1;\ncluster = { tolerance = 0,5; };", "line 2: syntax error"),
        (b"seed = 1;\ninput = { path = data/x.npy; };", "paths in double quotes"),
        (b'@include "other.prm"\n', "line 1: syntax error"),
        ("seed = 1;".encode("utf-16"), "must be saved as UTF-8"),
        (b"", "is empty"),
    ],
)
def test_a_faulty_file_is_named(sort, tmp_path, content, message):
    (tmp_path / "bad.prm").write_bytes(content)
    stderr = sort(POINTS, None, "-p", tmp_path / "bad.prm", status=2).stderr
    assert "bad.prm" in stderr
    assert message in stderr


def test_a_file_describes_a_whole_run_and_run_prm_repeats_it(run, tmp_path):
    day = tmp_path / 'day "1" \\n é'
    day.mkdir()
    np.save(day / "points.npy", POINTS)
    (day / "start.csv").write_text("9,9\n0,0\n")
    (day / "day.prm").write_text(
        'input = { path = "points.npy"; }; output = { dir = "out"; };\n'
        'cluster = { init = "given"; centers = "start.csv"; };'
    )
    run("sort", "-p", f"{day.name}/day.prm", cwd=tmp_path)
    assert np.load(day / "out" / "labels.npy").tolist() == [2] * 30 + [1] * 30

    run("sort", "-p", day / "out" / "run.prm", "-o", tmp_path / "again", cwd="/")
    for name in ("labels.npy", "features.npy", "model.json", "run.prm"):
        assert (tmp_path / "again" / name).read_bytes() == (day / "out" / name).read_bytes()


def test_a_tilde_is_the_home_folder(sort, tmp_path):
    np.save(tmp_path / "points.npy", POINTS)
    result = sort(None, {"input.path": "~/points.npy", "cluster.k": 2}, env={"HOME": str(tmp_path)})
    assert len(result.labels) == len(POINTS)


HOST_WITH_DECIMAL_COMMA = """
import ctypes, locale, sys
locale.setlocale(locale.LC_ALL, "de_DE")
library, error = ctypes.CDLL(sys.argv[1]), ctypes.create_string_buffer(1 << 16)
library.sieve_settings_create.restype = ctypes.c_void_p
settings = ctypes.c_void_p(library.sieve_settings_create(error))
assert library.sieve_settings_load(settings, b"in.prm", error)
assert library.sieve_settings_set(settings, b"simulate.noise", b"2.5", error)
assert library.sieve_simulate(settings, False, None, error)
for setting in b"input.path=out/waveforms.npy", b"cluster.k=2", b"output.dir=sorted":
    assert library.sieve_settings_set(settings, *setting.split(b"="), error)
library.sieve_sort.restype = ctypes.c_void_p
assert library.sieve_sort(settings, False, None, error)
assert locale.localeconv()["decimal_point"] == ","
"""


def test_numbers_ignore_the_locale_of_a_host_program(program, tmp_path):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if subprocess.run(command, capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the German locale's source, from the package `locales`")
    (tmp_path / "in.prm").write_text('simulate.drift = 0.25; output.dir = "out";')
    host = [sys.executable, "-c", HOST_WITH_DECIMAL_COMMA, program.parent / "libspikesieve.so"]
    subprocess.run(host, cwd=tmp_path, env={**os.environ, "LOCPATH": str(tmp_path)}, check=True)
    assert "noise = 2.5;\n    drift = 0.25;" in (tmp_path / "out" / "run.prm").read_text()
    for name in "spikes.csv", "units.csv":
        header, *lines = (tmp_path / "sorted" / name).read_text().splitlines()
        assert {line.count(",") for line in lines} == {header.count(",")}


def test_a_value_after_s_may_keep_its_quotes(run, tmp_path):
    run("simulate", "-s", 'simulate.kind = "blobs"', "-s", 'output.dir="out"', cwd=tmp_path)
    assert 'kind = "blobs";' in (tmp_path / "out" / "run.prm").read_text()


NUMBERS = st.integers(-(2**53), 2**53) | st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=4))
def test_rows_keep_every_digit(simulate, rows):
    first = simulate({"simulate.kind": "blobs", "simulate.spikes": 1}, f"-ssimulate.means={rows}")
    again = simulate(None, "-p", first.path / "run.prm")
    assert first.templates.tolist() == again.templates.tolist() == [list(row) for row in rows]


@given(st.lists(st.sampled_from([*'(){}[]=;,"\\#\n', "/*", "seed", "simulate", "means", " 1"])))
def test_any_text_is_accepted_or_placed(run, fresh_path, tokens):
    path = fresh_path(".prm")
    path.write_text("simulate.spikes = 1;\n" + "".join(tokens))
    process = run("simulate", "-p", path, "-o", fresh_path(), status=None)
    assert process.returncode == 0 or (process.returncode == 2 and ", line " in process.stderr)
