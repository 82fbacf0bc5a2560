"""What the topics share: running bench_passes, and printing tables."""

import json
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PROGRAM = Path(__file__).resolve().parents[2] / "build/tests/bench/bench_passes"


@dataclass(frozen=True)
class Shape:
    """n rows of d columns about k centres."""

    n: int
    d: int
    k: int
    precision: str = "single"

    def __str__(self) -> str:
        return f"{self.n:,} x {self.d}, k {self.k}, {self.precision}"


@dataclass(frozen=True)
class Timing:
    device: str
    threads: int
    milliseconds: float  # the median
    fastest: float


@dataclass(frozen=True)
class Blobs:
    centres: np.ndarray
    rows: np.ndarray  # and after them, any queries


def time_pass(operation: str, shape: Shape, **options: object) -> Timing:
    """The options are those that bench_passes lists when it is run with no arguments."""
    command = [str(PROGRAM), operation, str(shape.n), str(shape.d), str(shape.k)]
    command += [
        f"{key}={value}" for key, value in {"precision": shape.precision, **options}.items()
    ]
    return Timing(**json.loads(subprocess.check_output(command)))


def time_pass_and_keep_data(
    operation: str, shape: Shape, **options: object
) -> tuple[Timing, Blobs]:
    """Also returns the very data that was timed, for a peer."""
    dtype = np.dtype(np.float64 if shape.precision == "double" else np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "blobs"
        timing = time_pass(operation, shape, save=path, **options)
        centres = np.fromfile(path, np.float64, shape.k * shape.d)
        rows = np.fromfile(path, dtype, offset=centres.nbytes)
    return timing, Blobs(centres.reshape(-1, shape.d).astype(dtype), rows.reshape(-1, shape.d))


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return np.format_float_positional(value, 3, unique=False, fractional=False, trim="-")


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it is measured."""
    print("\n| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def gpu_obstacle() -> str:
    """Why nothing can run on a GPU here, or nothing."""
    probe = [str(PROGRAM), "lloyd", "1", "1", "1", "device=gpu", "seconds=0"]
    process = subprocess.run(probe, capture_output=True, text=True, check=False)
    return process.stderr.strip() if process.returncode else ""
