"""How well the verdict `good` picks out the units that are truly well sorted.

SPIKESIEVE_SETS names a folder of labelled sets. Each is a folder with waveforms.npy, truth.npy (a
unit from 1 for each row, or 0 for background) and, where known, times.npy.
"""

import csv
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from passes import print_table

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "spikesieve"
SEEDS = (1, 2, 3)
WELL_SORTED = 0.8


def count_units(folder: Path, seed: int) -> np.ndarray:
    """The units that are called good, well sorted, both, background, and good background."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        command = [PROGRAM, "sort", folder / "waveforms.npy", "-o", out, "-s", f"seed={seed}"]
        if (folder / "times.npy").exists():
            command += ["-s", f"input.times={folder / 'times.npy'}"]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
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


def run() -> None:
    sets = os.environ.get("SPIKESIEVE_SETS")
    folders = sorted(path.parent for path in Path(sets).glob("*/truth.npy")) if sets else []
    if not folders:
        print("verdicts: skipped. Set SPIKESIEVE_SETS to a folder of labelled sets.")
        return
    counts = np.array([[count_units(folder, seed) for seed in SEEDS] for folder in folders])
    rows = [describe(f.name, own.sum(axis=0)) for f, own in zip(folders, counts, strict=True)]
    print_table(
        ["Set", "Good units well sorted", "Well sorted units good", "Background units good"],
        [*rows, describe("All", counts.sum(axis=(0, 1)))],
    )
