"""The GPU's passes beside flash-kmeans and PyTorch, on the same rows and the same card."""

import importlib.metadata
import importlib.util
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

from passes import PROGRAM, Blobs, Shape, figure, print_table, time_pass, time_pass_and_keep_data

REPEATS = 7
PEERS = ["torch", "flash_kmeans"]  # imported late, as most machines have no use for them

# Takes the rows and the centres as tensors on the card, and returns one iteration.
Peer = Callable[[Any, Any], Callable[[], object]]


def flash_lloyd(rows: Any, centres: Any) -> Callable[[], object]:
    """The body of its loop, from the Triton module so that it cannot fall back to PyTorch."""
    from flash_kmeans.kmeans_triton_impl import _euclid_iter

    squares = rows.square().sum(1)
    return lambda: _euclid_iter(rows[None], squares[None], centres[None])


def torch_lloyd(rows: Any, centres: Any) -> Callable[[], object]:
    def iteration() -> object:
        labels = centres.square().sum(1).addmm(rows, centres.T, alpha=-2).argmin(1)
        sums = centres.new_zeros(centres.shape).index_add_(0, labels, rows)
        return sums / labels.bincount(minlength=len(centres))[:, None]

    return iteration


def torch_em(rows: Any, centres: Any) -> Callable[[], object]:
    """scikit-learn's formulation: one matrix product for each component in each step."""
    import torch

    factor = torch.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)

    def iteration() -> object:
        distances = torch.stack([((rows - mean) @ factor).square().sum(1) for mean in centres])
        moments = []
        for mean, r in zip(centres, (-0.5 * distances).softmax(0), strict=True):
            deviations = rows - mean
            moments.append((r.sum(), r @ deviations, (deviations.T * r) @ deviations))
        return moments

    return iteration


def time_peer(peer: Peer, blobs: Blobs) -> float:
    import torch

    iteration = peer(torch.from_numpy(blobs.rows).cuda(), torch.from_numpy(blobs.centres).cuda())
    samples = []
    for _ in range(2 + REPEATS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        iteration()
        torch.cuda.synchronize()
        samples.append(1e3 * (time.perf_counter() - start))
    return statistics.median(samples[2:])


COMPARISONS: list[tuple[str, str, Shape, Peer | None, Peer]] = [
    ("k-means iteration", "lloyd", Shape(10_000_000, 16, 32), flash_lloyd, torch_lloyd),
    ("k-means iteration", "lloyd", Shape(1_000_000, 50, 100, "double"), None, torch_lloyd),
    ("k-means iteration", "lloyd", Shape(60_000, 784, 10), flash_lloyd, torch_lloyd),
    ("Full GMM iteration", "em", Shape(10_000_000, 12, 16), None, torch_em),
    ("Full GMM iteration", "em", Shape(1_000_000, 32, 64), None, torch_em),
]

WITHOUT_PEER: list[tuple[str, str, Shape, dict[str, object]]] = [
    ("t-mixture iteration", "em", Shape(10_000_000, 12, 16), {"freedom": 5}),
    ("t-mixture iteration, spread 2", "em", Shape(2_000_000, 20, 60), {"freedom": 5, "spread": 2}),
    ("t-mixture iteration, spread 2", "em", Shape(10_000, 20, 60), {"freedom": 5, "spread": 2}),
    ("Full GMM iteration, M-step on the CPU", "em", Shape(10_000_000, 12, 16), {"m_step": "cpu"}),
    ("Greedy k-means++", "seed", Shape(10_000_000, 16, 32), {}),
    ("Gram matrix, with upload", "gram", Shape(1_000_000, 128, 12), {}),
    ("Householder R, with upload", "householder", Shape(1_000_000, 128, 12), {}),
    ("Projection, with both transfers", "project", Shape(1_000_000, 128, 12), {}),
]


def compare(name: str, operation: str, shape: Shape, *peers: Peer | None) -> list[str]:
    ours, blobs = time_pass_and_keep_data(operation, shape, device="gpu", seconds=0.2)
    theirs = [figure(time_peer(peer, blobs)) if peer else "" for peer in peers]
    return [name, str(shape), figure(ours.milliseconds), *theirs]


def time_alone(name: str, operation: str, shape: Shape, options: dict[str, object]) -> list[str]:
    timing = time_pass(operation, shape, device="gpu", seconds=0.2, **options)
    return [name, str(shape), figure(timing.milliseconds)]


def find_obstacle() -> str:
    """Why the comparison cannot run here, or nothing."""
    probe = [str(PROGRAM), "lloyd", "1", "1", "1", "device=gpu", "seconds=0"]
    process = subprocess.run(probe, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        return process.stderr.strip()
    if not all(importlib.util.find_spec(peer) for peer in PEERS):
        return "the peers are missing; pip install torch flash-kmeans"
    return ""


def run() -> None:
    if obstacle := find_obstacle():
        print(f"\nGPU: skipped, as {obstacle}.")
        return
    ours = time_pass("lloyd", Shape(1, 1, 1), device="gpu", seconds=0)
    versions = ", ".join(f"{peer} {importlib.metadata.version(peer)}" for peer in PEERS)
    print(f"\nGPU: {ours.device}, {ours.threads} host threads. Peers: {versions}.")
    print_table(
        ["Work", "Shape", "spikesieve, ms", "flash-kmeans, ms", "PyTorch, ms"],
        (compare(*comparison) for comparison in COMPARISONS),
    )
    print_table(["Work", "Shape", "spikesieve, ms"], (time_alone(*row) for row in WITHOUT_PEER))
