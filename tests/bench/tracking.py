"""How well `track` follows neurons over simulated days, and whether its probabilities are right.

Each day is sorted by itself. From one day to the next a fifth of the neurons are replaced, and all
fire at new rates. On a tetrode each neuron's gain on each wire takes a random step. On a probe the
tissue moves by up to 60 micrometres, its top more than its tip, and each neuron a little by itself.
The waveforms are recorded ones from ../shared. A unit stands for a neuron if it has over half of
that neuron's spikes and these are over half of its own. Links with any other unit are not scored.
The peer pairs the same units one to one by the correlation of their mean waveforms, above 0.9.
"""

import argparse
import csv
import importlib
import itertools
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from commands import spikesieve
from numpy.typing import NDArray
from scipy import io, ndimage, signal
from scipy.optimize import linear_sum_assignment

SHARED = Path(__file__).resolve().parents[3] / "shared"
DAYS, REPLACED = 3, 0.2
ONE_THREAD = {"compute.threads": 1}
EDGES = (0, 0.7, 0.9, 0.99, 1.001)

Day = tuple[Path, dict[int, int]]
"""A result, and the neuron that each of its units stands for."""


@dataclass
class Tally:
    true: int = 0
    made: int = 0
    right: int = 0
    claims: list[tuple[float, bool]] = field(default_factory=list)

    def add(self, links: set[tuple[int, int]], before: dict[int, int], now: dict[int, int]) -> None:
        self.true += len(set(before.values()) & set(now.values()))
        self.made += len(links)
        self.right += sum(before[a] == now[b] for a, b in links)

    def cells(self) -> str:
        wrong = self.made - self.right
        return f"{self.right / self.true:.1%} | {wrong} ({wrong / max(self.made, 1):.1%})"


def tool(name: str) -> Any:
    sys.path.append(str(SHARED / "tools"))
    return importlib.import_module(name)


def owners(table: NDArray[Any], sizes: NDArray[Any], counts: NDArray[Any]) -> dict[int, int]:
    """`table` has the spikes that each unit, from 1, shares with each neuron."""
    found = (2 * table > sizes[:, None]) & (2 * table > counts)
    return {int(unit) + 1: int(neuron) for unit, neuron in zip(*np.nonzero(found), strict=True)}


def lineages(random: np.random.Generator, count: int) -> Iterator[list[int]]:
    """The neurons of each day."""
    present, names = list(range(count)), itertools.count(count)
    for _ in range(DAYS):
        yield present.copy()
        for place in random.choice(count, round(REPLACED * count), replace=False):
            present[place] = next(names)


def tetrode_days(seed: int, drift: float, folder: Path) -> Iterator[Day]:
    hybrid, random = tool("hybrid"), np.random.default_rng(seed)
    bank = io.loadmat(hybrid.TEMPLATES)["waves"].transpose(2, 1, 0)
    waves: dict[int, NDArray[Any]] = {}
    for day, neurons in enumerate(lineages(random, 10)):
        rows, truth = [], []
        for neuron in neurons:
            if neuron not in waves:
                wave = np.pad(hybrid.draw_template(random, bank, 4), ((0, 0), (100, 100)))
                size = np.exp(random.uniform(np.log(7), np.log(24)))
                waves[neuron] = size * signal.sosfiltfilt(hybrid.BAND, wave)[:, 124:172]
            waves[neuron] = waves[neuron] * random.lognormal(0, drift, (4, 1))
            count = int(np.exp(random.uniform(np.log(80), np.log(700))))
            shifted = np.stack([ndimage.shift(waves[neuron], (0, i / 8 - 0.5)) for i in range(9)])
            rows.append(
                shifted[random.integers(9, size=count)] * random.lognormal(0, 0.07, (count, 1, 1))
            )
            truth += [neuron] * count
        spikes, order = np.concatenate(rows), random.permutation(len(truth))
        noise = signal.sosfilt(hybrid.BAND, random.standard_normal(spikes.size))
        spikes += noise.reshape(spikes.shape) / noise.std()
        np.save(source := folder / f"{day}.npy", np.rint(50 * spikes[order]).astype(np.int16))
        spikesieve("sort", source, "-o", result := folder / str(day), settings=ONE_THREAD)
        labels = np.load(result / "labels.npy")
        table = np.zeros((labels.max() + 1, max(truth) + 1))
        np.add.at(table, (labels, np.array(truth)[order]), 1)
        yield result, owners(table[1:], table[1:].sum(1), table.sum(0))


