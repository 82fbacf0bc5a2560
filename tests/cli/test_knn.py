"""knn, as a command and on arrays, against SciPy and scikit-learn."""

import ctypes

import numpy as np
import pytest
from conftest import Result
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

METRICS = [
    ({}, {"metric": "euclidean"}),
    ({"cluster.metric": "manhattan"}, {"metric": "cityblock"}),
    ({"cluster.order": 3.5}, {"metric": "minkowski", "p": 3.5}),
    ({"cluster.metric": "cosine"}, {"metric": "cosine"}),
]


@pytest.fixture(scope="module")
def saved(fresh_path):
    def save(value):
        if not isinstance(value, np.ndarray):
            return value
        np.save(path := fresh_path(".npy"), value)
        return path

    return save


@pytest.fixture(scope="module")
def knn(run, fresh_path, saved):
    def search(*arguments, settings=None, labels=None, **options):
        settings = (settings or {}) | ({} if labels is None else {"knn.labels": saved(labels)})
        out = fresh_path()
        process = run("knn", *map(saved, arguments), "-o", out, settings=settings, **options)
        assert out.exists() == (process.returncode == 0)
        return Result(out, process)

    return search


def normal(rows, columns=9, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


@pytest.mark.parametrize(("settings", "theirs"), METRICS)
@pytest.mark.parametrize(("precision", "error"), [("single", 1e-5), ("double", 1e-12)])
def test_equals_scipy(knn, settings, theirs, precision, error):
    references, queries = normal(700), normal(130, seed=1)
    settings = settings | {"knn.k": 20, "compute.precision": precision}
    result = knn(references, queries, settings=settings)
    distances = cdist(queries, references, **theirs)
    assert np.array_equal(result.indices, distances.argsort(axis=1)[:, :20])
    np.testing.assert_allclose(result.distances, np.sort(distances)[:, :20], rtol=error)


def test_an_offset_costs_no_digits_and_ties_go_to_the_lowest(knn):
    references, queries = (normal(n, 3, n).round() + 1e12 for n in (300, 40))
    result = knn(references, queries, settings={"knn.k": 50})
    distances = cdist(queries, references)
    assert np.array_equal(result.indices, distances.argsort(axis=1, kind="stable")[:, :50])


@pytest.mark.parametrize("near_zero", ["references", "queries"])
def test_single_values_near_zero_keep_their_digits_beside_an_offset(knn, near_zero):
    references, queries = (normal(n, 3, n).round() + 4096 for n in (300, 40))
    references[:20] -= 4096
    queries[:5] -= 4096
    (references[:20] if near_zero == "references" else queries[:5])[:, 1:] /= 1000
    references, queries = references.astype(np.float32), queries.astype(np.float32)
    expected = np.sort(cdist(queries, references))[:, :5]
    np.testing.assert_allclose(knn(references, queries).distances, expected, rtol=1e-6)


def test_cosine_tells_nearly_equal_directions_apart(knn):
    references, queries = (normal(n, 9, n) + 1e4 for n in (300, 40))
    result = knn(references, queries, settings={"cluster.metric": "cosine"})
    expected = np.sort(cdist(queries, references, "cosine"))[:, :5]
    np.testing.assert_allclose(result.distances, expected, rtol=1e-5)


def test_without_queries_a_row_is_not_its_own_neighbour_even_among_copies(knn, run, fresh_path):
    rows = np.r_[normal(200), np.zeros((9, 9))]
    result = knn(rows)
    distances = cdist(rows, rows) + np.diag(np.full(len(rows), np.inf))
    assert np.array_equal(result.indices, distances.argsort(axis=1, kind="stable")[:, :5])
    run("knn", "-p", result.path / "run.prm", "-o", again := fresh_path())
    assert np.array_equal(np.load(again / "distances.npy"), result.distances)


def test_the_vote_equals_scikit_learn_and_the_nearest_breaks_ties(knn):
    references, queries = normal(300), normal(200, seed=1)
    labels = np.random.default_rng(2).choice([0, 3, 70000], 300)
    result = knn(references, queries, labels=labels, settings={"knn.k": 6})
    shares = KNeighborsClassifier(6).fit(references, labels).predict_proba(queries)
    np.testing.assert_allclose(result.votes, shares.max(axis=1), rtol=1e-6)
    ranked = labels[result.indices]
    counts = (ranked[:, :, None] == ranked[:, None]).sum(axis=2)
    assert np.array_equal(result.labels, ranked[np.arange(200), counts.argmax(axis=1)])


def test_a_curated_result_labels_new_spikes(knn, sort, simulate, saved):
    simulated = simulate({"simulate.spikes": 1500, "simulate.units": 3})
    old, new = simulated.waveforms[:1000], simulated.waveforms[1000:]
    result = sort(old)
    labelled = sort(new, None, "-m", result.path)
    by_own = knn(result.path, new.reshape(500, -1))
    nearest = cdist(labelled.features, result.features).argsort(axis=1)[:, :5]
    assert np.array_equal(by_own.indices, nearest)
    assert np.mean(by_own.labels == labelled.labels) > 0.99
    curated = knn(result.path, new, labels=simulated.truth[:1000] * 10)
    assert np.mean(curated.labels == simulated.truth[1000:] * 10) > 0.99
    assert np.array_equal(knn(old, new, "-m", result.path).indices, nearest)


def test_a_result_of_features_lends_its_metric(knn, sort):
    references, queries = normal(200) + 5, normal(30, seed=1) + 5
    settings = {"cluster.method": "kmeans", "cluster.k": 2, "cluster.metric": "manhattan"}
    found = knn(sort(references, settings | {"input.kind": "features"}).path, queries)
    assert np.array_equal(found.indices, cdist(queries, references, "cityblock").argsort()[:, :5])


def test_no_queries_give_empty_arrays(knn):
    assert knn(normal(10), normal(0)).indices.shape == (0, 5)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([normal(10), normal(3, 8)], {}, "rows of one length"),
        ([normal(5)], {}, "only 4 neighbours"),
        ([normal(10)], {"labels": np.ones(9)}, "9 labels"),
        ([normal(10), normal(2) * 1e300], {}, "row 0 (from 0) has a value"),
        ([np.tri(8, k=-1)[::-1]], {"settings": {"cluster.metric": "cosine"}}, "row 7 (from 0)"),
    ],
)
def test_bad_input_is_named(knn, arguments, options, message):
    assert message in knn(*arguments, **options, status=1).stderr


