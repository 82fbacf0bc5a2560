"""A stream's memory after a usual session, and after ten times as long.

Every stream keeps its folder (`-o`). Cut spikes and a tetrode's trace have no model, so they learn
and adapt. A dense probe has the model of its offline sort. The input is repeated for as long as is
needed, and the figure is the process's peak resident memory, which includes its libraries.

The sets are those of `live_traces`. With the default lengths, the folders take up to 10 GB.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from commands import command_line, spikesieve
from live_traces import open_set, parse_arguments, simulate_sets
from passes import print_table

ROWS_A_WRITE = 10_000


def measure_peaks(rows: np.ndarray, session: int, settings: dict[str, object]) -> list[str]:
    """`session` counts the rows, which are spikes or frames."""
    peaks, quiet = [], subprocess.DEVNULL
    with tempfile.TemporaryDirectory() as folder:
        line = command_line("stream", "-o", folder, settings=settings)
        with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as process:
            assert process.stdin
            written = 0
            for end in session, 10 * session:
                while written < end:
                    part = rows[written % len(rows) :][: min(ROWS_A_WRITE, end - written)]
                    process.stdin.write(part.data)
                    written += len(part)
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks.append(int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6)
    if process.returncode:
        raise SystemExit(f"{' '.join(line)} failed")
    return [f"{peak:.1f}" for peak in peaks]


def measure_cut_spikes(session: int, scratch: Path) -> list[str]:
    spikesieve("simulate", "-o", scratch / "spikes", settings={"simulate.spikes": 100_000})
    keys = {"input.dtype": "int16", "input.channels": 4, "input.samples": 32, "stream.replay": 1}
    peaks = measure_peaks(np.load(scratch / "spikes/waveforms.npy"), session, keys)
    return ["Cut spikes", f"{session:,} spikes", *peaks]


def measure_trace(folder: Path, sorts: Path, options: argparse.Namespace) -> list[str]:
    trace = open_set(folder, sorts)
    dense = "input.probe" in trace.settings
    minutes = options.probe_minutes if dense else options.minutes
    keys = {"input.model": trace.model, "compute.threads": "auto"} if dense else {}
    settings = trace.settings | keys | {"stream.replay": 1}
    peaks = measure_peaks(trace.frames, round(60 * minutes * trace.rate), settings)
    return [folder.name, f"{minutes:g} minutes", *peaks]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench live_memory", description=__doc__)
    parser.add_argument("--spikes", type=int, default=300_000, help="in a session of cut spikes")
    parser.add_argument("--minutes", type=float, default=60, help="in a tetrode's session")
    parser.add_argument("--probe-minutes", type=float, default=30, help="in a probe's session")
    options = parse_arguments(parser, arguments)
    with tempfile.TemporaryDirectory() as name:
        sorts = options.models or Path(tempfile.mkdtemp(dir=name))
        rows = [measure_cut_spikes(options.spikes, Path(name))]
        for folder in options.sets or simulate_sets(Path(name)):
            rows.append(measure_trace(folder, sorts, options))
    print_table(["Input", "Session", "Peak MB", "After ten times as long"], rows)
