"""Recordings that are wide or long: an array streamed on one core, and a wire of many hours."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from commands import command_line, read_clocks, spikesieve
from passes import figure, print_table
from scaling import peak_bytes

RATE, TETRODES, ARRAY_SECONDS = 30_000, 32, 30
PART_SAMPLES = 1 << 24


def simulate(folder: Path, columns: int, **keys: object) -> dict[str, object]:
    """Returns the settings that read it. Its file is recording.bin."""
    keys |= {"kind": "recording", "sample_rate": RATE}
    spikesieve("simulate", "-o", folder, settings={f"simulate.{k}": v for k, v in keys.items()})
    keys = {"format": "raw", "dtype": "int16", "channels": columns, "sample_rate": RATE}
    return {f"input.{key}": value for key, value in keys.items()}


def stream_array(scratch: Path) -> list[str]:
    made, model = scratch / "array", scratch / "model"
    settings = simulate(made, 4 * TETRODES, groups=TETRODES, units=5, duration=ARRAY_SECONDS)
    settings["input.groups"] = 4
    spikesieve("sort", made / "recording.bin", "-o", model, settings=settings)
    with (made / "recording.bin").open("rb") as frames:
        before = read_clocks()
        lines = spikesieve(
            "stream", "-m", model, settings=settings | {"compute.threads": 1}, stdin=frames
        )
        speeds = ARRAY_SECONDS / np.subtract(read_clocks(), before)
    return [str(4 * TETRODES), figure(lines.count("\n") / ARRAY_SECONDS), *map(figure, speeds)]


def sort_repeats(part: Path, repeats: int, settings: dict[str, object], out: Path) -> list[str]:
    """One file given many times over: its last repeat must have the spikes of its second."""
    peak = peak_bytes(command_line("sort", *[part] * repeats, "-o", out, settings=settings))
    samples = np.loadtxt(out / "spikes.csv", delimiter=",", skiprows=1, usecols=1, dtype=np.int64)
    repeat, within = np.divmod(samples, PART_SAMPLES)
    inner = (within > RATE) & (within < PART_SAMPLES - RATE)
    same = np.array_equal(*(within[inner & (repeat == which)] for which in (1, repeats - 1)))
    hours = figure(repeats * PART_SAMPLES / RATE / 3600)
    return [hours, f"{samples[-1]:,}", f"{len(samples):,}", figure(peak / 1e6), str(same)]


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser("./dev bench long_recordings", description=__doc__)
    parser.add_argument("--repeats", nargs="+", type=int, default=[3, 26, 260])
    repeats = parser.parse_args(arguments).repeats
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        heading = ["Channels", "Spikes a second", "Times real time", "By CPU time"]
        print_table(heading, [stream_array(scratch)])
        seconds, part = PART_SAMPLES / RATE + 1, scratch / "part.bin"
        settings = simulate(
            scratch / "wire", 1, channels=1, units=2, firing_rate=0.5, duration=seconds
        )
        settings["compute.threads"] = 1
        np.fromfile(scratch / "wire/recording.bin", "<i2", PART_SAMPLES).tofile(part)
        print_table(
            ["Hours", "Last sample", "Spikes", "Peak MB", "Repeats agree"],
            (sort_repeats(part, count, settings, scratch / f"out-{count}") for count in repeats),
        )
