"""The GPU's passes beside FlashLib, flash-kmeans, PyTorch and cuSOLVER, on the same rows and card.

The floor is the longer of reading the rows once and doing the multiply-adds without tensor cores,
at the rates that a copy and a large matrix product reach in this run.
"""

import importlib.metadata
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass, field

import gpu_peers as peers
from passes import Shape, figure, gpu_obstacle, print_table, time_pass, time_pass_and_keep_data

Rivals = dict[str, peers.Peer]

PACKAGES = ["torch", "flash_kmeans", "flashlib"]
LLOYD: Rivals = {"PyTorch": peers.torch_lloyd}
FLASH: Rivals = {"FlashLib": peers.flashlib_lloyd, "flash-kmeans": peers.flash_kmeans_lloyd}


@dataclass(frozen=True)
class Work:
    name: str
    operation: str
    shape: Shape
    rivals: Rivals = field(default_factory=dict)
    options: dict[str, float] = field(default_factory=dict)

    def multiply_adds(self) -> float:
        """Of a mixture, only the E-step's: the M-step's depend on the overlap."""
        d, k = self.shape.d, self.shape.k
        each = {"em": k * (d + 3) / 2, "cholesky": d / 2, "neighbours": self.options.get("queries")}
        return self.shape.n * d * (each.get(self.operation) or k)


def neighbours(references: int, queries: int, d: int, k: int) -> Work:
    name = f"kNN of {queries:,} queries"
    peer: Rivals = {"PyTorch": peers.torch_neighbours}
    return Work(
        name, "neighbours", Shape(references, d, k), peer, {"queries": queries, "spread": 0}
    )


COMPARED = [
    Work("k-means", "lloyd", Shape(10_000_000, 16, 32), FLASH | LLOYD),
    Work("k-means", "lloyd", Shape(1_000_000, 50, 100, "double"), LLOYD),
    Work("k-means", "lloyd", Shape(60_000, 784, 10), LLOYD),
    Work("k-means", "lloyd", Shape(50_000, 3072, 10), LLOYD),
    Work("k-means", "lloyd", Shape(200_000, 16, 4096), LLOYD),
    Work("k-means", "lloyd", Shape(100_000, 1024, 1024), LLOYD),
    Work("k-means", "lloyd", Shape(50_000, 4096, 4096), LLOYD),
    Work("Full GMM", "em", Shape(10_000_000, 12, 16), {"PyTorch": peers.torch_em}),
    Work("t-mixture", "em", Shape(10_000_000, 12, 16), options={"freedom": 5}),
    Work("Full GMM", "em", Shape(1_000_000, 32, 64), {"PyTorch": peers.torch_em}),
    Work("R by Cholesky QR", "cholesky", Shape(1_000_000, 128, 1), {"geqrf": peers.cusolver_geqrf}),
    neighbours(4096, 1024, 64, 16),
    neighbours(16384, 4096, 128, 100),
    neighbours(163840, 40960, 128, 16),
    neighbours(16384, 4096, 1280, 16),
]


class Ceilings:
    """Bytes, and multiply-adds in each precision, a millisecond."""

    def __init__(self) -> None:
        import torch

        single = torch.rand(8192, 8192, device="cuda")
        double, large = single.double(), torch.rand(1 << 29, device="cuda")
        self.bytes = 2 * large.nbytes / peers.milliseconds(large.clone)
        self.multiply_adds = {
            "single": len(single) ** 3 / peers.milliseconds(lambda: single @ single),
            "double": len(double) ** 3 / peers.milliseconds(lambda: double @ double),
        }

    def floor(self, work: Work, row_bytes: int) -> float:
        precision = "double" if work.operation == "cholesky" else work.shape.precision
        return float(
            max(row_bytes / self.bytes, work.multiply_adds() / self.multiply_adds[precision])
        )


def compare(work: Work, ceilings: Ceilings) -> Iterator[str]:
    ours, blobs = time_pass_and_keep_data(
        work.operation, work.shape, device="gpu", seconds=0.1, **work.options
    )
    theirs = {name: peers.time_peer(peer, blobs, work.shape) for name, peer in work.rivals.items()}
    yield from (work.name, str(work.shape), figure(ours.milliseconds))
    yield ", ".join(f"{name} {figure(time)}" for name, time in theirs.items())
    yield f"{min(theirs.values()) / ours.milliseconds:.1f}x" if theirs else ""
    yield f"{ceilings.floor(work, blobs.rows.nbytes) / ours.milliseconds:.0%}"


def run() -> None:
    obstacle = gpu_obstacle()
    if not obstacle and not all(map(importlib.util.find_spec, PACKAGES)):
        obstacle = "the peers are missing; pip install torch flash-kmeans flashlib"
    if obstacle:
        print(f"\nGPU: skipped, as {obstacle}.")
        return
    ours = time_pass("lloyd", Shape(1, 1, 1), device="gpu", seconds=0)
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in PACKAGES)
    print(f"\nGPU: {ours.device}, {ours.threads} host threads. Peers: {versions}.")
    ceilings = Ceilings()
    print_table(
        ["Work", "Shape", "spikesieve, ms", "Peers, ms", "Ratio", "Floor over ours"],
        (list(compare(work, ceilings)) for work in COMPARED),
    )
