"""What the topics that measure whole commands share."""

import resource
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

PROGRAM = Path(__file__).resolve().parents[2] / "build/spikesieve"


def command_line(*arguments: object, settings: Mapping[str, object]) -> list[str]:
    assignments = [f"--set={key}={value}" for key, value in settings.items()]
    return [str(PROGRAM), *map(str, arguments), *assignments]


def spikesieve(
    *arguments: object, settings: Mapping[str, object], stdin: IO[bytes] | None = None
) -> str:
    """Returns what it printed. Its notes are shown only if it fails."""
    line = command_line(*arguments, settings=settings)
    process = subprocess.run(line, stdin=stdin, capture_output=True, text=True, check=False)
    if process.returncode:
        raise SystemExit(f"{' '.join(line)}\n{process.stderr}")
    return process.stdout


def mean_accuracy(sorting: Path, truth: Path, curated: bool = False) -> float:
    tables = spikesieve("compare", sorting, truth, settings={"compare.curated": int(curated)})
    names, values = (line.split() for line in tables.splitlines()[-2:])
    return float(values[names.index("accuracy")])


def read_clocks() -> tuple[float, float]:
    """Seconds on the wall, and of CPU time in this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime
