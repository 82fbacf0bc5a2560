"""One machine's CPU against its GPU as the rows grow, and its CPU as the threads do."""

import argparse
import os
from pathlib import Path

from passes import Shape, figure, gpu_obstacle, print_table, time_pass

SIZES = [1_000, 10_000, 100_000, 1_000_000, 10_000_000]
PLACES = {
    "CPU": {"device": "cpu"},
    "GPU, M-step on the CPU": {"device": "gpu", "m_step": "cpu"},
    "GPU": {"device": "gpu"},
}
SCALED = {
    "k-means": ("lloyd", Shape(2_000_000, 16, 32)),
    "Full GMM": ("em", Shape(1_000_000, 12, 16)),
    "R by Cholesky QR": ("cholesky", Shape(1_000_000, 128, 1)),
}


def plot(times: dict[str, list[float]], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    page, axes = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
    for (place, own), marker in zip(times.items(), "os^", strict=True):
        axes.loglog(SIZES, own, marker=marker, label=place)
    axes.set(xlabel="Rows", ylabel="Milliseconds an iteration", title="Full GMM, 12 columns, k 16")
    axes.grid(alpha=0.3)
    axes.legend()
    page.savefig(path, metadata={"Date": None, "Creator": None})


def print_scaling() -> None:
    counts = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]

    def measure(operation: str, shape: Shape, threads: int) -> str:
        timing = time_pass(operation, shape, device="cpu", threads=threads, seconds=0.05)
        return figure(timing.milliseconds)

    print_table(
        ["Milliseconds, by threads", *map(str, counts)],
        (
            [f"{name}, {work[1]}"] + [measure(*work, threads) for threads in counts]
            for name, work in SCALED.items()
        ),
    )


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench devices", description=__doc__)
    parser.add_argument("--plot", type=Path, help="an SVG file to draw; needs Matplotlib")
    path = parser.parse_args(arguments).plot
    print_scaling()
    if obstacle := gpu_obstacle():
        print(f"\nGPU: skipped, as {obstacle}.")
        return
    times = {
        place: [time_pass("em", Shape(n, 12, 16), seconds=0.05, **keys).milliseconds for n in SIZES]
        for place, keys in PLACES.items()
    }
    print_table(
        ["Full GMM, ms, by rows", *(f"{n:,}" for n in SIZES)],
        ([place, *map(figure, own)] for place, own in times.items()),
    )
    if path:
        plot(times, path)
