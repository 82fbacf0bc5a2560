"""k-means under each cluster.metric, against plain NumPy and SciPy."""

import json

import numpy as np
import pytest
from helpers import blobs
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

KMEANS = {"input.kind": "features", "cluster.method": "kmeans", "cluster.tolerance": 0}
METRICS = [1, 1.05, 1.5, 3, 50, "cosine"]
ROWS = blobs(400, 11, 4, spread=0.7)


def settings_of(metric):
    if metric in ("cosine", 1):
        return KMEANS | {"cluster.metric": {1: "manhattan"}.get(metric, metric)}
    return KMEANS | {"cluster.metric": "minkowski", "cluster.order": metric}


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def distances(rows, centres, metric):
    if metric == "cosine":
        return cdist(rows, centres, "cosine")
    return cdist(rows, centres, "minkowski", p=metric)


def best_centre(rows, metric):
    if metric == "cosine":
        return unit(unit(rows).mean(axis=0))
    if metric == 1:
        return np.median(rows, axis=0)

    def slope(c, x):
        return np.sum(np.sign(c - x) * np.abs(c - x) ** (metric - 1))

    return np.array([brentq(slope, x.min(), x.max(), (x,), xtol=1e-13) for x in rows.T])


def objective(rows, centres, metric):
    nearest = distances(rows, centres, metric).min(axis=1)
    return np.linalg.norm(nearest, 1 if metric == "cosine" else metric)


@pytest.mark.parametrize(("metric", "offset"), [*((each, 0) for each in METRICS), ("cosine", 20)])
def test_each_iteration_equals_the_reference_and_lowers_the_objective(sort, metric, offset):
    rows = ROWS + offset
    centres, objectives = rows[:4], []
    settings = settings_of(metric) | {"cluster.centers": centres, "compute.precision": "double"}
    for iterations in range(1, 5):
        result = sort(rows, settings | {"cluster.max_iter": iterations})
        objectives.append(result.summary["objective"])
        assert objectives[-1] == pytest.approx(objective(rows, centres, metric), rel=1e-7)
        labels = distances(rows, centres, metric).argmin(axis=1)
        centres = np.array([best_centre(rows[labels == i], metric) for i in range(4)])
        assert np.abs(result.templates - centres).max() < 1e-7
        assert np.array_equal(result.labels - 1, distances(rows, centres, metric).argmin(axis=1))
    assert np.all(np.diff(objectives) < 0)


@pytest.mark.parametrize("metric", METRICS)
def test_converges_and_the_model_labels_by_its_metric(sort, run, metric):
    rows, others = ROWS, blobs(300, 11, 4, spread=0.7)
    settings = settings_of(metric) | {"cluster.k": 5, "cluster.restarts": 2}
    result, again = (sort(rows, settings | {"compute.threads": n}) for n in (1, 3))
    assert result.summary["converged"]
    assert result.model == again.model
    centres = [best_centre(rows[result.labels == i], metric) for i in range(1, 6)]
    assert np.abs(result.templates - centres).max() < 1e-4

    expected = distances(others, result.templates, metric).argmin(axis=1) + 1
    assert np.array_equal(sort(others, None, "-m", result.path).labels, expected)
    lines = "".join(",".join(map(str, row)) + "\n" for row in others)
    answers = run("stream", "-m", result.path, stdin=lines).stdout.splitlines()
    assert [int(line.split(",")[3]) for line in answers] == expected.tolist()
    refused = run("stream", "-m", result.path, settings={"stream.adapt": "true"}, status=2)
    assert "stream.adapt" in refused.stderr


def test_a_learning_stream_keeps_its_metric(run, fresh_path):
    rows, out = blobs(600, 11, 4, spread=0.7), fresh_path()
    lines = "".join(",".join(map(str, row)) + "\n" for row in rows)
    learning = {"cluster.k": 4, "stream.learn_spikes": 200, "stream.replay": "true"}
    answers = run("stream", "-o", out, settings=settings_of(1) | learning, stdin=lines).stdout
    model = json.loads((out / "model.json").read_text())
    nearest = distances(rows[200:] - model["centre"], model["mixture"]["means"], 1).argmin(axis=1)
    labels = [int(line.split(",")[3]) for line in answers.splitlines()[200:]]
    units = {unit["components"][0]: unit["number"] for unit in model["unit_table"]}
    assert labels == [units[component] for component in nearest]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_a_high_order_neither_overflows_nor_vanishes(sort, scale):
    rows = ROWS
    settings = settings_of(1000) | {"cluster.centers": rows[:4] * scale}
    result = sort(rows * scale, settings)
    gaps = np.abs(rows[:, None] - result.templates / scale).max(axis=2)
    assert np.all(gaps[np.arange(len(rows)), result.labels - 1] < 1.003 * gaps.min(axis=1))


@pytest.mark.parametrize("metric", [1, 3, "cosine"])
def test_equal_centres_come_apart(sort, metric):
    result = sort(ROWS, settings_of(metric) | {"cluster.centers": np.ones((5, 11))})
    assert np.bincount(result.labels, minlength=6)[1:].min() > 0


def test_cosine_ignores_lengths_and_gives_zeros_no_unit(sort):
    rows = ROWS
    settings = settings_of("cosine") | {"cluster.centers": rows[:4]}
    lengths = 10 ** np.random.default_rng(0).uniform(-3, 3, (len(rows), 1))
    result = sort(np.r_[rows * lengths, np.zeros((2, 11))], settings)
    assert result.labels.tolist() == [*sort(rows, settings).labels, 0, 0]
    assert "no direction" in result.stderr


def test_cosine_tells_nearly_equal_directions_apart(sort):
    truth = np.arange(300) % 3
    rows = 1e5 + 10 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(300, 3))
    settings = settings_of("cosine") | {"cluster.k": 3, "cluster.tolerance": 1e-4}
    assert len(set(zip(truth, sort(rows, settings).labels, strict=True))) == 3


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"cluster.metric": "minkowski"}, "set cluster.order"),
        ({"cluster.metric": "cosine", "cluster.order": 3}, "contradicts"),
        ({"cluster.order": 0.5}, "from 1"),
        ({"cluster.order": 3, "cluster.method": "gmm"}, "cluster.method = kmeans"),
        ({"cluster.metric": "manhattan", "cluster.k": "auto"}, "give cluster.k"),
        ({"cluster.metric": "cosine", "cluster.centers": np.zeros((2, 11))}, "no direction"),
    ],
)
def test_what_makes_no_sense_is_refused(sort, settings, remedy):
    assert remedy in sort(ROWS, KMEANS | {"cluster.k": 2} | settings, status=2).stderr
