"""The package on arrays and folders, against the command."""

import ctypes
import dataclasses
import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

QUICK = {"cluster.method": "kmeans", "cluster.k": 5, "cluster.restarts": 1, "compute.threads": 1}
TETRODES = {"input.groups": 4, "input.sample_rate": 25000}


@pytest.fixture(scope="module")
def waveforms(root):
    return np.load(root / "data/tetrode/waveforms.npy", mmap_mode="r")


@pytest.fixture(scope="module")
def times(root):
    return np.load(root / "data/tetrode/times.npy")


def assert_same_groups(ours, theirs):
    """`theirs` may have been loaded, and so have lost digits."""
    for one, other in zip(ours.groups, theirs.groups, strict=True):
        for name in ("number", "channels", "in_microvolts"):
            assert getattr(one, name) == getattr(other, name)
        for name in ("labels", "times", "features", "templates"):
            assert_array_equal(getattr(one, name), getattr(other, name), strict=True)
        assert np.isfinite(one.features).all()
        assert_allclose(one.probabilities, other.probabilities, atol=6e-5, equal_nan=False)
        for unit, twin in zip(one.units, other.units, strict=True):
            for name, value in dataclasses.asdict(twin).items():
                if isinstance(value, float):  # a measure that is undefined must be so in both
                    value = pytest.approx(value, 1e-5, 1e-6, nan_ok=True)
                assert name == "reason" or getattr(unit, name) == value


def unaligned(array):
    room = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    room[...] = array
    return room


def among_nan(array):
    room = np.full((*array.shape, 2), np.nan, np.float32)
    room[..., 0] = array
    return room[..., 0]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "backwards": lambda array: np.flip(np.flip(array).astype(np.float64)),
    "big-endian": lambda array: array.astype(">i4"),
    "unaligned": unaligned,
    "among NaN": among_nan,
}


def test_the_structures_are_the_headers(sieve, root, tmp_path):
    lines = ["#include <spikesieve.h>"]
    for name, kind in vars(sieve._library).items():
        if name.startswith("sieve_"):
            lines.append(f'_Static_assert(sizeof({name}) == {ctypes.sizeof(kind)}, "");')
            for field, _ in kind._fields_:
                place = getattr(kind, field)
                lines.append(
                    f"_Static_assert(offsetof({name}, {field}) == {place.offset} && "
                    f'sizeof(({name} *)0)->{field} == {place.size}, "");'
                )
    assert len(lines) > 50
    check = ["cc", "-fsyntax-only", f"-I{root}/src", "-xc", "-"]
    subprocess.run(check, input="\n".join(lines), text=True, check=True)


