"""Whole sorts on the GPU, against the same sorts on the CPU."""

import numpy as np
import pytest
from helpers import blobs, blobs_and_centres

pytestmark = pytest.mark.usefixtures("card")

PRECISIONS = ["single", "double"]
TOLERANCE = {"single": 1e-4, "double": 1e-9}
MISLABELLED = {"single": 1e-3, "double": 0}
METHODS = {
    "kmeans": {"cluster.method": "kmeans"},
    "t": {"cluster.method": "tmix"},
    **{
        covariance: {"cluster.method": "gmm", "cluster.covariance": covariance}
        for covariance in ["full", "diagonal", "tied", "spherical"]
    },
}


def fixed_work(method, k, precision):
    """No tolerance, so that rounding cannot stop one device an iteration before the other."""
    return {
        **METHODS[method],
        "input.kind": "features",
        "cluster.k": k,
        "cluster.max_iter": 8,
        "cluster.tolerance": 0,
        "cluster.restarts": 1,
        "compute.precision": precision,
    }


def on_both(sort, data, settings, m_step="gpu"):
    cpu = sort(data, {**settings, "compute.device": "cpu"})
    gpu = sort(data, {**settings, "compute.device": "gpu", "compute.m_step": m_step})
    assert (cpu.summary["device"], gpu.summary["device"]) == ("cpu", "gpu")
    return cpu, gpu


def assert_same_units(cpu, gpu, precision):
    moved = np.mean(cpu.labels != gpu.labels)
    assert moved <= MISLABELLED[precision]
    error = np.linalg.norm(gpu.templates - cpu.templates) / np.linalg.norm(cpu.templates)
    assert error <= 1e-6 + 10 * moved


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("qr", ["cholesky", "householder"])
def test_pca_agrees_with_numpy_and_the_cpu(sort, qr, precision):
    """The rows fill the pinned ring more than once, and lie far from the origin."""
    data = 1e4 + np.random.default_rng(1).normal(size=(90_001, 50)) * 0.8 ** np.arange(50)
    settings = {**fixed_work("kmeans", 1, precision), "pca.components": 6, "pca.qr": qr}
    cpu, gpu = on_both(sort, data, settings)

    u, s, _ = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)
    scores = u[:, :6] * s[:6]
    scores *= np.sign(np.sum(scores * gpu.features, axis=0))
    assert np.max(np.abs(gpu.features - scores)) < TOLERANCE[precision]
    assert np.max(np.abs(gpu.features - cpu.features)) < TOLERANCE[precision]


def test_householder_over_several_stacks_with_a_dead_column(sort):
    data = np.random.default_rng(2).standard_normal((300_000, 64), np.float32)
    data *= 0.9 ** np.arange(64)
    data[:, 3] = 7
    settings = {**fixed_work("kmeans", 1, "double"), "pca.components": 5, "pca.qr": "householder"}
    cpu, gpu = on_both(sort, data, settings)
    assert np.max(np.abs(gpu.features - cpu.features)) < TOLERANCE["double"]


@pytest.mark.parametrize("m_step", ["gpu", "cpu"])
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("method", METHODS)
def test_clustering_agrees_with_the_cpu(sort, method, precision, m_step):
    data = blobs(6001, 10, 6, spread=1.5)
    assert_same_units(*on_both(sort, data, fixed_work(method, 6, precision), m_step), precision)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("columns", [3, 8, 13, 18, 24, 27, 32, 33])
def test_each_width_that_has_kernels_of_its_own(sort, columns, precision):
    data = blobs(5003, columns, 5, spread=0.8)
    for method in ["kmeans", "t"]:
        assert_same_units(*on_both(sort, data, fixed_work(method, 5, precision)), precision)


@pytest.mark.parametrize(
    ("method", "count", "columns", "k"),
    [
        ("kmeans", 2000, 784, 10),
        ("kmeans", 20_000, 5, 1000),
        ("diagonal", 2000, 784, 10),
        ("full", 5000, 100, 3),
        ("t", 20_000, 20, 80),
    ],
)
def test_wide_rows_and_many_clusters(sort, method, count, columns, k):
    data = blobs(count, columns, k)
    assert_same_units(*on_both(sort, data, fixed_work(method, k, "double")), "double")


@pytest.mark.parametrize("method", ["kmeans", "full", "t"])
def test_close_clusters_far_from_the_origin_keep_their_accuracy(sort, method):
    data, centres = blobs_and_centres(8000, 8, 4, spread=1.5)
    sides = np.array([1000, 1000, -1000, -1000])[:, None]
    data += np.tile(sides, (2000, 1))
    settings = {
        **fixed_work(method, 4, "double"),
        "cluster.init": "given",
        "cluster.centers": centres + sides,
    }
    exact = sort(data, {**settings, "compute.device": "cpu"})
    gpu = sort(data, {**settings, "compute.device": "gpu", "compute.precision": "single"})
    assert_same_units(exact, gpu, "single")


