"""How the automatic sort's time and memory grow, on simulated tetrode spikes and on the CPU.

Memory is the most anonymous memory resident at once, which leaves out the mapped input. It is read
every 2 ms. Ten million spikes take about 4 GB in the temporary folder.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

from commands import command_line, mean_accuracy, spikesieve
from passes import figure, print_table

SIZES = [100_000, 300_000, 1_000_000, 3_000_000, 10_000_000]
UNITS = 8
HEADING = ["Spikes", "Seconds", "µs a spike", "Peak MB", "Bytes a spike", "Units", "Accuracy"]


def peak_bytes(line: list[str]) -> int:
    """Runs a command to its end."""
    peak = 0
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            if found := re.search(r"RssAnon:\s*(\d+) kB", status):
                peak = max(peak, 1024 * int(found[1]))
            time.sleep(0.002)
    if process.returncode or not peak:
        raise SystemExit(f"could not measure {' '.join(line)}")
    return peak


def measure(spikes: int, threads: str) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        made, out = Path(scratch) / "made", Path(scratch) / "out"
        size = {"simulate.spikes": spikes, "simulate.units": UNITS}
        spikesieve("simulate", "-o", made, settings=size)
        settings = {
            "input.times": made / "times.npy",
            "input.kind": "waveforms",
            "input.channels": 4,
            "compute.device": "cpu",
            "compute.threads": threads,
        }
        start = time.perf_counter()
        peak = peak_bytes(
            command_line("sort", made / "waveforms.npy", "-o", out, settings=settings)
        )
        seconds = time.perf_counter() - start
        units = json.loads((out / "summary.json").read_text())["units"]
        figures = map(figure, [seconds, 1e6 * seconds / spikes, peak / 1e6, peak / spikes])
        return [f"{spikes:,}", *figures, str(units), f"{mean_accuracy(out, made):.3f}"]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench scaling", description=__doc__)
    parser.add_argument("--spikes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--threads", default="auto")
    options = parser.parse_args(arguments)
    print(f"\nThe whole command, on {UNITS} neurons; threads: {options.threads}.")
    print_table(HEADING, (measure(spikes, options.threads) for spikes in options.spikes))