def test_waveforms_sort_as_by_the_command(
    sieve, sort, root, waveforms, times, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    data = root / "data/tetrode"
    folder = sort(data / "waveforms.npy", {"input.times": data / "times.npy"}).path
    result = sieve.sort(waveforms, times=times)
    assert len(result.units) == 5
    assert_same_groups(result, sieve.load(folder))
    header = (folder / "units.csv").read_text().splitlines()[0].split(",")
    names = {field.name for field in dataclasses.fields(sieve.Unit)}
    assert {*header} == names - {"x", "depth", "channel"}  # which only a dense probe has
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_and_types_change_nothing(sieve, waveforms, layout):
    for rows in (waveforms, waveforms.transpose(0, 2, 1), waveforms.reshape(-1, 128)):
        plain = sieve.sort(np.ascontiguousarray(rows), QUICK)
        assert plain.group.templates.shape == (5, 4, 32)
        assert_same_groups(sieve.sort(LAYOUTS[layout](rows), QUICK), plain)


def test_a_trace_sorts_as_by_the_command(sieve, sort, two_tetrodes, tmp_path):
    wanted = sieve.load(sort(two_tetrodes, TETRODES).path)
    assert [group.channels for group in wanted.groups] == [(0, 1, 2, 3), (4, 5, 6, 7)]
    assert all(group.units for group in wanted.groups)
    assert_same_groups(sieve.sort(two_tetrodes, TETRODES, output=tmp_path), wanted)
    for layout in LAYOUTS.values():
        assert_same_groups(
            sieve.sort(layout(two_tetrodes), TETRODES, model=tmp_path), sieve.load(tmp_path)
        )
    assert_same_groups(sieve.sort(two_tetrodes.T, prm=tmp_path / "run.prm"), wanted)
    with pytest.raises(ValueError, match="2 groups"):
        _ = wanted.labels


def test_a_group_with_no_spikes(sieve, two_tetrodes, tmp_path):
    trace = two_tetrodes[:50000, :2] * np.array([1, 0], np.int16)
    result = sieve.sort(trace, {"input.groups": 1}, sample_rate=25000, output=tmp_path)
    assert len(result.groups[1].labels) == 0
    assert_same_groups(result, sieve.load(tmp_path))


def test_features_and_settings_of_every_kind(sieve, root):
    points = np.load(root / "data/six-means/waveforms.npy")
    means = np.array([(0, 0), (0, 4), (5, 5), (8, 0), (12, 12), (15, 15)]) + 1e-5
    cluster = {"method": "kmeans", "centers": means, "tolerance": np.float32(0), "k": None}
    group = sieve.sort(points, {"cluster": cluster, "pca.whiten": False, "seed": np.int8(2)}).group
    assert_array_equal(group.features, points)
    assert_allclose(group.templates, means, atol=0.25)
    assert_array_equal(group.labels - 1, cdist(points, group.templates).argmin(axis=1))


@pytest.mark.parametrize("gains", [0.5, [0.5, 1, 2, 4]])
def test_gains_scale_the_templates(sieve, waveforms, gains):
    plain = sieve.sort(waveforms, QUICK).group
    scaled = sieve.sort(waveforms.transpose(0, 2, 1), QUICK, gains=gains).group
    assert scaled.in_microvolts and not plain.in_microvolts
    wanted = plain.templates[plain.labels - 1] * np.reshape(gains, (-1, 1))
    assert_allclose(scaled.templates[scaled.labels - 1], wanted, equal_nan=False)


def test_a_folder_serves_as_any_other(sieve, run, waveforms, times, tmp_path):
    out, given = tmp_path / "out", {"times": times, "sample_rate": 25000}
    result = sieve.sort(waveforms, QUICK | {"output.export": ["klusters"]}, output=out, **given)
    assert_same_groups(result, sieve.load(out))
    assert list(out.glob("klusters/*.spk.*"))
    assert "array in a program's memory" in (out / "run.prm").read_text()
    assert_same_groups(sieve.sort(waveforms, times=times, prm=out / "run.prm"), result)
    assert_array_equal(sieve.sort(waveforms[500:], model=out).labels, result.labels[500:])
    assert "no input" in run("sort", "-p", out / "run.prm", "-o", tmp_path / "x", status=2).stderr
    assert "an array in memory" in run("export", out, "phy").stderr

    with pytest.raises(OSError, match="earlier result"):
        sieve.sort(waveforms, QUICK, output=out)
    assert len(sieve.sort(waveforms.filename, QUICK, output=tmp_path / "file").units) == 5
    sieve.sort(waveforms, QUICK, output=tmp_path / "file", replace=True)


def test_a_folder_that_is_no_result(sieve, root, waveforms, tmp_path):
    with pytest.raises(FileNotFoundError):
        sieve.load(tmp_path)
    with pytest.raises(sieve.InputError, match="no result of a sort"):
        sieve.load(root / "data/tetrode")
    sieve.sort(waveforms, QUICK, output=tmp_path)
    np.save(tmp_path / "labels.npy", np.ones(3, np.int32))
    with pytest.raises(sieve.InputError, match="1000 spikes"):
        sieve.load(tmp_path)


ROWS = np.random.default_rng(0).normal(size=(50, 4, 10))
SPOILT = np.where(np.arange(2000).reshape(ROWS.shape) == 7 * 40 + 2, np.inf, ROWS)


@pytest.mark.parametrize(
    ("data", "arguments", "kind", "words"),
    [
        (ROWS, {"settings": {"cluster.kk": 3}}, "SettingError", "did you mean cluster.k"),
        (ROWS, {"output": "a\0b"}, "SettingError", "null character"),
        (ROWS, {"settings": {"output.export": "phy"}}, "SettingError", "no result folder"),
        (ROWS, {"settings": {"input.groups": 4}}, "SettingError", "is for a continuous"),
        (ROWS[:, 0], {"settings": {"input.kind": "recording"}}, "SettingError", "its rate"),
        ("TT1.ntt", {"times": [1]}, "SettingError", "input.times"),
        (ROWS.astype(complex), {}, "InputError", "complex128"),
        (ROWS.astype(object), {}, "InputError", "object"),
        (ROWS[None], {}, "InputError", "4 axes"),
        (1.5, {}, "InputError", "0 axes"),
        (ROWS[:, 0, 0], {}, "InputError", "one axis"),
        (ROWS[:, :0], {}, "InputError", "no values"),
        (SPOILT, {}, "InputError", "row 7, column 2"),
        (SPOILT[::-1, :, ::2], {}, "InputError", "row 42, column 1"),
        (np.broadcast_to(np.nan, ROWS.shape), {}, "InputError", "row 0, column 0"),
        (np.ma.masked_less(ROWS, 0), {}, "InputError", "masked"),
        (ROWS, {"times": np.arange(49)}, "InputError", "has 49 times"),
        (ROWS, {"times": []}, "InputError", "has 0 times"),
        (ROWS, {"times": np.full(50, np.nan)}, "InputError", "time 0"),
        (ROWS, {"times": np.arange(50).astype("m8[ms]")}, "InputError", "timedelta"),
        (ROWS, {"gains": [1, 1, 0, 1]}, "InputError", "gain 2"),
        (ROWS, {"gains": []}, "InputError", "0 gains"),
        (ROWS[:, 0], {"gains": [1, 2]}, "InputError", "set input.channels"),
    ],
)
def test_what_is_refused(sieve, data, arguments, kind, words):
    with pytest.raises(getattr(sieve, kind), match=re.escape(words)):
        sieve.sort(data, **arguments)


def test_a_result_is_not_taken_for_a_path(sieve):
    with pytest.raises(TypeError, match="not a Result"):
        sieve.sort(ROWS, model=sieve.Result(()))


def test_notes_are_logged(sieve, waveforms, caplog):
    sieve.sort(waveforms, QUICK)
    (note,) = caplog.records
    assert note.name == "spikesieve" and "4 channels of 32 samples" in note.message


def test_neighbours(sieve):
    references, queries = ROWS[:40, 0], ROWS[40:, 0].astype(np.float32)
    distances, labels = cdist(queries, references, "cosine"), np.arange(40) + 100
    near = sieve.knn(references, queries, k=3, labels=labels, settings={"cluster.metric": "cosine"})
    assert_array_equal(near.indices, distances.argsort(axis=1)[:, :3])
    assert_allclose(near.distances, np.sort(distances)[:, :3], 1e-4, equal_nan=False)
    assert_array_equal(near.labels, 100 + distances.argmin(axis=1))
    alone = sieve.knn(references, k=1)
    assert_array_equal(alone.indices[:, 0], cdist(references, references).argsort(axis=1)[:, 1])
    assert alone.labels is alone.votes is None
    for wrong in (labels[1:], labels + 0.5, labels + 2**32):
        with pytest.raises(sieve.InputError, match="40 whole numbers"):
            sieve.knn(references, labels=wrong)
