"""The CPU's passes beside scikit-learn, on the same rows and with the same number of threads."""

import json
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import sklearn
from commands import spikesieve
from passes import Blobs, Shape, figure, print_table, time_pass, time_pass_and_keep_data
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_info, threadpool_limits

REPEATS = 3
FIT_ITERATIONS = 50


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def per_iteration(fit: KMeans | GaussianMixture, rows: np.ndarray, iterations: int) -> float:
    """A long fit less one of a single iteration, so that the peer's set-up is not counted."""
    short = milliseconds(lambda: fit.set_params(max_iter=1).fit(rows))
    long = milliseconds(lambda: fit.set_params(max_iter=1 + iterations).fit(rows))
    return (long - short) / (fit.n_iter_ - 1)


def peer_lloyd(blobs: Blobs) -> float:
    # From the true centres it would stop too soon to be timed.
    k = len(blobs.centres)
    return per_iteration(KMeans(k, init=blobs.rows[:k], n_init=1, tol=0), blobs.rows, 15)


def peer_seed(blobs: Blobs) -> float:
    return milliseconds(lambda: kmeans_plusplus(blobs.rows, len(blobs.centres), random_state=1))


def peer_em(blobs: Blobs) -> float:
    k, d = blobs.centres.shape
    mixture = GaussianMixture(
        k,
        tol=0,
        init_params="random_from_data",
        weights_init=np.full(k, 1 / k, blobs.rows.dtype),
        means_init=blobs.centres,
        precisions_init=np.tile(np.eye(d, dtype=blobs.rows.dtype), (k, 1, 1)),
    )
    return per_iteration(mixture, blobs.rows, 2)


COMPARISONS = [
    ("k-means iteration", "lloyd", Shape(2_000_000, 16, 32), peer_lloyd),
    ("k-means iteration", "lloyd", Shape(1_000_000, 50, 100, "double"), peer_lloyd),
    ("k-means iteration", "lloyd", Shape(60_000, 784, 10), peer_lloyd),
    ("Greedy k-means++", "seed", Shape(500_000, 16, 32), peer_seed),
    ("Full GMM iteration", "em", Shape(1_000_000, 12, 16), peer_em),
]

# Calls as a sort makes them, to t-mixtures with 5 degrees of freedom.
SMALL_CALLS = [
    ("EM pass", "em", Shape(100, 8, 2)),
    ("EM pass", "em", Shape(10_000, 20, 60)),
    ("Projection", "projector", Shape(1, 128, 17)),
    ("Projection", "projector", Shape(256, 128, 17)),
    ("Scoring", "classifier", Shape(1, 17, 25)),
    ("Scoring", "classifier", Shape(256, 17, 25)),
]


FITS = [Shape(2_000_000, 16, 32), Shape(1_000_000, 50, 100, "double")]
REDUCTION = Shape(1_000_000, 128, 12)

# References, columns and neighbours, then queries.
SEARCHES = [
    (Shape(4096, 64, 16), 1024),
    (Shape(16_384, 128, 100), 4096),
    (Shape(163_840, 128, 16), 40_960),
    (Shape(16_384, 1280, 16), 4096),
]


def table_row(name: str, shape: object, ours: float, theirs: float) -> list[str]:
    return [name, str(shape), figure(ours), figure(theirs), f"{theirs / ours:.1f}x"]


def time_peer(work: Callable[[], object], threads: int) -> float:
    with threadpool_limits(threads):
        return statistics.median(milliseconds(work) for _ in range(REPEATS))


