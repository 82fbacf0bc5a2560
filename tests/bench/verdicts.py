"""How well the verdict `good` picks out the units that are truly well sorted.

The sets are those of the topic `accuracy`. Rows whose truth is 0 are background.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from accuracy import open_set, simulate_sets
from commands import spikesieve
from passes import print_table

SEEDS = (1, 2, 3)
WELL_SORTED = 0.8


def count_units(folder: Path, seed: int) -> np.ndarray:
    """The units that are called good, well sorted, both, background, and good background."""
    with tempfile.TemporaryDirectory() as scratch:
        out, settings = Path(scratch), open_set(folder).settings | {"seed": seed}
        spikesieve("sort", folder / "waveforms.npy", "-o", out, settings=settings)
        labels = np.load(out / "labels.npy")
        units = csv.DictReader((out / "units.csv").read_text().splitlines())
        good = np.array([unit["verdict"] == "good" for unit in units], bool)
    truth = np.load(folder / "truth.npy")
    hits = np.zeros((len(good) + 1, truth.max() + 1))
    np.add.at(hits, (labels, truth), 1)
    unions = hits.sum(axis=1, keepdims=True) + hits.sum(axis=0) - hits
    well = (hits / np.maximum(unions, 1))[1:, 1:].max(axis=1, initial=0) >= WELL_SORTED
    background = 2 * hits[1:, 0] > hits[1:].sum(axis=1)
    return np.array([good, well, good & well, background, good & background]).sum(axis=1)


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none"


def describe(name: str, counts: np.ndarray) -> list[str]:
    good, well, both, background, good_background = counts
    return [name, share(both, good), share(both, well), share(good_background, background)]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench verdicts", description=__doc__)
    parser.add_argument("--sets", type=Path, help="a folder of sets; simulated ones by default")
    given = parser.parse_args(arguments).sets
    with tempfile.TemporaryDirectory() as scratch:
        sets = given or simulate_sets(Path(scratch))
        folders = sorted(path.parent for path in sets.glob("*/truth.npy"))
        if not folders:
            parser.error(f"no folder in {sets} holds a truth.npy")
        counts = np.array([[count_units(folder, seed) for seed in SEEDS] for folder in folders])
    rows = [describe(f.name, own.sum(axis=0)) for f, own in zip(folders, counts, strict=True)]
    print_table(
        ["Set", "Good units well sorted", "Well sorted units good", "Background units good"],
        [*rows, describe("All", counts.sum(axis=(0, 1)))],
    )
