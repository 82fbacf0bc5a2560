"""A continuous trace, live: accuracy, speed and delay, beside the offline sort.

A set is a folder as `probes` or `recordings` takes it: recording.bin, true_samples.npy,
true_units.npy, about.json and, for a dense probe, probe.json. By default they are a simulated
tetrode and probe. A set of up to 64 channels is streamed on one thread, and a larger one on all.

A spike's delay runs from the moment of its trough until its answer is read, while the trace is
played into a pipe at its real pace, in pieces of 0.1 ms. The player never sleeps, since waking
would add 0.1 ms or more, so it needs a core of its own.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from commands import command_line, mean_accuracy, read_clocks, spikesieve
from passes import figure, print_table

PIECE_SECONDS, WARM_UP_SECONDS, TIMED_SECONDS = 0.0001, 2, 10
MOST_CHANNELS_ON_ONE_THREAD = 64


@dataclass(frozen=True)
class TraceSet:
    folder: Path
    rate: int
    frames: np.ndarray
    settings: dict[str, object]
    model: Path


def simulate_sets(parent: Path) -> list[Path]:
    from probes import generate_sets  # only here, as it needs SpikeInterface

    folder = parent / "tetrode"
    spikesieve("simulate", "-o", folder, settings={"simulate.kind": "recording"})
    np.save(folder / "true_samples.npy", np.rint(25000 * np.load(folder / "times.npy")))
    np.save(folder / "true_units.npy", np.load(folder / "truth.npy"))
    (folder / "about.json").write_text(json.dumps({"sample_rate": 25000, "channels": 4}))
    generate_sets(parent, 1)
    return sorted(path.parent for path in parent.glob("*/about.json"))


def open_set(folder: Path, sorts: Path) -> TraceSet:
    """Sorts the set, unless `sorts` already has a result under its name."""
    about = json.loads((folder / "about.json").read_text())
    rate, channels = about["sample_rate"], about.get("channels", 4)
    keys = {"format": "raw", "dtype": "int16", "channels": channels, "sample_rate": rate}
    keys |= {"probe": folder / "probe.json"} if (folder / "probe.json").exists() else {}
    settings = {f"input.{key}": value for key, value in keys.items()}
    model = sorts / folder.name
    if not model.exists():
        spikesieve("sort", folder / "recording.bin", "-o", model, settings=settings)
    settings["compute.threads"] = 1 if channels <= MOST_CHANNELS_ON_ONE_THREAD else "auto"
    frames = np.memmap(folder / "recording.bin", "<i2", "r").reshape(-1, channels)
    return TraceSet(folder, rate, frames, settings, model)


def parse_arguments(parser: argparse.ArgumentParser, words: tuple[str, ...]) -> argparse.Namespace:
    parser.add_argument("--sets", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, help="a folder that keeps each set's offline result")
    return parser.parse_args(words)


def measure_delays(line: list[str], frames: np.ndarray, rate: int) -> np.ndarray:
    """In milliseconds. The first seconds are played at once, and then the stream may catch up."""
    piece, start = max(round(PIECE_SECONDS * rate), 1), WARM_UP_SECONDS * rate
    texts, moments = [], []
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(line, 0, stdin=pipe, stdout=pipe, stderr=quiet) as process:
        assert process.stdin
        assert process.stdout
        os.set_blocking(process.stdout.fileno(), False)
        began = -np.inf
        for first in range(0, len(frames), piece):
            if first - piece < start <= first:
                began = time.perf_counter() + 1 - start / rate
            due, now = began + (first + piece - 1) / rate, -np.inf
            while now <= due:
                text, now = process.stdout.read(1 << 16), time.perf_counter()
                if text:
                    texts.append(text)
                    moments += [now] * text.count(b"\n")
            process.stdin.write(frames[first : first + piece].data)
        process.kill()
    samples = np.array([int(answer.split(b",")[1]) for answer in b"".join(texts).split(b"\n")[:-1]])
    return np.array(1e3 * (np.array(moments) - began - samples / rate)[samples > start])


def save_sorting(samples: np.ndarray, labels: np.ndarray, rate: int, end: int, to: Path) -> Path:
    to.mkdir()
    np.save(to / "times.npy", samples[samples < end] / rate)
    np.save(to / "labels.npy", labels[samples < end].astype(np.int32))
    return to


def measure(trace: TraceSet, seconds: float, scratch: Path) -> list[str]:
    rate, end = trace.rate, min(round(seconds * trace.rate), len(trace.frames))
    head = ["head", "-c", str(trace.frames[:end].nbytes), str(trace.folder / "recording.bin")]
    with subprocess.Popen(head, stdout=subprocess.PIPE) as player:
        before = read_clocks()
        text = spikesieve("stream", "-m", trace.model, settings=trace.settings, stdin=player.stdout)
        speeds = end / rate / np.subtract(read_clocks(), before)

    sortings = {
        "truth": [np.load(trace.folder / f"true_{name}.npy") for name in ("samples", "units")],
        "offline": [np.load(trace.model / f"{name}.npy") for name in ("samples", "labels")],
        "live": list(np.loadtxt(text.splitlines(), delimiter=",", usecols=(1, 3)).T),
    }
    truth, *found = (
        save_sorting(samples, labels, rate, end, scratch / name)
        for name, (samples, labels) in sortings.items()
    )
    scores = [f"{mean_accuracy(sorting, truth):.3f}" for sorting in found]

    line = command_line("stream", "-m", trace.model, settings=trace.settings)
    played = np.array(trace.frames[: (WARM_UP_SECONDS + TIMED_SECONDS) * rate])
    delays = np.percentile(measure_delays(line, played, rate), [50, 90, 99])
    cells = [trace.folder.name, str(trace.settings["compute.threads"]), *scores]
    return [*cells, *map(figure, speeds), *(f"{delay:.2f}" for delay in delays)]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench live_traces", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="that are streamed and scored")
    options = parse_arguments(parser, arguments)
    heading = ["Set", "Threads", "Offline", "Live", "Times real time", "By CPU time"]
    with tempfile.TemporaryDirectory() as name:
        sorts = options.models or Path(tempfile.mkdtemp(dir=name))
        rows = (
            measure(open_set(folder, sorts), options.seconds, Path(tempfile.mkdtemp(dir=name)))
            for folder in options.sets or simulate_sets(Path(name))
        )
        print_table([*heading, "Median delay, ms", "90%", "99%"], rows)
