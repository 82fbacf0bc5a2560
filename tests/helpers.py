"""Plain functions that several test files share. Fixtures are in conftest.py."""

import csv
import os
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

# The files of a result that the same input and settings must repeat byte for byte.
REPEATED = ["labels.npy", "features.npy", "templates.npy", "model.json", "spikes.csv", "units.csv"]

# Arguments for a sort whose units do not matter.
QUICK_SORT = ["-s", "compute.threads=1", "-s", "cluster.k=3", "-s", "cluster.restarts=1"]

# Settings that leave an array's rows as they were read, for assert_rows.
ROWS_AS_READ = {
    "input.kind": "features",
    "cluster.method": "kmeans",
    "cluster.k": 1,
    "compute.precision": "double",
}


def blobs_and_centres(count, columns, k, spread=2.0, seed=None):
    """Rows with unit noise about k random centres, which they take in turn."""
    random = np.random.default_rng(count if seed is None else seed)
    centres = spread * random.normal(size=(k, columns))
    return centres[np.arange(count) % k] + random.normal(size=(count, columns)), centres


def blobs(count, columns, k, spread=2.0, seed=None):
    return blobs_and_centres(count, columns, k, spread, seed)[0]


def raw_settings(channels, rate, dtype="int16"):
    """The settings that read a headerless recording."""
    keys = {"format": "raw", "dtype": dtype, "channels": channels, "sample_rate": rate}
    return {f"input.{key}": value for key, value in keys.items()}


def raw_settings_for(frames, rate):
    return raw_settings(frames.shape[1], rate, frames.dtype.name)


def read_table(path):
    """A CSV file's rows, each as a dict."""
    with open(path, newline="", errors="replace") as file:
        return list(csv.DictReader(file))


def snapshot(folder):
    """The bytes of every file below a folder, and None for every folder, by relative path."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in Path(folder).rglob("*")
    }


def untimed_snapshot(folder):
    """The same, less the timings and the checksums that depend on them."""
    varying = rb'"(seconds|checksums)": ?\{[^}]*\}'
    return {name: data and re.sub(varying, b"", data) for name, data in snapshot(folder).items()}


def neo_reader(name, **arguments):
    import neo.rawio  # which is slow, and which most tests do not need

    reader = getattr(neo.rawio, name)(**arguments)
    reader.parse_header()
    return reader


def assert_same_result(first, second):
    for name in REPEATED:
        assert (first.path / name).read_bytes() == (second.path / name).read_bytes(), name


def assert_same_values(found, expected):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=1e-8, equal_nan=False)


def assert_rows(result, expected):
    """Features are the rows less a centre, and the one template is their mean."""
    expected = expected.reshape(len(expected), -1).astype(float)
    features = result.features
    assert features.shape == expected.shape
    rows = features - features.mean(axis=0) + result.templates[0]
    assert_allclose(rows, expected, atol=1e-12 * np.abs(expected).max(), equal_nan=False)


def assert_microvolts(result, spikes, gains):
    """The one unit's template is the mean of the spikes, with each channel scaled by its gain."""
    assert result.summary["amplitude_unit"] == "microvolts"
    assert_same_values(result.templates[0], spikes.mean(0) * np.reshape(gains, (-1, 1)))


@contextmanager
def one_core():
    """The programs that start meanwhile see one core, so a smaller job is worth a GPU."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
