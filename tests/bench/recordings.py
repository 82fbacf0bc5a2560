"""Accuracy and time on continuous recordings, offline and live, beside MountainSort5.

A set is a folder with recording.bin (int16 frames), true_samples.npy, true_units.npy, and an
about.json with its "sample_rate" and "channels". Without "channels", a waveforms.npy tells. By
default the sets are tetrodes from SpikeInterface's generate_ground_truth_recording.

Both sorters' times run from the file to the spikes. MountainSort5 runs scheme 2 on a copy in
memory, band-passed and whitened as its README shows. The live run is `stream -m`, with the offline
model.
"""

import argparse
import contextlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import mountainsort5
import numpy as np
import spikeinterface.core as si
from commands import mean_accuracy, spikesieve
from passes import figure, print_table
from recording_sets import Recording, open_set, save_spikes
from spikeinterface.preprocessing import bandpass_filter, whiten
from threadpoolctl import threadpool_limits

MICROVOLTS_A_COUNT = 0.195


def generate_set(folder: Path, seed: int) -> None:
    recording, truth = si.generate_ground_truth_recording(
        durations=[120.0], sampling_frequency=25000.0, num_channels=4, num_units=10, seed=seed
    )
    folder.mkdir()
    counts = np.rint(recording.get_traces() / MICROVOLTS_A_COUNT)
    counts.astype("<i2").tofile(folder / "recording.bin")
    spikes = truth.to_spike_vector()
    np.save(folder / "true_samples.npy", spikes["sample_index"])
    np.save(folder / "true_units.npy", spikes["unit_index"] + 1)
    (folder / "about.json").write_text(json.dumps({"sample_rate": 25000, "channels": 4}))


def sort_offline(recording: Recording, out: Path, threads: int) -> None:
    spikesieve("sort", recording.path, "-o", out, settings=recording.settings(threads))


def sort_live(recording: Recording, out: Path, threads: int) -> None:
    model = out.with_name(sort_offline.__name__)
    with recording.path.open("rb") as frames:
        lines = spikesieve(
            "stream", "-m", model, settings=recording.settings(threads), stdin=frames
        )
    answers = np.loadtxt(lines.splitlines(), delimiter=",", ndmin=2)
    save_spikes(out, answers[:, 1] / recording.rate, answers[:, 3].astype(np.int32))


def preprocess(recording: Recording) -> si.BaseRecording:
    """In one piece: in chunks, SpikeInterface's overhead would be most of the peer's time."""
    raw = si.read_binary(recording.path, recording.rate, "int16", recording.channels)
    filtered = bandpass_filter(raw, freq_min=300, freq_max=6000, dtype="float32")
    whitened = whiten(si.NumpyRecording(filtered.get_traces(), recording.rate), seed=1)
    loaded = si.NumpyRecording(whitened.get_traces(), recording.rate)
    loaded.set_dummy_probe_from_locations(
        np.c_[np.zeros(recording.channels), range(recording.channels)]
    )
    return loaded


def mountainsort(recording: Recording, out: Path, threads: int) -> None:
    """With no radius, all the channels are one neighbourhood, wherever they lie."""
    parameters = mountainsort5.Scheme2SortingParameters(
        phase1_detect_channel_radius=None, detect_channel_radius=None
    )
    with threadpool_limits(threads), contextlib.redirect_stdout(None):
        sorting = mountainsort5.sorting_scheme2(
            preprocess(recording), sorting_parameters=parameters
        )
    spikes = sorting.to_spike_vector()
    save_spikes(out, spikes["sample_index"] / recording.rate, spikes["unit_index"] + 1)


SORTERS: dict[str, Callable[[Recording, Path, int], None]] = {
    "spikesieve": sort_offline,
    "live": sort_live,
    "MountainSort5": mountainsort,
}


def measure(recording: Recording, sorters: list[str], threads: int) -> np.ndarray:
    """Each sorter's accuracy, and each one's seconds."""
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        truth = Path(scratch) / "truth"
        recording.save_truth(truth)
        for sorter in map(SORTERS.__getitem__, sorters):
            out, start = Path(scratch) / sorter.__name__, time.perf_counter()
            sorter(recording, out, threads)
            seconds = time.perf_counter() - start
            results.append((mean_accuracy(out, truth), seconds))
    return np.transpose(results)


def rows(sets: list[Recording], sorters: list[str], threads: int) -> Iterator[list[str]]:
    def describe(name: str, result: np.ndarray) -> list[str]:
        return [name, *(f"{accuracy:.3f}" for accuracy in result[0]), *map(figure, result[1])]

    results = []
    for recording in sets:
        results.append(measure(recording, sorters, threads))
        yield describe(recording.folder.name, results[-1])
    yield describe("Mean", np.mean(results, axis=0))


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench recordings", description=__doc__)
    parser.add_argument("--sets", type=Path, help="a folder of sets; generated ones by default")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="of generated sets")
    parser.add_argument("--peers", nargs="*", choices=["MountainSort5"], default=["MountainSort5"])
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.sets or Path(scratch)
        for seed in [] if options.sets else options.seeds:
            generate_set(folder / f"generated-{seed}", seed)
        sets = [open_set(path.parent) for path in sorted(folder.glob("*/true_samples.npy"))]
        if not sets:
            parser.error(f"no folder in {folder} holds a true_samples.npy")
        sorters = ["spikesieve", "live", *options.peers]
        print(f"\nMean accuracy per true unit, within 0.4 ms; threads: {options.threads}.")
        header = ["Set", *sorters, *(f"{sorter}, s" for sorter in sorters)]
        print_table(header, rows(sets, sorters, options.threads))
