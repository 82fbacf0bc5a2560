"""The time of `spikesieve sort` on whole recordings, from the page cache to the result.

The rows are simulated at 25 kHz: `tetrodes` is 16 tetrodes for 10 minutes, and `hour` one tetrode
for an hour. `--sets` adds recordings that are laid out as `./dev bench recordings --help` says,
such as dense probes. Inputs and results go to the temporary folder, which TMPDIR names.

Memory is the most anonymous memory resident at once. Watching it takes some of a core, so it has a
run of its own, before those that are timed. The stages' seconds are those of summary.json.
There, groups that are sorted side by side each add their own time.
"""

import argparse
import json
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from commands import command_line, mean_accuracy, read_clocks, spikesieve
from passes import figure, gpu_obstacle, print_table
from recording_sets import Recording, open_set
from scaling import peak_bytes

RATE = 25_000
SIMULATED = {"tetrodes": (16, 600), "hour": (1, 3600)}  # tetrodes and seconds
HEADING = [
    "Recording",
    "Device",
    "Threads",
    "Seconds",
    "Speed-up",
    "CPU seconds",
    "Peak MB",
    "Accuracy",
    "Seconds by stage",
]


@dataclass(frozen=True)
class Job:
    recording: Recording
    truth: Path
    settings: dict[str, object]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    stages: str


def simulate(name: str, share: float, parent: Path) -> Job:
    tetrodes, seconds = SIMULATED[name]
    folder = parent / f"{name}-{share * seconds:g}s"
    keys = {"kind": "recording", "sample_rate": RATE, "groups": tetrodes}
    settings = {f"simulate.{k}": v for k, v in (keys | {"duration": share * seconds}).items()}
    if not folder.exists():
        spikesieve("simulate", "-o", folder, settings=settings)
    return Job(Recording(folder, RATE, 4 * tetrodes), folder, {"input.groups": 4})


def take_set(folder: Path, scratch: Path) -> Job:
    recording, truth = open_set(folder), Path(tempfile.mkdtemp(dir=scratch))
    recording.save_truth(truth)
    return Job(recording, truth, {})


def load_into_cache(path: Path) -> None:
    buffer = bytearray(1 << 22)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def describe_stages(out: Path) -> str:
    summary = json.loads((out / "summary.json").read_text())
    return ", ".join(
        f"{stage} {seconds:.2f}{' (GPU)' if summary['devices'][stage] == 'gpu' else ''}"
        for stage, seconds in summary["seconds"].items()
        if seconds >= 0.005
    )


def sort(recording: Recording, settings: dict[str, object], out: Path) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    start, cpu_start = time.perf_counter(), children_seconds()
    spikesieve("sort", recording.path, "-o", out, settings=settings)
    seconds, cpu_seconds = time.perf_counter() - start, children_seconds() - cpu_start
    return Cost(seconds, cpu_seconds, describe_stages(out))


def accuracy(out: Path, truth: Path) -> str:
    groups = [path.name for path in truth.glob("group-*")] or ["."]
    return f"{statistics.mean(mean_accuracy(out / name, truth / name) for name in groups):.3f}"


def measure(job: Job, device: str, options: argparse.Namespace, out: Path) -> Iterator[list[str]]:
    first = None
    for threads in options.threads:
        settings = job.recording.settings(threads) | job.settings | {"compute.device": device}
        settings |= dict(assignment.split("=", 1) for assignment in options.set)
        shutil.rmtree(out, ignore_errors=True)
        peak = peak_bytes(command_line("sort", job.recording.path, "-o", out, settings=settings))
        cost = statistics.median_low(
            sort(job.recording, settings, out) for _ in range(options.runs)
        )
        first = first or cost.seconds
        figures = [cost.seconds, first / cost.seconds, cost.cpu_seconds, peak / 1e6]
        yield [device, threads, *map(figure, figures), accuracy(out, job.truth), cost.stages]


def measure_peer(job: Job, out: Path) -> list[str]:
    from recordings import mountainsort  # the other rows need only NumPy

    shutil.rmtree(out)
    before = read_clocks()
    mountainsort(job.recording, out, 1)
    seconds, cpu = (figure(now - then) for now, then in zip(read_clocks(), before, strict=True))
    return ["MountainSort5", "1", seconds, "", cpu, "", accuracy(out, job.truth), ""]


def rows(jobs: list[Job], options: argparse.Namespace, out: Path) -> Iterator[list[str]]:
    for job in jobs:
        name = job.recording.folder.name
        load_into_cache(job.recording.path)
        for device in options.devices:
            yield from ([name, *row] for row in measure(job, device, options, out))
        if options.peer and job.recording.channels <= 4:
            yield [name, *measure_peer(job, out)]


def parse(arguments: tuple[str, ...]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench speed", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="*", choices=list(SIMULATED), default=list(SIMULATED))
    add("--sets", nargs="+", type=Path, default=[], help="each a folder with a recording.bin")
    add("--devices", nargs="+", choices=["cpu", "gpu", "auto"], help="all, if there is a GPU")
    add("--threads", nargs="+", default=["auto"], help="the speed-up is over the first of these")
    add("--runs", type=int, default=1, help="of each sort; the middle one is shown")
    add("--share", type=float, default=1, help="of the simulated rows' durations")
    add("--keep", type=Path, help="a folder that keeps the simulated rows for another run")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the sorts")
    add("--peer", action="store_true", help="also run MountainSort5 on single wires and tetrodes")
    options = parser.parse_args(arguments)
    options.devices = options.devices or (["cpu"] if gpu_obstacle() else ["cpu", "gpu", "auto"])
    return options


def run(*arguments: str) -> None:
    options = parse(arguments)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        jobs = [simulate(row, options.share, options.keep or scratch) for row in options.rows]
        jobs += [take_set(folder, scratch) for folder in options.sets]
        print("\nWhole sorts. Accuracy is the mean per true unit, within 0.4 ms.")
        print_table(HEADING, rows(jobs, options, scratch / "sorted"))