def probe_days(seed: int, kind: str, folder: Path) -> Iterator[Day]:
    maker, random, seconds = tool("probe_hybrid"), np.random.default_rng(seed), 20
    banks, contacts = maker.load_fields(), maker.layout(kind, 48)
    level = signal.sosfiltfilt(maker.BAND, maker.noise(seed, 0, 8), axis=0).std()
    maker.write_probe(folder / "probe.json", contacts)
    settings = {"format": "raw", "dtype": "int16", "channels": 48, "sample_rate": maker.RATE}
    settings |= {"probe": folder / "probe.json"}
    cells: dict[int, Any] = {}
    blocks = seconds * maker.RATE // maker.BLOCK
    for day, neurons in enumerate(lineages(random, 30)):
        for neuron in neurons:
            if neuron not in cells:
                size = np.exp(random.uniform(np.log(8), np.log(25)))
                cells[neuron] = maker.draw_neuron(random, banks, contacts, size, 5, seconds)
            cell, rate = cells[neuron], np.exp(random.uniform(np.log(4), np.log(15)))
            times = np.cumsum(0.0025 + random.exponential(1 / rate, 40 * seconds))
            cell.times = maker.RATE * times[(times > 0.01) & (times < seconds - 0.01)]
            size = np.median(cell.gains) * random.lognormal(0, 0.12)
            cell.gains = (size * random.lognormal(0, 0.06, len(cell.times))).astype(np.float32)
            cell.sites = cell.sites + random.normal(0, 2.5, 2)
        motion = np.tile(random.uniform(-30, 30) * np.array([0.7, 1]), (blocks, 1))
        (source := folder / "recording.bin").write_bytes(b"")
        present = [cells[neuron] for neuron in neurons]
        maker.SCENE = DAYS * seed + day, contacts, present, motion, np.float32(level), source
        for block in range(blocks):
            maker.write_block(block)
        given = {f"input.{key}": value for key, value in settings.items()} | ONE_THREAD
        spikesieve("sort", source, "-o", result := folder / str(day), settings=given)
        labels, samples = np.load(result / "labels.npy"), np.load(result / "samples.npy")
        table, counts = (
            np.zeros((labels.max(), max(neurons) + 1)),
            np.full(max(neurons) + 1, np.inf),
        )
        for neuron in neurons:
            times = cells[neuron].times
            near = np.searchsorted(times, samples + 15) > np.searchsorted(times, samples - 15)
            table[:, neuron] = np.bincount(labels[near], minlength=len(table) + 1)[1:]
            counts[neuron] = len(times)
        yield result, owners(table, np.bincount(labels)[1:], counts)


def mean_waveforms(result: Path) -> NDArray[Any]:
    """On all the channels, flattened and of unit length."""
    templates = np.load(result / "templates.npy")
    if (result / "template_channels.npy").exists():
        channels = len(json.loads((result / "summary.json").read_text())["channels"])
        whole = np.zeros((len(templates), channels + 1, templates.shape[2]))
        whole[np.arange(len(whole))[:, None], np.load(result / "template_channels.npy")] = templates
        templates = whole[:, :-1]
    rows = templates.reshape(len(templates), -1)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def score(days: list[Day], folder: Path, ours: Tally, peer: Tally) -> None:
    for (first, before), (second, now) in itertools.pairwise(days):
        spikesieve("track", first, second, "-o", folder / "tracks", "--force", settings={})
        with (folder / "tracks/tracks.csv").open() as file:
            lines = list(csv.DictReader(file))
        earlier = {line["cell"]: int(line["unit"]) for line in lines if line["session"] == "1"}
        links = set()
        for line in (line for line in lines if line["session"] == "2"):
            unit, partner = int(line["unit"]), earlier.get(line["cell"])
            if unit in now and partner in before:
                links.add((partner, unit))
                ours.claims.append((float(line["probability"]), before[partner] == now[unit]))
            elif unit in now and partner is None:
                ours.claims.append((float(line["probability"]), now[unit] not in before.values()))
        ours.add(links, before, now)
        likeness = mean_waveforms(first) @ mean_waveforms(second).T
        pairs = zip(*linear_sum_assignment(-likeness), strict=True)
        links = {(int(a) + 1, int(b) + 1) for a, b in pairs if likeness[a, b] > 0.9}
        peer.add({(a, b) for a, b in links if a in before and b in now}, before, now)


def run(*words: str) -> None:
    parser = argparse.ArgumentParser(prog="tracking", description=__doc__)
    parser.add_argument("--seed", type=int, default=300, help="the first")
    parser.add_argument("--tetrodes", type=int, default=15, help="series at each drift")
    parser.add_argument("--probes", type=int, default=2, help="series of each probe")
    options = parser.parse_args(words)
    if not SHARED.is_dir():
        print("Skipped: tracking needs the recorded waveforms in ../shared.")
        return
    kinds: list[tuple[str, Any, Any, int]] = [
        (f"Tetrode, gains change by {drift:.0%}", tetrode_days, drift, options.tetrodes)
        for drift in (0.1, 0.2, 0.3)
    ] + [(f"Neuropixels {n}.0 layout", probe_days, f"np{n}", options.probes) for n in (1, 2)]
    print(
        "| Days | True links | Made | Wrong | Peer: made | Peer: wrong |\n|---|---|---|---|---|---|"
    )
    claims, seeds = [], itertools.count(options.seed)
    for name, make, parameter, series in kinds:
        ours, peer = Tally(), Tally()
        for seed in itertools.islice(seeds, series):
            with tempfile.TemporaryDirectory() as scratch:
                score(list(make(seed, parameter, Path(scratch))), Path(scratch), ours, peer)
        if series:
            print(f"| {name} | {ours.true} | {ours.cells()} | {peer.cells()} |", flush=True)
        claims += ours.claims
    stated, right = np.array(claims).T
    print("\n| Stated probability | Units | Mean stated | Share right |\n|---|---|---|---|")
    for low, high in itertools.pairwise(EDGES):
        if (own := (stated >= low) & (stated < high)).any():
            means = f"{stated[own].mean():.3f} | {right[own].mean():.3f}"
            print(f"| {low} to {min(high, 1)} | {own.sum()} | {means} |")
