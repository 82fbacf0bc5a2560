"""Reading .npy and headerless files, pipes and times. NumPy writes the files."""

import io
import os
import struct
import threading

import numpy as np
import pytest
from helpers import ROWS_AS_READ, assert_rows
from hypothesis import given
from hypothesis import strategies as st

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
ROWS = np.random.default_rng(0).normal(size=(40, 12))


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(header, values=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + values


def with_shape(shape, values=b""):
    return with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}", values)


@pytest.fixture(scope="session")
def file(fresh_path):
    def write(content, suffix=".npy"):
        path = fresh_path(suffix)
        path.write_bytes(content)
        return path

    return write


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize("byte_order", "<>")
def test_every_type(sort, code, byte_order):
    dtype = np.dtype(byte_order + code)
    if dtype.kind == "f":
        rows = ROWS.astype(dtype)
    else:
        limits, native = np.iinfo(dtype), np.dtype(code)
        rng = np.random.default_rng(1)
        rows = rng.integers(limits.min, limits.max, ROWS.shape, native, True).astype(dtype)
    assert_rows(sort(rows, ROWS_AS_READ), rows)


@given(
    shape=st.tuples(st.integers(1, 30), st.integers(1, 5), st.integers(1, 70)),
    code=st.sampled_from(TYPES),
    byte_order=st.sampled_from("<>"),
    order=st.sampled_from("CF"),
    version=st.sampled_from([(1, 0), (2, 0), (3, 0)]),
    stored=st.sampled_from(["matrix", "channels first", "samples first"]),
)
def test_any_layout(sort, file, shape, code, byte_order, order, version, stored):
    spikes = np.random.default_rng(2).integers(1, 100, shape).astype(byte_order + code)
    array = spikes.reshape(len(spikes), -1) if stored == "matrix" else spikes
    if stored == "samples first" and shape[1] != shape[2]:
        array = spikes.transpose(0, 2, 1)
    path = file(npy_bytes(np.array(array, order=order), version))
    assert_rows(sort(path, {**ROWS_AS_READ, "input.channels": shape[1]}), spikes)


@pytest.mark.parametrize("layout", [{"input.channels": 3}, {"input.samples": 4}])
def test_a_matrix_is_divided_into_channels(sort, layout):
    result = sort(ROWS, {**ROWS_AS_READ, "input.kind": "waveforms", **layout})
    assert result.templates.shape == (1, 3, 4)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((40, 12), {"input.channels": 5}),
        ((40, 12), {"input.channels": 24}),
        ((40, 12), {"input.channels": 3, "input.samples": 3}),
        ((40, 3, 4), {"input.channels": 2, "input.samples": 6}),
    ],
)
def test_a_layout_that_does_not_fit(sort, shape, layout):
    message = sort(ROWS.reshape(shape), {**ROWS_AS_READ, **layout}, status=1).stderr
    assert "does not fit input.channels" in message


@pytest.mark.parametrize("suffix", [".NPY", ".dat", ".waveforms", ""])
def test_npy_under_any_name(sort, file, suffix):
    assert_rows(sort(file(npy_bytes(ROWS), suffix), ROWS_AS_READ), ROWS)


def test_a_header_from_another_writer(sort, file):
    header = '{"shape":(40L,12L),"fortran_order":False,"descr":"=f8"} '
    assert_rows(sort(file(with_header(header, ROWS.tobytes())), ROWS_AS_READ), ROWS)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe(sort, name):
    rows = np.random.default_rng(3).normal(size=(30_000, 12))
    assert_rows(sort(name, ROWS_AS_READ, stdin=npy_bytes(rows)), rows)


def test_a_named_pipe(sort, fresh_path):
    path = fresh_path(".npy")
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[npy_bytes(ROWS)], daemon=True).start()
    assert_rows(sort(path, ROWS_AS_READ), ROWS)


def test_binary(sort, file):
    rows = (100 * ROWS).astype("<i2")
    layout = {**ROWS_AS_READ, "input.dtype": "int16", "input.samples": 4}
    assert_rows(sort(file(rows.tobytes(), ".BIN"), layout), rows.reshape(-1, 4))
    layout |= {"input.format": "binary", "input.channels": 3}
    assert_rows(sort("-", layout, stdin=rows.tobytes()), rows)
    assert "cut short" in sort("-", layout, stdin=rows.tobytes()[:-2], status=1).stderr