def test_never_replaces_its_references(sort, run):
    result = sort(normal(100), {"cluster.k": 2, "input.kind": "features"})
    assert run("knn", result.path, "-o", result.path, "--force", status=None).returncode != 0
    assert result.features.shape == (100, 9)


class Table(ctypes.Structure):
    _fields_ = (
        ("values", ctypes.c_void_p),
        ("rows", ctypes.c_int64),
        ("columns", ctypes.c_int),
        ("is_double", ctypes.c_bool),
    )


class Neighbours(ctypes.Structure):
    _fields_ = (
        ("queries", ctypes.c_int64),
        ("count", ctypes.c_int),
        ("indices", ctypes.POINTER(ctypes.c_int32)),
    )


def test_the_library_takes_arrays(program):
    library = ctypes.CDLL(program.parent / "libspikesieve.so")
    library.sieve_settings_create.restype = ctypes.c_void_p
    library.sieve_knn_tables.restype = ctypes.POINTER(Neighbours)
    error = ctypes.create_string_buffer(16384)
    settings = ctypes.c_void_p(library.sieve_settings_create(error))

    def search(*arrays):
        one, other = (ctypes.byref(Table(a.ctypes.data, *a.shape, a.itemsize == 8)) for a in arrays)
        return library.sieve_knn_tables(settings, one, None, other, None, error)

    references, queries = normal(100), normal(7, seed=1).astype(np.float32)
    found = search(references, queries)
    indices = np.ctypeslib.as_array(found.contents.indices, (7, 5))
    assert np.array_equal(indices, cdist(queries, references).argsort()[:, :5])
    library.sieve_neighbours_free(found)
    queries[3, 2] = np.nan
    assert not search(references, queries)
    assert b"queries: row 3" in error.raw
    library.sieve_settings_free(settings)
