"""A continuous trace, live: accuracy, speed, delay and memory, beside the offline sort.

A set is a folder as `probes` or `recordings` takes it: recording.bin, true_samples.npy,
true_units.npy, about.json and, for a dense probe, probe.json. By default they are a simulated
tetrode and probe.

A spike's delay runs from when its trough is due to when its answer is read, while the
trace is played at its real pace in pieces of 0.1 ms.
"""

import argparse
import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from commands import command_line, mean_accuracy, read_clocks, spikesieve
from passes import figure, print_table
from scaling import peak_bytes

PIECE_SECONDS, WARM_UP_SECONDS = 0.0001, 2


def simulate_sets(parent: Path) -> list[Path]:
    from probes import generate_sets  # only here, as it needs SpikeInterface

    folder = parent / "tetrode"
    spikesieve("simulate", "-o", folder, settings={"simulate.kind": "recording"})
    np.save(folder / "true_samples.npy", np.rint(25000 * np.load(folder / "times.npy")))
    np.save(folder / "true_units.npy", np.load(folder / "truth.npy"))
    (folder / "about.json").write_text(json.dumps({"sample_rate": 25000, "channels": 4}))
    generate_sets(parent, 1)
    return sorted(path.parent for path in parent.glob("*/about.json"))


def measure_delays(line: list[str], frames: np.ndarray, rate: int) -> np.ndarray:
    """In milliseconds. The first seconds are played at once, for the stream to settle on."""
    piece, start = max(round(PIECE_SECONDS * rate), 1), WARM_UP_SECONDS * rate
    reads = []
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=quiet) as process:
        assert process.stdin
        assert process.stdout
        os.set_blocking(process.stdout.fileno(), False)
        process.stdin.write(frames[:start].tobytes())
        process.stdin.flush()
        time.sleep(1)
        began = time.perf_counter() - start / rate
        for first in range(start, len(frames), piece):
            due = began + (first + piece) / rate
            while select.select([process.stdout], [], [], max(due - time.perf_counter(), 0))[0]:
                text = process.stdout.read()
                if not text:
                    raise SystemExit(f"{' '.join(line)} ended early")
                reads.append((time.perf_counter() - began, text))
            os.write(process.stdin.fileno(), frames[first : first + piece].tobytes())
        process.kill()
    answers = np.array(
        [(now, int(line.split(b",")[1])) for now, text in reads for line in text.splitlines()]
    )
    moments, samples = answers[answers[:, 1] > start].T
    return np.array(1e3 * (moments - samples / rate))


def score(samples: np.ndarray, labels: np.ndarray, truth: Path, rate: int, folder: Path) -> str:
    folder.mkdir()
    np.save(folder / "times.npy", samples / rate)
    np.save(folder / "labels.npy", labels.astype(np.int32))
    return f"{mean_accuracy(folder, truth):.3f}"


def measure_peak(line: list[str], part: Path, repeats: int) -> str:
    with subprocess.Popen(["cat", *[str(part)] * repeats], stdout=subprocess.PIPE) as player:
        return figure(peak_bytes(line, player.stdout) / 1e6)


def measure(folder: Path, scratch: Path, options: argparse.Namespace) -> list[str]:
    about = json.loads((folder / "about.json").read_text())
    rate, channels = about["sample_rate"], about.get("channels", 4)
    keys = {"format": "raw", "dtype": "int16", "channels": channels, "sample_rate": rate}
    keys |= {"probe": folder / "probe.json"} if (folder / "probe.json").exists() else {}
    settings = {f"input.{key}": value for key, value in keys.items()}
    settings["compute.threads"] = options.threads
    model, part, truth = (
        (options.models or scratch) / folder.name,
        scratch / "part",
        scratch / "truth",
    )
    if not model.exists():
        spikesieve("sort", folder / "recording.bin", "-o", model, settings=settings)
    whole = np.memmap(folder / "recording.bin", "<i2", "r").reshape(-1, channels)
    frames = whole[: round(options.seconds * rate)]
    frames.tofile(part)

    before = read_clocks()
    with part.open("rb") as stdin:
        lines = spikesieve("stream", "-m", model, settings=settings, stdin=stdin).splitlines()
    speeds = len(frames) / rate / np.subtract(read_clocks(), before)
    live = np.loadtxt(lines, delimiter=",", usecols=(1, 3))
    offline, true = np.load(model / "samples.npy"), np.load(folder / "true_samples.npy")
    truth.mkdir()
    np.save(truth / "times.npy", true[true < len(frames)] / rate)
    np.save(truth / "labels.npy", np.load(folder / "true_units.npy")[true < len(frames)])
    labels = np.load(model / "labels.npy")[offline < len(frames)]
    scores = [
        score(offline[offline < len(frames)], labels, truth, rate, scratch / "offline"),
        score(live[:, 0], live[:, 1], truth, rate, scratch / "live"),
    ]

    line = command_line("stream", "-m", model, settings=settings)
    delays = measure_delays(line, np.array(whole[: (WARM_UP_SECONDS + 5) * rate]), rate)
    whole[: round(options.session * rate)].tofile(part)
    peaks = [measure_peak(line, part, repeats) for repeats in (1, 10)]
    percentiles = (f"{delay:.2f}" for delay in np.percentile(delays, [50, 99]))
    return [folder.name, *scores, *map(figure, speeds), *percentiles, *peaks]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench live_traces", description=__doc__)
    parser.add_argument("--sets", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, help="a folder that keeps each set's offline result")
    parser.add_argument("--seconds", type=float, default=300, help="that are streamed and scored")
    parser.add_argument("--session", type=float, default=30, help="seconds, for the memory")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args(arguments)
    heading = ["Set", "Offline", "Live", "Times real time", "By CPU time", "Delay, ms", "99%"]
    with tempfile.TemporaryDirectory() as name:
        rows = (
            measure(folder, Path(tempfile.mkdtemp(dir=name)), options)
            for folder in options.sets or simulate_sets(Path(name))
        )
        print_table([*heading, "Peak MB", "Ten times as long"], rows)
