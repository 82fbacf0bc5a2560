"""How the automatic sort's time and memory grow, on simulated tetrode spikes.

Memory is the most anonymous memory resident at once, which leaves out the mapped input. It is read
every 2 ms. Ten million spikes take about 4 GB in the temporary folder.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from commands import command_line, mean_accuracy, spikesieve
from passes import figure, print_table

SIZES = [100_000, 300_000, 1_000_000, 3_000_000, 10_000_000]
UNITS = 8
HEADING = [
    "Spikes",
    "Device",
    "Seconds",
    "µs a spike",
    "Peak MB",
    "Bytes a spike",
    "Units",
    "Accuracy",
    "Seconds by stage",
]


def peak_bytes(line: list[str], stdin: IO[bytes] | None = None) -> int:
    """Runs a command to its end."""
    peak = 0
    with subprocess.Popen(line, stdin=stdin, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"RssAnon:\s*(\d+) kB", status):
                peak = max(peak, 1024 * int(found[1]))
            time.sleep(0.002)
    if process.returncode or not peak:
        raise SystemExit(f"could not measure {' '.join(line)}")
    return peak


def measure(made: Path, spikes: int, device: str, threads: str) -> list[str]:
    settings = {
        "input.times": made / "times.npy",
        "input.kind": "waveforms",
        "input.channels": 4,
        "compute.device": device,
        "compute.threads": threads,
    }
    with tempfile.TemporaryDirectory() as scratch:
        out, start = Path(scratch) / "out", time.perf_counter()
        peak = peak_bytes(
            command_line("sort", made / "waveforms.npy", "-o", out, settings=settings)
        )
        seconds = time.perf_counter() - start
        summary = json.loads((out / "summary.json").read_text())
        stages = {**summary["seconds"], "rest": seconds - sum(summary["seconds"].values())}
        by_stage = ", ".join(f"{name} {time:.2f}" for name, time in stages.items() if time > 0)
        figures = map(figure, [seconds, 1e6 * seconds / spikes, peak / 1e6, peak / spikes])
        return [
            f"{spikes:,}",
            device,
            *figures,
            str(summary["units"]),
            f"{mean_accuracy(out, made):.3f}",
            by_stage,
        ]


def rows(sizes: list[int], devices: list[str], threads: str) -> Iterator[list[str]]:
    for spikes in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            made = Path(scratch) / "made"
            size = {"simulate.spikes": spikes, "simulate.units": UNITS}
            spikesieve("simulate", "-o", made, settings=size)
            yield from (measure(made, spikes, device, threads) for device in devices)


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench scaling", description=__doc__)
    parser.add_argument("--spikes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--threads", default="auto")
    parser.add_argument("--devices", nargs="+", default=["cpu"], choices=["cpu", "gpu", "auto"])
    options = parser.parse_args(arguments)
    print(f"\nThe whole command, on {UNITS} neurons; threads: {options.threads}.")
    print_table(HEADING, rows(options.spikes, options.devices, options.threads))
