"""How well the verdict `good` picks out the units that are truly well sorted, and that come back.

The sets are those of the topic `accuracy`, and their truth must be whole: 0 is background. A set
may also hold its recording, as recording.bin (int16, interleaved), with the sample and the unit of
every true spike in true_samples.npy and true_units.npy. It is then sorted both ways.

A session is such a set of real spikes, which needs no truth. It is sorted whole, and then several
times with another seed and without a tenth of its spikes.
"""

import argparse
import csv
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from commands import spikesieve
from labelled_sets import open_set, simulate_sets
from passes import print_table

WELL_SORTED, COMES_BACK = 0.8, 0.9
WINDOW = 0.0004  # seconds within which a found spike is a true one
LEFT_OUT = 0.1


@dataclass(frozen=True)
class Sorted:
    labels: np.ndarray
    times: np.ndarray | None
    good: np.ndarray
    estimates: np.ndarray
    """Of each unit's accuracy. NaN for noise."""


def sort(path: Path, settings: Mapping[str, object]) -> Sorted:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        spikesieve("sort", path, "-o", out, settings=settings)
        units = list(csv.DictReader((out / "units.csv").read_text().splitlines()))
        verdicts = np.array([unit["verdict"] for unit in units])
        estimates = np.array([float(unit["accuracy"]) for unit in units])
        return Sorted(
            np.load(out / "labels.npy"),
            np.load(out / "times.npy") if (out / "times.npy").exists() else None,
            verdicts == "good",
            np.where(verdicts == "noise", np.nan, estimates),
        )


def best_agreement(shared: np.ndarray, own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each unit's spikes in both over spikes in either. All three counts begin with label 0."""
    unions = own[:, None] + others - shared
    return (shared / np.maximum(unions, 1))[1:, 1:].max(axis=1, initial=0)


def agreement_by_rows(labels: np.ndarray, others: np.ndarray, units: int) -> np.ndarray:
    shared = np.zeros((units + 1, others.max() + 1))
    np.add.at(shared, (labels, others), 1)
    return best_agreement(shared, shared.sum(axis=1), shared.sum(axis=0))


def judge_snippets(folder: Path, seed: int) -> tuple[Sorted, np.ndarray]:
    found = sort(folder / "waveforms.npy", open_set(folder).settings | {"seed": seed})
    return found, agreement_by_rows(found.labels, np.load(folder / "truth.npy"), len(found.good))


def judge_recording(folder: Path, seed: int) -> tuple[Sorted, np.ndarray]:
    rate = float(str(open_set(folder).settings["input.sample_rate"]))
    channels = np.load(folder / "waveforms.npy", mmap_mode="r").shape[1]
    keys = {"format": "raw", "dtype": "int16", "channels": channels, "groups": channels}
    settings = {f"input.{key}": value for key, value in (keys | {"sample_rate": rate}).items()}
    found = sort(folder / "recording.bin", settings | {"seed": seed})
    assert found.times is not None
    times, truth = np.load(folder / "true_samples.npy") / rate, np.load(folder / "true_units.npy")
    labels = len(found.good) + 1
    shared = np.zeros((labels, truth.max() + 1))
    for unit in np.unique(truth):
        train = np.sort(times[truth == unit])
        first, end = (np.searchsorted(train, found.times + side * WINDOW) for side in (-1, 1))
        shared[:, unit] = np.bincount(found.labels[end > first], minlength=labels)
    sizes = np.bincount(found.labels, minlength=labels)
    return found, best_agreement(shared, sizes, np.bincount(truth))


def share(flags: np.ndarray) -> str:
    return f"{flags.sum()} of {len(flags)} ({flags.mean():.1%})" if len(flags) else "none"


def describe_accuracy(name: str, runs: list[tuple[Sorted, np.ndarray]]) -> list[str]:
    good = np.concatenate([found.good for found, _ in runs])
    estimates = np.concatenate([found.estimates for found, _ in runs])
    accuracies = np.concatenate([accuracies for _, accuracies in runs])
    well, plausible = accuracies >= WELL_SORTED, estimates >= WELL_SORTED
    error = np.quantile(abs(estimates - accuracies)[plausible], 0.9) if plausible.any() else np.nan
    return [name, share(well[good]), share(good[well]), f"{error:.3f}"]


def accuracy_rows(folders: list[Path], seeds: list[int]) -> Iterator[list[str]]:
    recorded = [folder for folder in folders if (folder / "recording.bin").exists()]
    for name, judge, own in (
        ("Cut spikes", judge_snippets, folders),
        ("Recordings", judge_recording, recorded),
    ):
        if own:
            runs = [judge(folder, seed) for folder in own for seed in seeds]
            yield describe_accuracy(f"{name} ({len(own)} sets)", runs)


def good_units_come_back(folder: Path, seeds: list[int]) -> np.ndarray:
    """Whether it does, for each good unit and each seed."""
    settings = open_set(folder).settings
    whole = sort(folder / "waveforms.npy", settings)
    back = []
    for seed in seeds:
        kept = np.random.default_rng(seed).random(len(whole.labels)) >= LEFT_OUT
        with tempfile.TemporaryDirectory() as scratch:
            part = Path(scratch)
            for file in folder / "waveforms.npy", *folder.glob("times.npy"):
                np.save(part / file.name, np.load(file)[kept])
            times = {"input.times": part / "times.npy"} if "input.times" in settings else {}
            again = sort(part / "waveforms.npy", settings | times | {"seed": 100 + seed})
        agreements = agreement_by_rows(whole.labels[kept], again.labels, len(whole.good))
        back.append(agreements[whole.good] >= COMES_BACK)
    return np.concatenate(back)


def session_rows(folders: list[Path], seeds: list[int]) -> Iterator[list[str]]:
    everything = []
    for folder in folders:
        everything.append(good_units_come_back(folder, seeds))
        yield [folder.name, share(everything[-1])]
    yield ["All", share(np.concatenate(everything))]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench verdicts", description=__doc__)
    parser.add_argument("--sets", type=Path, help="a folder of sets; simulated ones by default")
    parser.add_argument("--sessions", type=Path, help="a folder of real sessions")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args(arguments)

    def folders_with(parent: Path, name: str) -> list[Path]:
        folders = sorted(path.parent for path in parent.glob(f"*/{name}"))
        return folders or parser.error(f"no folder in {parent} holds a {name}")

    if options.sets or not options.sessions:
        with tempfile.TemporaryDirectory() as scratch:
            sets = folders_with(options.sets or simulate_sets(Path(scratch)), "truth.npy")
            headings = ["Good units well sorted", "Well sorted units good", "Error of `accuracy`"]
            print_table(["Input", *headings], accuracy_rows(sets, options.seeds))
    if options.sessions:
        sessions = folders_with(options.sessions, "waveforms.npy")
        print_table(["Session", "Good units that come back"], session_rows(sessions, options.seeds))
