"""The automatic sort's accuracy and time beside other sorters', as means over seeds.

A set is a folder with waveforms.npy, (spikes, channels, samples) or (spikes, samples), and
truth.npy, in which 0 is no unit. It may have times.npy in seconds, and about.json with its "kind"
and "sample_rate". In a set of the kind "curated", rows with no unit are sorted but not scored.

spikesieve's time is the whole command's, files included. A peer's is that of its features and
clustering, with the waveforms in memory.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from commands import mean_accuracy, read_clocks, spikesieve
from labelled_sets import LabelledSet, open_set, simulate_sets
from passes import figure, print_table
from sorters import PEERS
from threadpoolctl import threadpool_limits

OURS = "spikesieve"


def measure(sorter: str, labelled: LabelledSet, seed: int, threads: int) -> list[float]:
    """Gives the accuracy, the seconds on the wall and those of CPU time."""
    path = labelled.folder / "waveforms.npy"
    waveforms = np.load(path).astype(np.float32)
    waveforms = waveforms.reshape(len(waveforms), -1, waveforms.shape[-1])
    settings = {"seed": seed, "compute.threads": threads, "compute.device": "cpu"}
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(threads):
        out = Path(scratch)
        start = read_clocks()
        if sorter == OURS:
            spikesieve("sort", path, "-o", out, settings=settings | labelled.settings)
        else:
            np.save(out / "labels.npy", PEERS[sorter](waveforms, seed))
        seconds = np.subtract(read_clocks(), start)
        truth = labelled.folder / "truth.npy"
        return [mean_accuracy(out, truth, labelled.kind == "curated"), *seconds]


def print_tables(sets: Sequence[LabelledSet], options: argparse.Namespace) -> None:
    sorters = [OURS, *options.peers]
    results = np.zeros((len(sets), len(sorters), 3))

    def set_rows() -> Iterator[list[str]]:
        for labelled, row in zip(sets, results, strict=True):
            for sorter, cell in zip(sorters, row, strict=True):
                runs = [measure(sorter, labelled, seed, options.threads) for seed in options.seeds]
                cell[:] = np.mean(runs, axis=0)
            accuracies = (f"{accuracy:.3f}" for accuracy in row[:, 0])
            yield [labelled.folder.name, labelled.kind, *accuracies, *map(figure, row[:, 1])]

    print(f"\nMean accuracy per true unit, over seeds {options.seeds}; threads: {options.threads}.")
    print_table(["Set", "Kind", *sorters, *(f"{sorter}, s" for sorter in sorters)], set_rows())

    kinds = np.array([labelled.kind for labelled in sets])
    means = {
        f"{kind} ({np.sum(kinds == kind)})": results[kinds == kind, :, 0].mean(axis=0)
        for kind in np.unique(kinds)
    }
    totals = results[:, :, 1:].sum(axis=0)
    print_table(
        ["Sorter", *means, "Seconds in all", "CPU seconds"],
        (
            [sorter, *(f"{mean[i]:.3f}" for mean in means.values()), *map(figure, totals[i])]
            for i, sorter in enumerate(sorters)
        ),
    )


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench accuracy", description=__doc__)
    parser.add_argument("--sets", type=Path, help="a folder of sets; simulated ones by default")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["MountainSort5"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args(arguments)
    if "KlustaKwik" in options.peers and not shutil.which("KlustaKwik"):
        parser.error("KlustaKwik is not on the PATH; Debian's package is klustakwik")

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.sets or simulate_sets(Path(scratch))
        sets = [open_set(path.parent) for path in sorted(folder.glob("*/truth.npy"))]
        if not sets:
            parser.error(f"no folder in {folder} holds a truth.npy")
        print_tables(sets, options)
