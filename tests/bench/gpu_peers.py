"""One iteration or call of each GPU peer. They are imported late, as most machines lack them."""

import statistics
import time
from collections.abc import Callable
from typing import Any

from passes import Blobs, Shape

REPEATS, FLASHLIB_ITERATIONS = 7, 10

# Takes the rows and the centres as tensors on the card, and returns milliseconds.
Peer = Callable[[Any, Any, Shape], float]


def milliseconds(call: Callable[[], object]) -> float:
    import torch

    samples = []
    for _ in range(2 + REPEATS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        samples.append(1e3 * (time.perf_counter() - start))
    return statistics.median(samples[2:])


def time_peer(peer: Peer, blobs: Blobs, shape: Shape) -> float:
    import torch

    return peer(torch.from_numpy(blobs.rows).cuda(), torch.from_numpy(blobs.centres).cuda(), shape)


def flash_kmeans_lloyd(rows: Any, centres: Any, _: Shape) -> float:
    """The body of its loop, from the Triton module so that it cannot fall back to PyTorch."""
    from flash_kmeans.kmeans_triton_impl import _euclid_iter

    squares = rows.square().sum(1)
    return milliseconds(lambda: _euclid_iter(rows[None], squares[None], centres[None]))


def flashlib_lloyd(rows: Any, centres: Any, shape: Shape) -> float:
    """A long fit less one of a single iteration. A negative tolerance never stops it."""
    from flashlib import flash_kmeans

    def fit(iterations: int) -> float:
        options = {"max_iters": iterations, "tol": -1.0, "backend": "triton"}
        return milliseconds(
            lambda: flash_kmeans(rows, shape.k, init_centroids=centres.clone(), **options)
        )

    return (fit(1 + FLASHLIB_ITERATIONS) - fit(1)) / FLASHLIB_ITERATIONS


def torch_lloyd(rows: Any, centres: Any, shape: Shape) -> float:
    def iteration() -> object:
        labels = centres.square().sum(1).addmm(rows, centres.T, alpha=-2).argmin(1)
        sums = centres.new_zeros(centres.shape).index_add_(0, labels, rows)
        return sums / labels.bincount(minlength=shape.k)[:, None]

    return milliseconds(iteration)


def torch_em(rows: Any, centres: Any, shape: Shape) -> float:
    """scikit-learn's formulation: one matrix product for each component in each step."""
    import torch

    factor = torch.eye(shape.d, dtype=rows.dtype, device=rows.device)

    def iteration() -> object:
        distances = torch.stack([((rows - mean) @ factor).square().sum(1) for mean in centres])
        moments = []
        for mean, r in zip(centres, (-0.5 * distances).softmax(0), strict=True):
            deviations = rows - mean
            moments.append((r.sum(), r @ deviations, (deviations.T * r) @ deviations))
        return moments

    return milliseconds(iteration)


def cusolver_geqrf(rows: Any, _centres: Any, _shape: Shape) -> float:
    """Through PyTorch, from columns that are already contiguous."""
    import torch

    torch.backends.cuda.preferred_linalg_library("cusolver")
    columns = rows.T.contiguous().T
    return milliseconds(lambda: torch.geqrf(columns))


def torch_neighbours(rows: Any, _centres: Any, shape: Shape) -> float:
    """As for cosine, whose rows have unit length: a product, then the top k."""
    references, queries = rows[: shape.n], rows[shape.n :]
    return milliseconds(
        lambda: [(part @ references.T).topk(shape.k) for part in queries.split(8192)]
    )
