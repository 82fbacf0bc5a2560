"""Each command on a usual session of a tetrode, and on one ten times as long.

Memory is as in `scaling`. The report is part of the sort: its time runs from the file before it.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import IO

import numpy as np
from commands import command_line, spikesieve
from passes import figure, print_table
from scaling import peak_bytes


def measure(line: list[str], stdin: IO[bytes] | None = None) -> list[str]:
    start = time.perf_counter()
    peak = peak_bytes(line, stdin)
    return [figure(time.perf_counter() - start), figure(peak / 1e6)]


def measure_report(out: Path) -> list[str]:
    page = (out / "report.html").stat()
    times = (path.stat().st_mtime for path in out.iterdir())
    before = max(moment for moment in times if moment < page.st_mtime)
    return [figure(page.st_mtime - before), f"a page of {figure(page.st_size / 1e6)}"]


def measure_all(spikes: int) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as name:
        made, out, records = (Path(name) / part for part in ("made", "out", "records"))
        spikesieve("simulate", "-o", made, settings={"simulate.spikes": spikes})
        settings = {"input.times": made / "times.npy", "input.sample_rate": 25000}
        sort = command_line("sort", made / "waveforms.npy", "-o", out, settings=settings)
        figures = {"`sort`": measure(sort), "Its report": measure_report(out)}
        for form in ("phy", "klusters"):
            figures[f"`export {form}`"] = measure(command_line("export", out, form, settings={}))
        np.load(made / "waveforms.npy", mmap_mode="r").tofile(records)
        keys = {"input.dtype": "int16", "stream.adapt": 1}
        stream = command_line("stream", "-m", out, "-o", Path(name) / "live", settings=keys)
        with records.open("rb") as stdin:
            figures["`stream`, adapting and logging"] = measure(stream, stdin)
        return figures


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench tenfold", description=__doc__)
    parser.add_argument("--spikes", type=int, default=300_000, help="in the usual session")
    spikes = parser.parse_args(arguments).spikes
    usual, tenfold = measure_all(spikes), measure_all(10 * spikes)
    print_table(
        ["Command", f"{spikes:,} spikes, s", "MB", f"{10 * spikes:,} spikes, s", "MB"],
        ([name, *usual[name], *tenfold[name]] for name in usual),
    )
