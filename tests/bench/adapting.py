"""A stream that learns from the first fifth of a set, beside the offline sort of all of it.

A set is a folder with waveforms.npy (spikes, channels, samples) and truth.npy. By default they are
simulated, with drift. Every score is of the last four fifths.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from commands import mean_accuracy, spikesieve
from passes import print_table


def sort_live(waveforms: np.ndarray, scratch: Path, adapt: bool) -> np.ndarray:
    waveforms.astype("<f4").tofile(scratch / "records")
    settings = {
        "input.dtype": "float32",
        "input.channels": waveforms.shape[1],
        "input.samples": waveforms.shape[2],
        "stream.learn_spikes": len(waveforms) // 5,
        "stream.adapt": int(adapt),
    }
    with (scratch / "records").open("rb") as records:
        lines = spikesieve("stream", settings=settings, stdin=records).splitlines()
    return np.loadtxt(lines, delimiter=",", usecols=3, dtype=np.int32)


def measure(folder: Path) -> list[str]:
    waveforms, truth = np.load(folder / "waveforms.npy"), np.load(folder / "truth.npy")
    with tempfile.TemporaryDirectory() as name:
        scratch, rest = Path(name), slice(len(truth) // 5, None)
        spikesieve("sort", folder / "waveforms.npy", "-o", scratch / "offline", settings={})
        sortings = [np.load(scratch / "offline/labels.npy")]
        sortings += [sort_live(waveforms, scratch, adapt) for adapt in (False, True)]
        np.save(scratch / "truth.npy", truth[rest])
        row = [folder.name]
        for labels in sortings:
            np.save(scratch / "labels.npy", labels[rest])
            row.append(f"{mean_accuracy(scratch / 'labels.npy', scratch / 'truth.npy'):.3f}")
        return row


def simulate(scratch: Path, drift: float) -> Path:
    folder = scratch / f"simulated-{drift}"
    settings = {"simulate.spikes": 40_000, "simulate.units": 8, "simulate.drift": drift}
    spikesieve("simulate", "-o", folder, settings=settings)
    return folder


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench adapting", description=__doc__)
    parser.add_argument("--sets", nargs="+", type=Path)
    sets = parser.parse_args(arguments).sets
    with tempfile.TemporaryDirectory() as scratch:
        sets = sets or [simulate(Path(scratch), drift) for drift in (0.4, 0.8)]
        print_table(["Set", "Offline", "Frozen", "Adapting"], map(measure, sets))