def test_binary_names_the_settings_it_needs(sort, file):
    message = sort(file(ROWS.tobytes(), ".dat"), ROWS_AS_READ, status=2).stderr
    assert all(f"input.{key}" in message for key in ["dtype", "channels", "samples"])
    assert "input.format" in sort("-", ROWS_AS_READ, stdin=ROWS.tobytes(), status=1).stderr


BAD_FILES = {
    "is empty": b"",
    "cut short in its header": npy_bytes(ROWS)[:40],
    "promises 40 rows, and it holds the bytes of 39": npy_bytes(ROWS)[:-1],
    "promises 9000000000000000000 rows": with_shape((9 * 10**18, 4), bytes(64)),
    "bytes after the 40 rows": 2 * npy_bytes(ROWS),
    "limit is 65536": with_shape((1, 2**40, 2**40)),
    "hold no values": with_shape((5, 0)),
    "damaged": with_shape((-1, 4)),
    "1-D": npy_bytes(ROWS.ravel()),
    "4-D": npy_bytes(ROWS.reshape(40, 2, 2, 3)),
    "<c16": npy_bytes(ROWS.astype(complex)),
    "|O": npy_bytes(ROWS.astype(object)),
    "named fields": npy_bytes(np.zeros(3, [("time", "f8"), ("wave", "f4", 8)])),
    "version 4": b"\x93NUMPY\x04" + npy_bytes(ROWS)[7:],
    "does not begin like": b"404 not found\n",
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file(sort, file, cause):
    path = file(BAD_FILES[cause])
    message = sort(path, ROWS_AS_READ, status=1).stderr
    assert f"{path}: " in message
    assert cause in message


def test_no_file(sort, tmp_path):
    assert (
        "absent.npy: cannot be opened"
        in sort(tmp_path / "absent.npy", ROWS_AS_READ, status=1).stderr
    )
    assert "is a folder" in sort(tmp_path, ROWS_AS_READ, status=1).stderr
    assert "stdin: is empty" in sort("-", ROWS_AS_READ, status=1).stderr


@given(
    dtype=st.sampled_from(["<f2", "<f4", "<f8", ">f2", ">f4", ">f8"]),
    order=st.sampled_from("CF"),
    value=st.sampled_from([np.nan, np.inf, -np.inf]),
    row=st.sampled_from([0, 17, 38]),
    column=st.sampled_from([0, 5, 10]),
)
def test_one_value_that_is_not_finite(sort, dtype, order, value, row, column):
    rows = np.array(ROWS[:39, :11], dtype, order=order)
    rows[row, column] = value
    message = sort(rows, ROWS_AS_READ, status=1).stderr
    assert f"row {row}, column {column} " in message
    assert ("NaN" if np.isnan(value) else "infinite") in message


TIMES = np.arange(40)
TIME_FILES = {
    "vector": npy_bytes(TIMES.astype(float)),
    "column": npy_bytes(TIMES.astype(">u4")[:, None]),
    "row": npy_bytes(TIMES.astype("f4")[None, :]),
    "lines": "\n".join(map(str, TIMES)).encode(),
    "one line": ",".join(f"{time}.0" for time in TIMES).encode(),
    "table": (",unit,time_ms\n" + "".join(f"{i},3,{1000 * i}\n" for i in TIMES)).encode(),
}


@pytest.mark.parametrize("form", TIME_FILES)
def test_times(sort, file, form):
    result = sort(ROWS, {**ROWS_AS_READ, "input.times": file(TIME_FILES[form], "")})
    assert result.times.tolist() == TIMES.tolist()


@pytest.mark.parametrize(
    ("times", "cause"),
    [(TIMES[:-1], "holds 39 times"), (ROWS, "12 columns"), (np.full(40, np.nan), "NaN")],
)
def test_bad_times(sort, file, times, cause):
    path = file(npy_bytes(times))
    message = sort(ROWS, {**ROWS_AS_READ, "input.times": path}, status=1).stderr
    assert f"{path}: " in message
    assert cause in message


@pytest.mark.parametrize("content", [npy_bytes(np.array([[9, 9], [0, 0]])), b"x;y\n9;9\n0;0\n"])
def test_centres_from_a_file(sort, file, content):
    settings = {**ROWS_AS_READ, "cluster.k": 2, "cluster.centers": file(content, "")}
    assert sort(np.array([[0, 1], [9, 8], [1, 0]]), settings).labels.tolist() == [2, 1, 2]
