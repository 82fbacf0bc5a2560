"""Wide rows and many centres, against scikit-learn from the same start."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

KMEANS = {"input.kind": "features", "cluster.method": "kmeans", "cluster.tolerance": 0}


@pytest.fixture(scope="module")
def mnist(shared):
    table = np.loadtxt(shared / "data/mnist/mnist_5k.csv.gz", delimiter=",", dtype=np.uint8)
    pixels, digits = table[:, :-1], table[:, -1]
    return pixels, digits, pixels[np.unique(digits, return_index=True)[1]].astype(float)


def accuracy(labels, digits):
    """With each cluster taken for its commonest digit."""
    return sum(np.bincount(digits[labels == label]).max() for label in set(labels)) / len(digits)


def test_kmeans_on_mnist_has_scikit_learns_inertia_and_accuracy(sort, mnist):
    pixels, digits, start = mnist
    theirs = KMeans(10, init=start, n_init=1, tol=0).fit(pixels.astype(float))
    ours = sort(pixels, KMEANS | {"cluster.centers": start})
    assert ours.summary["objective"] == pytest.approx(theirs.inertia_, rel=1e-5)
    assert np.mean(ours.labels == theirs.labels_ + 1) > 0.999
    assert accuracy(ours.labels, digits) > max(accuracy(theirs.labels_, digits) - 0.002, 0.5)


@pytest.mark.parametrize(("covariance", "components"), [("diag", None), ("full", 20)])
def test_the_gmm_on_mnist_has_scikit_learns_likelihood_and_accuracy(
    sort, mnist, covariance, components
):
    pixels, digits, start = mnist
    floor, iterations = 0.1, 10
    settings = KMEANS | {"cluster.method": "gmm", "cluster.covariance": covariance}
    settings |= {"cluster.centers": start, "cluster.variance_floor": floor}
    settings |= {"pca.components": components or "auto", "cluster.max_iter": iterations}
    ours = sort(pixels, settings)

    rows = ours.features.astype(float)
    means = rows[np.unique(digits, return_index=True)[1]]
    ridge = floor * rows.var(axis=0).mean()
    nearest = KMeans(10, init=means, n_init=1, max_iter=1).fit(means).predict(rows)
    parts = [rows[nearest == label] for label in range(10)]
    if covariance == "full":
        scatters = [np.cov(part.T, bias=True) + ridge * np.eye(components) for part in parts]
        precisions = np.linalg.inv(scatters)
    else:
        precisions = 1 / (np.array([part.var(axis=0) for part in parts]) + ridge)
    theirs = GaussianMixture(
        10,
        covariance_type=covariance,
        tol=0,
        reg_covar=ridge,
        max_iter=iterations,
        init_params="random_from_data",
        weights_init=np.bincount(nearest) / len(rows),
        means_init=[part.mean(axis=0) for part in parts],
        precisions_init=precisions,
    )
    with pytest.warns(match="did not converge"):
        labels = theirs.fit_predict(rows)
    assert ours.summary["objective"] == pytest.approx(theirs.lower_bound_, rel=1e-5)
    assert np.mean(ours.labels == labels + 1) > 0.995
    assert accuracy(ours.labels, digits) > max(accuracy(labels, digits) - 0.005, 0.4)


@pytest.mark.parametrize(("rows", "columns", "k"), [(300, 4096, 70), (6000, 16, 4096)])
def test_the_widest_and_the_most_equal_scikit_learn(sort, fresh_path, rows, columns, k):
    data = np.random.default_rng(0).normal(1000, 1, (rows, columns))
    np.save(start := fresh_path(".npy"), data[:k])
    settings = {"cluster.centers": start, "cluster.max_iter": 3, "compute.precision": "double"}
    ours = sort(data, KMEANS | settings)
    theirs = KMeans(k, init=data[:k], n_init=1, max_iter=3, tol=0).fit(data)
    assert np.array_equal(ours.labels, theirs.labels_ + 1)
    assert np.abs(ours.templates - theirs.cluster_centers_).max() < 1e-9
