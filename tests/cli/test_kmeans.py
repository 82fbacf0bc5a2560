"""k-means through the command, against scikit-learn."""

import numpy as np
import pytest
from helpers import blobs
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

KMEANS = {"input.kind": "features", "cluster.method": "kmeans"}
ROWS = blobs(1500, 6, 5, seed=0)


def inertia(data, result):
    return np.sum((data - result.templates[result.labels - 1]) ** 2)


@pytest.mark.parametrize(("precision", "error"), [("single", 1e-4), ("double", 1e-10)])
@pytest.mark.parametrize("iterations", [1, 4, 300])
def test_agrees_with_scikit_learn_from_the_same_start(sort, precision, error, iterations):
    data = ROWS
    theirs = KMeans(5, init=data[:5], n_init=1, max_iter=iterations, tol=0).fit(data)
    ours = sort(
        data,
        KMEANS
        | {"cluster.init": "given", "cluster.centers": data[:5], "compute.precision": precision}
        | {"cluster.max_iter": iterations, "cluster.tolerance": 0},
    )
    assert np.array_equal(ours.labels, theirs.labels_ + 1)
    assert np.abs(ours.templates - theirs.cluster_centers_).max() < error
    assert ours.summary["iterations"] == theirs.n_iter_


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_equal_centres_come_apart(sort, method):
    result = sort(ROWS, KMEANS | {"cluster.method": method, "cluster.centers": np.zeros((5, 6))})
    assert np.bincount(result.labels, minlength=6)[1:].min() > 10


@given(
    seed=st.integers(0, 1000),
    rows=st.integers(8, 400),
    columns=st.integers(1, 20),
    k=st.integers(1, 8),
    init=st.sampled_from(["random", "kmeans++"]),
)
def test_ends_at_a_fixed_point_with_no_empty_cluster(sort, seed, rows, columns, k, init):
    data = blobs(rows, columns, 5, seed=seed) + 1000
    settings = {"cluster.k": k, "cluster.init": init, "cluster.tolerance": 0, "seed": seed}
    result = sort(data, KMEANS | settings)
    means = np.array([data[result.labels == unit].mean(axis=0) for unit in range(1, k + 1)])
    assert np.abs(means - result.templates).max() < 1e-4
    distances = np.linalg.norm(data[:, None] - means, axis=2)
    assert np.all(distances[np.arange(rows), result.labels - 1] <= distances.min(axis=1) + 1e-4)


@pytest.mark.parametrize("setting", ["cluster.restarts", "cluster.local_trials"])
def test_more_effort_lowers_the_inertia(sort, setting):
    data = make_blobs(2000, 2, centers=30, center_box=(-50, 50), random_state=1)[0]
    plain = KMEANS | {"cluster.k": 30, "cluster.restarts": 1, "cluster.local_trials": 1}

    def mean_inertia(effort):
        runs = [sort(data, plain | {setting: effort, "seed": seed}) for seed in range(5)]
        return np.mean([inertia(data, run) for run in runs])

    assert mean_inertia(10) < 0.9 * mean_inertia(1)


@pytest.mark.parametrize("init", ["random", "kmeans++"])
def test_k_may_reach_the_distinct_rows_but_not_pass_them(sort, init):
    data = np.repeat([[0.0, 1], [2, 3], [4, 9]], [500, 2, 1], axis=0)
    settings = KMEANS | {"cluster.init": init}
    assert sorted(np.bincount(sort(data, settings | {"cluster.k": 3}).labels)) == [0, 1, 2, 500]
    assert "only 3 distinct rows" in sort(data, settings | {"cluster.k": 4}, status=1).stderr


def test_given_centres_are_in_the_inputs_coordinates_and_keep_their_order(sort):
    data, truth, centres = make_blobs(600, 10, centers=3, random_state=2, return_centers=True)
    result = sort(data + 50, KMEANS | {"cluster.centers": centres + 50, "pca.components": 2})
    assert np.array_equal(result.labels, truth + 1)
    assert np.abs(result.templates - 50 - centres).max() < 0.5


@pytest.mark.parametrize(("columns", "k"), [(1, 9), (7, 64), (17, 65), (32, 9), (64, 9), (65, 64)])
def test_a_step_is_the_means_on_either_side_of_each_kernels_limits(sort, columns, k):
    rows = np.random.default_rng(columns).integers(-999, 999, (1100, columns)).astype(np.float32)
    start = rows[:k] + np.random.default_rng(0).uniform(size=(k, columns))
    result = sort(rows, KMEANS | {"cluster.centers": start, "cluster.max_iter": 1})
    peer = KMeans(k, init=start, n_init=1, max_iter=1).fit(rows.astype(float))
    np.testing.assert_allclose(result.templates, peer.cluster_centers_, atol=1e-2)
    assert np.array_equal(result.features, rows)


@pytest.mark.parametrize(("precision", "value"), [("single", 1e20), ("double", 1e120)])
def test_one_wild_row_is_named(sort, precision, value):
    rows = blobs(9000, 6, 5)
    rows[[4100, 8500], 3] = value
    settings = KMEANS | {"cluster.k": 2, "compute.precision": precision}
    assert "row 4100 (from 0) lies over" in sort(rows, settings, status=1).stderr
