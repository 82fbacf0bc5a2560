"""Mixtures of a given size through the command, against scikit-learn."""

import numpy as np
import pytest
from scipy.stats import multivariate_t
from sklearn.mixture import GaussianMixture

GMM = {"input.kind": "features", "cluster.method": "gmm"}
COVARIANCES = ["full", "diag", "tied", "spherical"]


def ellipsoids(rows=600, columns=5, k=4, seed=0):
    rng = np.random.default_rng(seed)
    shapes = rng.normal(size=(k, columns, columns))
    return np.concatenate(
        [rng.normal(size=(rows, columns)) @ shape + rng.normal(0, 3, columns) for shape in shapes]
    )


def reference_from(data, centres, covariance, iterations):
    """scikit-learn, started as we start: from the rows nearest to each centre."""
    floor = 1e-6 * data.var(axis=0).mean()
    nearest = np.linalg.norm(data[:, None] - centres, axis=2).argmin(axis=1)
    groups = [data[nearest == component] for component in range(len(centres))]
    weights = np.array([len(group) for group in groups]) / len(data)
    full = np.array([np.cov(group.T, bias=True) for group in groups]) + floor * np.eye(5)
    variances = np.diagonal(full, axis1=1, axis2=2)
    precisions = {
        "full": np.linalg.inv(full),
        "tied": np.linalg.inv(np.tensordot(weights, full, 1)),
        "diag": 1 / variances,
        "spherical": 1 / variances.mean(axis=1),
    }
    return GaussianMixture(
        len(centres),
        covariance_type=covariance,
        weights_init=weights,
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=precisions[covariance],
        reg_covar=floor,
        max_iter=iterations,
        tol=0,
    ).fit(data)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("precision", "error"), [("single", 1e-3), ("double", 1e-8)])
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_agrees_with_scikit_learn_from_the_same_start(sort, covariance, precision, error):
    data = ellipsoids()
    theirs = reference_from(data, data[::600], covariance, 12)
    ours = sort(
        data,
        GMM
        | {"cluster.centers": data[::600], "cluster.covariance": covariance}
        | {"cluster.max_iter": 12, "cluster.tolerance": 0, "compute.precision": precision},
    )
    assert np.abs(ours.templates - theirs.means_).max() < error
    assert abs(ours.summary["objective"] - theirs.lower_bound_) < error
    assert np.mean(ours.labels == theirs.predict(data) + 1) > 0.999
    probabilities = np.genfromtxt(ours.path / "spikes.csv", delimiter=",", names=True)
    assert (
        np.abs(probabilities["probability"] - theirs.predict_proba(data).max(axis=1)).max() < 2e-3
    )


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_volts_and_counts_give_the_same_labels(sort, covariance):
    data = np.c_[ellipsoids(), np.zeros(2400)]
    settings = GMM | {"cluster.k": 4, "cluster.covariance": covariance}
    assert np.array_equal(sort(data, settings).labels, sort(data * 1e-7, settings).labels)


@pytest.mark.parametrize("factor", [1e-25, 1e25])
def test_a_scale_beyond_single_precision_is_refused_and_double_takes_it(sort, factor):
    data, settings = ellipsoids(), GMM | {"cluster.k": 4}
    assert "compute.precision" in sort(data * factor, settings, status=1).stderr
    settings["compute.precision"] = "double"
    assert np.array_equal(sort(data * factor, settings).labels, sort(data, settings).labels)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_components_may_be_single_points(sort, covariance):
    data = np.repeat(np.eye(3) * [1, 2, 3], [1, 40, 2], axis=0)
    labels = sort(data, GMM | {"cluster.k": 3, "cluster.covariance": covariance}).labels
    assert labels.tolist() == [3] + [2] * 40 + [1] * 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_t_mixture_agrees_with_a_plain_em(sort):
    """Shoham, Fellows and Normann's steps, with SciPy's densities."""
    data, freedom = ellipsoids(), 4
    start = reference_from(data, data[::600], "full", 1)
    weights, means = start.weights_init, np.array(start.means_init)
    scales = np.linalg.inv(start.precisions_init)
    for _ in range(8):
        parts = zip(weights, means, scales, strict=True)
        r = np.array([w * multivariate_t(m, s, df=freedom).pdf(data) for w, m, s in parts])
        r /= r.sum(axis=0)
        offsets = data - means[:, None]
        distances = np.einsum("kni,kij,knj->kn", offsets, np.linalg.inv(scales), offsets)
        ru = r * (freedom + 5) / (freedom + distances)
        weights, means = r.mean(axis=1), ru @ data / ru.sum(axis=1, keepdims=True)
        offsets = data - means[:, None]
        scales = np.einsum("kn,kni,knj->kij", ru / r.sum(axis=1, keepdims=True), offsets, offsets)
        scales += start.reg_covar * np.eye(5)
    settings = {"cluster.centers": data[::600], "cluster.freedom": freedom, "cluster.max_iter": 8}
    ours = sort(data, settings | {"cluster.tolerance": 0, "compute.precision": "double"})
    assert np.abs(ours.templates - means).max() < 1e-8


@pytest.mark.parametrize("method", ["gmm", "tmix"])
def test_one_wild_row_does_not_set_the_floor_of_the_variances(sort, method):
    data = np.random.default_rng(0).normal(size=(6000, 2)) + 10 * (np.arange(6000) % 3)[:, None]
    data[1001] = 1e6
    labels = sort(data, {"cluster.method": method, "cluster.k": 4}).labels
    assert sorted(np.bincount(labels)) == [0, 1, 1999, 2000, 2000]
    data[1001] = 1e20
    assert "row 1001" in sort(data, {"cluster.method": method, "cluster.k": 4}, status=1).stderr


def test_no_rows_cannot_make_k_units(sort):
    assert "no rows" in sort(np.zeros((0, 4, 32), np.int16), {"cluster.k": 3}, status=1).stderr
