"""The CPU's passes beside scikit-learn, on the same rows and with the same number of threads."""

import statistics
import time
import warnings
from collections.abc import Callable

import numpy as np
import sklearn
from passes import Blobs, Shape, figure, print_table, time_pass, time_pass_and_keep_data
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_info, threadpool_limits

REPEATS = 3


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
    ("Scoring", "scorer", Shape(1, 17, 25)),
    ("Scoring", "scorer", Shape(256, 17, 25)),
]


def compare(name: str, operation: str, shape: Shape, peer: Callable[[Blobs], float]) -> list[str]:
    ours, blobs = time_pass_and_keep_data(operation, shape, device="cpu")
    with threadpool_limits(ours.threads), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        theirs = statistics.median(peer(blobs) for _ in range(REPEATS))
    ratio = theirs / ours.milliseconds
    return [name, str(shape), figure(ours.milliseconds), figure(theirs), f"{ratio:.1f}x"]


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
        (compare(*comparison) for comparison in COMPARISONS),
    )
    print_table(
        ["Call on one thread", "Shape", "Microseconds"],
        (time_small_call(*call) for call in SMALL_CALLS),
    )