def time_stages(
    rows: np.ndarray, settings: Mapping[str, object], stages: list[str]
) -> tuple[float, int]:
    """The milliseconds that `sort` spends in these stages, and its iterations."""
    with tempfile.TemporaryDirectory() as name:
        path, out = Path(name) / "rows.npy", Path(name) / "out"
        np.save(path, rows)
        fixed = {"input.kind": "features", "cluster.method": "kmeans", "compute.device": "cpu"}
        samples = []
        for _ in range(REPEATS):
            spikesieve("sort", path, "-o", out, "--force", settings={**fixed, **settings})
            summary = json.loads((out / "summary.json").read_text())
            samples.append(1e3 * sum(summary["seconds"][stage] for stage in stages))
    return statistics.median(samples), summary["iterations"]


def compare_fit(shape: Shape) -> list[str]:
    """From the same centres to every row's label. Centring the rows counts on both sides."""
    timing, blobs = time_pass_and_keep_data("lloyd", shape, device="cpu", seconds=0)
    start = blobs.rows[: shape.k]
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, start)
        settings = {
            "cluster.centers": file.name,
            "cluster.max_iter": FIT_ITERATIONS,
            "cluster.tolerance": 0,
            "compute.precision": shape.precision,
        }
        ours, iterations = time_stages(blobs.rows, settings, ["pca", "init", "cluster", "apply"])
    peer = KMeans(shape.k, init=start, n_init=1, max_iter=FIT_ITERATIONS, tol=0)
    theirs = time_peer(lambda: peer.fit(blobs.rows), timing.threads)
    name = f"k-means fit, {iterations} and {peer.n_iter_} iterations"
    return table_row(name, shape, ours, theirs)


def compare_pca(shape: Shape) -> list[str]:
    """The components and every row's scores. Our sums are double, and the peer's single."""
    timing, blobs = time_pass_and_keep_data("lloyd", shape, device="cpu", seconds=0)
    settings = {"pca.components": shape.k, "cluster.k": 1}
    ours, _ = time_stages(blobs.rows, settings, ["pca"])
    theirs = time_peer(lambda: PCA(shape.k).fit_transform(blobs.rows), timing.threads)
    return table_row("PCA with scores", shape, ours, theirs)


def compare_search(shape: Shape, queries: int) -> list[str]:
    ours, blobs = time_pass_and_keep_data("neighbours", shape, device="cpu", queries=queries)
    peer = NearestNeighbors(n_neighbors=shape.k, algorithm="brute").fit(blobs.rows[: shape.n])
    theirs = time_peer(lambda: peer.kneighbors(blobs.rows[shape.n :]), ours.threads)
    return table_row(f"Neighbours of {queries:,} queries", shape, ours.milliseconds, theirs)


def compare(name: str, operation: str, shape: Shape, peer: Callable[[Blobs], float]) -> list[str]:
    ours, blobs = time_pass_and_keep_data(operation, shape, device="cpu")
    with threadpool_limits(ours.threads), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        theirs = statistics.median(peer(blobs) for _ in range(REPEATS))
    return table_row(name, shape, ours.milliseconds, theirs)


def compare_all() -> Iterator[list[str]]:
    yield from (compare(*comparison) for comparison in COMPARISONS)
    yield from (compare_fit(shape) for shape in FITS)
    yield compare_pca(REDUCTION)
    yield from (compare_search(*search) for search in SEARCHES)


def time_small_call(name: str, operation: str, shape: Shape) -> list[str]:
    timing = time_pass(operation, shape, device="cpu", threads=1, freedom=5)
    return [name, str(shape), figure(1e3 * timing.milliseconds)]


def run() -> None:
    ours = time_pass("lloyd", Shape(1, 1, 1), device="cpu", seconds=0)
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(
        f"\nCPU: {ours.device}, {ours.threads} threads. "
        f"scikit-learn {sklearn.__version__} with BLAS kernels for {', '.join(sorted(kernels))}."
    )
    print_table(
        ["Work", "Shape", "spikesieve, ms", "scikit-learn, ms", "Ratio"],
        compare_all(),
    )
    print_table(
        ["Call on one thread", "Shape", "Microseconds"],
        (time_small_call(*call) for call in SMALL_CALLS),
    )
