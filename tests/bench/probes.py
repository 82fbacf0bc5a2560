"""Accuracy, time and memory on dense probes.

A set is a folder with recording.bin (int16 frames), probe.json, true_samples.npy, true_units.npy,
and an about.json with its "sample_rate" and "channels". By default the sets are a still and a
drifting one from SpikeInterface's generate_drifting_recording, with 64 of a Neuropixels' contacts.
"""

import argparse
import csv
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from commands import command_line, read_clocks, spikesieve
from passes import figure, print_table
from scaling import peak_bytes

RATE, CHANNELS, COUNTS_A_MICROVOLT = 30_000, 64, 2
WINDOW, WELL_FOUND = 0.0004, 0.8
LAYOUT = {
    "num_columns": 4,
    "num_contact_per_column": [CHANNELS // 4] * 4,
    "xpitch": 16,
    "ypitch": 40,
    "y_shift_per_column": [20, 0, 20, 0],
    "contact_shapes": "square",
    "contact_shape_params": {"width": 12},
}


def generate_sets(parent: Path, seed: int) -> None:
    # Given sets need neither of these.
    from probeinterface import write_probeinterface
    from spikeinterface.generation import generate_drifting_recording

    *recordings, truth = generate_drifting_recording(
        num_units=60, duration=200.0, probe_name=None, generate_probe_kwargs=LAYOUT, seed=seed
    )
    spikes = truth.to_spike_vector()
    for name, recording in zip(("still", "drifting"), recordings, strict=True):
        folder = parent / f"{name}-{seed}"
        folder.mkdir()
        with (folder / "recording.bin").open("wb") as file:
            for first in range(0, recording.get_num_samples(), RATE):
                traces = recording.get_traces(start_frame=first, end_frame=first + RATE)
                np.rint(COUNTS_A_MICROVOLT * traces).astype("<i2").tofile(file)
        probe = recording.get_probe()
        probe.set_device_channel_indices(range(CHANNELS))
        write_probeinterface(folder / "probe.json", probe)
        np.save(folder / "true_samples.npy", spikes["sample_index"])
        np.save(folder / "true_units.npy", spikes["unit_index"] + 1)
        (folder / "about.json").write_text(json.dumps({"sample_rate": RATE, "channels": CHANNELS}))


def sort_set(folder: Path, repeats: int, out: Path, threads: int) -> list[str]:
    """Sorts the recording, given so many times over. Returns its spikes, times and memory."""
    keys = json.loads((folder / "about.json").read_text())
    keys = {key: keys[key] for key in ("sample_rate", "channels")}
    keys |= {"format": "raw", "dtype": "int16", "probe": folder / "probe.json"}
    settings = {f"input.{key}": value for key, value in keys.items()} | {"compute.threads": threads}
    files = [folder / "recording.bin"] * repeats
    before = read_clocks()
    peak = peak_bytes(command_line("sort", *files, "-o", out, settings=settings))
    seconds = [figure(now - then) for now, then in zip(read_clocks(), before, strict=True)]
    return [f"{len(np.load(out / 'labels.npy')):,}", *seconds, figure(peak / 1e6)]


def share_counted_twice(out: Path, truth: Path, neurons: dict[int, int]) -> float:
    """Of the true spikes. A unit counts if most of its spikes are those of its neuron."""
    times, labels = np.load(out / "times.npy"), np.load(out / "labels.npy")
    true_times, true_labels = np.load(truth / "times.npy"), np.load(truth / "labels.npy")
    reports = np.zeros(len(true_times), int)
    for unit, neuron in neurons.items():
        found, own = times[labels == unit], np.flatnonzero(true_labels == neuron)
        first, end = np.searchsorted(found, true_times[own] + [[-WINDOW], [WINDOW]])
        if 2 * np.sum(end > first) > len(found):
            reports[own] += end > first
    return float(np.mean(reports > 1))


def score(out: Path, truth: Path) -> list[str]:
    text = spikesieve("compare", out, truth, settings={"compare.window": WINDOW})
    *_, found, totals = (
        list(csv.DictReader(table.splitlines(), delimiter=" ", skipinitialspace=True))
        for table in text.split("\n\n")
    )
    with (out / "units.csv").open() as file:
        good = {row["unit"] for row in csv.DictReader(file) if row["verdict"] == "good"}
    paired = [row for row in found if row["true_unit"].isdigit()]
    right = {row["found_unit"] for row in paired if float(row["agreement"]) >= WELL_FOUND}
    neurons = {int(row["found_unit"]): int(row["true_unit"]) for row in paired}
    return [
        f"{float(totals[0]['accuracy']):.3f}",
        f"{len(right)} of {totals[0]['true_units']}",
        totals[0]["found_units"],
        f"{len(good & right)} of {len(good)}",
        f"{share_counted_twice(out, truth, neurons):.2%}",
    ]


def rows(folders: list[Path], scratch: Path, threads: int) -> Iterator[list[str]]:
    for folder in folders:
        out, truth = scratch / f"{folder.name}-sorted", scratch / f"{folder.name}-truth"
        costs = sort_set(folder, 1, out, threads)
        rate = json.loads((folder / "about.json").read_text())["sample_rate"]
        truth.mkdir()
        np.save(truth / "times.npy", np.load(folder / "true_samples.npy") / rate)
        np.save(truth / "labels.npy", np.load(folder / "true_units.npy").astype(np.int32))
        yield [folder.name, *score(out, truth), *costs]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench probes", description=__doc__)
    parser.add_argument("--sets", type=Path, help="a folder of sets; generated ones by default")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], help="of generated sets")
    parser.add_argument("--repeats", nargs="*", type=int, default=[2, 20], help="of the first set")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args(arguments)
    costs = ["Spikes", "Seconds", "CPU seconds", "Peak MB"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for seed in [] if options.sets else options.seeds:
            generate_sets(scratch, seed)
        folders = sorted(path.parent for path in (options.sets or scratch).glob("*/probe.json"))
        if not folders:
            parser.error(f"no folder in {options.sets} holds a probe.json")
        print(f"\nMean accuracy per true unit, within 0.4 ms; threads: {options.threads}.")
        heading = ["Set", "Accuracy", "Well found", "Units", "Good and right", "Twice", *costs]
        print_table(heading, rows(folders, scratch, options.threads))
        lengths = (
            [str(count), *sort_set(folders[0], count, scratch / str(count), options.threads)]
            for count in options.repeats
        )
        print_table([f"Repeats of {folders[0].name}", *costs], lengths)
