"""Live sorting of 4 x 32 int16 spikes: round trips beside cat's, and speed on one core."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from commands import PROGRAM, command_line, read_clocks, spikesieve
from passes import print_table

DRIVER = PROGRAM.parent / "tests/bench/stream_round_trip"
SPIKES, RECORD_BYTES, COMPONENTS = 50_000, 256, 25
SHAPE = {"input.dtype": "int16", "input.channels": 4, "input.samples": 32}
WARM_UP = 100


def stream_line(*arguments: object, **keys: object) -> list[str]:
    own = {f"stream.{key}": value for key, value in keys.items()}
    return command_line("stream", *arguments, settings=SHAPE | own)


def round_trips(records: Path, command: list[str]) -> np.ndarray:
    line = [str(DRIVER), str(records), str(RECORD_BYTES), *command]
    process = subprocess.run(line, capture_output=True, text=True, check=True)
    return np.array(process.stdout.split(), float)


def trips_during_a_fit(records: Path, out: Path) -> np.ndarray:
    """Those from the fit's start to the first answer with a unit."""
    learnt_from = SPIKES // 5
    trips = round_trips(records, stream_line("-o", out, learn_spikes=learnt_from))
    units = np.loadtxt(out / "spikes.csv", delimiter=",", skiprows=1, usecols=3)
    return trips[learnt_from : np.argmax(units > 0) if units.any() else None]


def print_round_trips(records: Path, model: Path, scratch: Path) -> None:
    commands = {
        "`cat`": ["cat"],
        "A fixed model": stream_line("-m", model),
        "A fixed model, with `-o`": stream_line("-m", model, "-o", scratch / "logged"),
        "Adapting": stream_line("-m", model, adapt=True),
    }
    trips = {name: round_trips(records, line)[WARM_UP:] for name, line in commands.items()}
    trips["While a fit runs, with `-o`"] = trips_during_a_fit(records, scratch / "learnt")
    rows = [
        [name, str(len(own)), *(f"{value:.1f}" for value in np.percentile(own, [50, 99, 99.9]))]
        for name, own in trips.items()
    ]
    print_table(["Round trip, microseconds", "Spikes", "Median", "99%", "99.9%"], rows)


def flood(records: bytes, spikes: int, command: list[str]) -> list[str]:
    """The command has one core; whatever feeds it may use another."""
    repeats = max(spikes // SPIKES, 1)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as process:
        assert process.stdin
        os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
        began = time.perf_counter()
        for _ in range(repeats):
            process.stdin.write(records)
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    millions = repeats * SPIKES / 1e6
    rates = [millions / wall, millions / (usage.ru_utime + usage.ru_stime)]
    return [f"{millions:g}", *(f"{rate:.2f}" for rate in rates)]


def print_replay(records: Path, spikes: int = 3_000_000) -> None:
    """From a file, so that the stream waits for every search."""
    simulation = {"spikes": spikes, "units": 8, "pace": 0, "format": "binary"}
    settings = {f"simulate.{key}": value for key, value in simulation.items()}
    with records.open("wb") as file:
        subprocess.run(
            command_line("simulate", "-o", "-", settings=settings), stdout=file, check=True
        )
    rows = []
    for name, line in ("`cat`", ["cat"]), ("Learning and adapting", stream_line(output="binary")):
        with records.open("rb") as file:
            quiet, before = subprocess.DEVNULL, read_clocks()
            subprocess.run(line, stdin=file, stdout=quiet, stderr=quiet, check=True)
        rows.append([name, *(f"{seconds:.1f}" for seconds in np.subtract(read_clocks(), before))])
    print_table([f"A replay of {spikes:,} spikes", "Seconds", "CPU seconds"], rows)


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench stream", description=__doc__)
    parser.add_argument("--spikes", type=int, default=100_000_000, help="in the longest run")
    spikes = parser.parse_args(arguments).spikes
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data, model, records = scratch / "data", scratch / "model", scratch / "records"
        spikesieve(
            "simulate",
            "-o",
            data,
            settings={"simulate.spikes": SPIKES, "simulate.units": COMPONENTS},
        )
        fit = {"cluster.k": COMPONENTS, "cluster.restarts": 1}
        spikesieve("sort", data / "waveforms.npy", "-o", model, settings=fit)
        np.load(data / "waveforms.npy").tofile(records)
        print_round_trips(records, model, scratch)

        floods = {
            "`cat`": (spikes // 20, ["cat"]),
            "Binary answers": (spikes, stream_line("-m", model, output="binary")),
            "Text answers": (spikes // 20, stream_line("-m", model)),
            "Adapting": (spikes // 20, stream_line("-m", model, output="binary", adapt=True)),
        }
        print_table(
            [
                "Flat out, one core",
                "Million spikes",
                "Million a second",
                "A CPU second",
            ],
            [[name, *flood(records.read_bytes(), *case)] for name, case in floods.items()],
        )
        print_replay(records)