@pytest.mark.parametrize("method", ["kmeans", "full", "t"])
def test_same_bytes_from_run_to_run(sort, method):
    """There are enough rows to give every block of a large card several tiles."""
    data = blobs(400_000, 12, 9).astype(np.float32)
    settings = {**fixed_work(method, 9, "single"), "pca.components": 8, "compute.device": "gpu"}
    first, second = (sort(data, {**settings, "compute.threads": threads}) for threads in (1, 4))
    for name in ["labels.npy", "features.npy", "templates.npy", "model.json"]:
        assert (first.path / name).read_bytes() == (second.path / name).read_bytes(), name


def test_a_hidden_card_is_a_clear_error(sort):
    settings = {"cluster.k": 2, "compute.device": "gpu"}
    result = sort(blobs(20, 2, 2), settings, status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "no usable card" in result.stderr


@pytest.mark.parametrize("method", ["tmix", "gmm", "kmeans"])
def test_the_search_for_units_agrees_with_the_cpu(sort, simulate, method):
    made = simulate({"simulate.spikes": 30_000, "simulate.drift": 0.2})
    settings = {"input.times": made.path / "times.npy", "cluster.method": method}
    cpu, gpu = on_both(sort, made.waveforms, settings)
    assert cpu.summary["units"] == gpu.summary["units"] == 5
    assert np.mean(cpu.labels == gpu.labels) > 0.999
    assert np.mean(sort(made.waveforms, settings, "-m", gpu.path).labels == gpu.labels) > 0.9999


SHARINGS = {
    "twice": {"compute.gpus": "0,0"},
    "capped": {"compute.gpu_memory": 0.008},
    "both": {"compute.gpus": "0,0", "compute.gpu_memory": 0.008, "compute.m_step": "cpu"},
}


@pytest.mark.parametrize("sharing", SHARINGS)
@pytest.mark.parametrize("method", ["kmeans", "t"])
def test_shared_and_passing_rows_agree_with_the_cpu(sort, method, sharing):
    """The features take 16 MB, twice the cap."""
    data = blobs(250_001, 10, 6, spread=1.5)
    settings = {**fixed_work(method, 6, "double"), "pca.components": 8, "pca.qr": "householder"}
    cpu = sort(data, {**settings, "compute.device": "cpu"})
    gpu = sort(data, {**settings, "compute.device": "gpu", **SHARINGS[sharing]})
    assert gpu.summary["device"] == "gpu"
    assert np.max(np.abs(gpu.features - cpu.features)) < TOLERANCE["double"]
    assert_same_units(cpu, gpu, "double")


def test_a_card_that_is_not_there_is_a_clear_error(sort):
    settings = {"cluster.k": 2, "compute.device": "gpu", "compute.gpus": "0,1023"}
    assert "no card 1023" in sort(blobs(20, 2, 2), settings, status=1).stderr


def test_groups_that_share_a_card_at_once_give_the_same_bytes(run, fresh_path):
    files = [fresh_path(".npy") for _ in range(8)]
    for index, file in enumerate(files):
        np.save(file, blobs(20_000 + index, 16, 32))
    settings = {**fixed_work("kmeans", 32, "single"), "compute.device": "gpu"}
    models = []
    for threads in (1, 8):
        out = fresh_path()
        run("sort", *files, "-o", out, settings={**settings, "compute.threads": threads})
        models.append([path.read_bytes() for path in sorted(out.glob("*/model.json"))])
    assert len(models[0]) == len(files)
    assert models[0] == models[1]


@pytest.mark.parametrize("metric", ["cosine", "manhattan", "minkowski"])
def test_kmeans_under_other_metrics_agrees_with_the_cpu(sort, metric):
    settings = {**fixed_work("kmeans", 6, "double"), "cluster.metric": metric}
    order = {"cluster.order": 3} if metric == "minkowski" else {}
    cpu, gpu = on_both(sort, blobs(5000, 40, 6), settings | order)
    assert np.array_equal(cpu.labels, gpu.labels)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_knn_agrees_with_the_cpu(run, fresh_path, metric):
    data, found = fresh_path(".npy"), []
    np.save(data, blobs(3000, 70, 4).astype(np.float32) + 50)
    for device in ("cpu", "gpu"):
        out = fresh_path()
        run("knn", data, "-o", out, settings={"cluster.metric": metric, "compute.device": device})
        found.append([np.load(out / f"{name}.npy") for name in ("indices", "distances")])
    assert np.mean(found[0][0] == found[1][0]) > 0.999
    assert np.max(np.abs(found[1][1] / found[0][1] - 1)) < 1e-3
