"""Fixtures for the tests of whole commands. The variable SPIKESIEVE names another program."""

import importlib
import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import numpy as np
import pytest
from browser import Browser
from probes import make_scene, save_scene, swing

pytest.register_assert_rewrite("helpers")

ROOT = Path(__file__).resolve().parent.parent

hypothesis.settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, max_examples=30
)
hypothesis.settings.load_profile("repeatable")


class Result:
    """A result folder. `result.labels` is labels.npy, and so on for any array in it."""

    def __init__(self, path, process):
        self.path = path
        self.stdout = process.stdout
        self.stderr = process.stderr

    def __getattr__(self, name):
        file = self.path / f"{name}.npy"
        if not file.exists():
            raise AttributeError(f"there is no {file}")
        return np.load(file)

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text())

    @property
    def model(self):
        return json.loads((self.path / "model.json").read_text())


def setting_arguments(settings):
    """{"cluster.k": 5} as `-s cluster.k=5`. An array or a list is written out as rows."""
    for key, value in (settings or {}).items():
        yield "-s"
        yield f"{key}={np.asarray(value).tolist() if np.ndim(value) else value}"


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout. Tests that need it skip without it."""
    path = ROOT.parent / "shared"
    if not path.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return path


@pytest.fixture(scope="session")
def program():
    path = Path(os.environ.get("SPIKESIEVE", ROOT / "build" / "spikesieve")).resolve()
    assert path.is_file(), f"{path} is missing: run ./dev build"
    return path


@pytest.fixture(scope="session")
def sieve(program, tmp_path_factory):
    """The Python package, laid out as in a wheel, by links to its source and the built library."""
    package = tmp_path_factory.mktemp("site") / "spikesieve"
    package.mkdir()
    for file in (*ROOT.glob("src/python/spikesieve/*.py"), program.with_name("libspikesieve.so")):
        (package / file.name).symlink_to(file)
    sys.path.insert(0, str(package.parent))
    return importlib.import_module("spikesieve")


@pytest.fixture(scope="session")
def inject_faults(program):
    """The environment that preloads tests/unit/inject_faults.c."""
    library = program.parent / "tests/unit/libinject_faults.so"
    if not library.exists():
        pytest.skip("needs libinject_faults.so, which is built with the unit tests")
    return {"LD_PRELOAD": str(library)}


@pytest.fixture(scope="session")
def run(program):
    """run("sort", path, ..., status=0) runs the program and asserts its exit status (None: any).

    `settings` is a dict for -s, `stdin` is bytes or text, and `env` adds to the environment. Other
    keywords go to subprocess.run. The process is returned, with stdout and stderr as text.
    """

    def run_program(*arguments, settings=None, status=0, stdin=b"", env=None, **options):
        process = subprocess.run(
            [program, *map(str, arguments), *setting_arguments(settings)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            env={**os.environ, **(env or {})},
            check=False,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300, **options},
        )
        process.stdout = (process.stdout or b"").decode(errors="replace")
        process.stderr = (process.stderr or b"").decode(errors="replace")
        assert status in (None, process.returncode), f"{process.returncode}: {process.stderr}"
        return process

    return run_program


@pytest.fixture(scope="session")
def fresh_path(tmp_path_factory):
    """fresh_path(".npy") is a path that nothing has used. Unlike tmp_path, it suits hypothesis."""
    folder, numbers = tmp_path_factory.mktemp("runs"), itertools.count()
    return lambda suffix="": folder / f"{next(numbers)}{suffix}"


@pytest.fixture(scope="session")
def sort(run, fresh_path):
    """sort(data, {"cluster.k": 5}, *arguments) sorts an array or a path and returns the Result.

    Keywords go to `run`. With a non-zero `status`, it also asserts that no result was left.
    """

    def sort_data(data, settings=None, *arguments, **options):
        if isinstance(data, np.ndarray):
            array, data = data, fresh_path(".npy")
            np.save(data, array)
        out = fresh_path()
        inputs = [] if data is None else [data]
        process = run("sort", *inputs, "-o", out, *arguments, settings=settings, **options)
        assert out.exists() == (process.returncode == 0)
        return Result(out, process)

    return sort_data


@pytest.fixture(scope="session")
def simulate(run, fresh_path):
    """simulate({"simulate.units": 3}) returns a Result with waveforms, truth, times, templates."""

    def simulate_data(settings=None, *arguments, **options):
        out = fresh_path()
        return Result(out, run("simulate", "-o", out, *arguments, settings=settings, **options))

    return simulate_data


@pytest.fixture(scope="session")
def two_tetrodes(simulate):
    """Four seconds of a recording at 25 kHz, as (samples, 8)."""
    made = simulate({"simulate.kind": "recording", "simulate.groups": 2, "simulate.duration": 4})
    return np.fromfile(made.path / "recording.bin", np.int16).reshape(-1, 8)


@pytest.fixture(scope="session")
def read_back(sort):
    """read_back(path) is a Result whose `values` are the file's samples as the program read them.

    With no PCA the features are the rows, from which waveforms have lost their centre.
    """

    def read(path, settings=None, *arguments):
        plain = {"pca.method": "none", "cluster.method": "kmeans", "cluster.k": 1}
        result = sort(path, plain | {"compute.precision": "double"} | (settings or {}), *arguments)
        for folder in sorted(result.path.glob("group-*")) or [result.path]:
            model = json.loads((folder / "model.json").read_text())
            rows = np.load(folder / "features.npy")
            rows += model["centre"] if model["kind"] == "waveforms" else 0
            np.save(folder / "values.npy", rows.reshape(-1, model["channels"], model["samples"]))
        return result

    return read


@pytest.fixture(scope="session")
def read_recording(program, fresh_path):
    """read_recording(path, settings) gives a recording as a sort would get it.

    That is `frames`, `notes` and the keys of tests/unit/input/dump_recording.c. With `refused`, it
    asserts a failure and gives the message.
    """
    tool = program.parent / "tests/unit/input/dump_recording"
    if not tool.exists():
        pytest.skip("needs dump_recording, which is built with the unit tests")

    def read(path, settings=None, refused=False):
        out = fresh_path()
        words = [str(word) for setting in (settings or {}).items() for word in setting]
        done = subprocess.run([tool, out, path, *words], capture_output=True, text=True)
        assert done.returncode == refused, done.stderr
        if refused:
            return done.stderr
        found = SimpleNamespace(**json.loads(done.stdout), notes=done.stderr)
        found.frames = np.fromfile(out, found.dtype).reshape(-1, found.channels)
        return found

    return read


@pytest.fixture(scope="module")
def on_mocks(program, sort, fresh_path):
    """Like `sort`, with keywords for the mock's variables. Adds `uploads`: (card, rows, type)."""
    mock = program.parent / "tests/unit/compute/libmock_gpu.so"
    if not mock.exists():
        pytest.skip("needs the mock card, which is built with the unit tests")
    folder = fresh_path()
    folder.mkdir()
    shutil.copy(program, folder)
    shutil.copy(mock, folder / "libspikesieve-cuda.so")

    def sort_on_mocks(data, settings, status=0, **variables):
        log = fresh_path()
        log.touch()
        env = {f"MOCK_{name.upper()}": str(value) for name, value in variables.items()}
        env["MOCK_LOG"] = str(log)
        result = sort(data, settings, status=status, env=env, executable=folder / program.name)
        lines = (line.split() for line in log.read_text().splitlines())
        result.uploads = [(int(card), int(rows), dtype) for card, rows, dtype in lines]
        return result

    return sort_on_mocks


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium, which ./dev installs only where it is a Debian package")
    opened = Browser(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def card(run, fresh_path):
    """Skips where the module or a card is missing. Any other failure is a fault."""
    data = fresh_path(".npy")
    np.save(data, np.random.default_rng(0).normal(size=(20, 2)))
    settings = {"compute.device": "gpu", "cluster.k": 2, "cluster.method": "kmeans"}
    process = run("sort", data, "-o", fresh_path(), settings=settings, status=None)
    if "no usable card" in process.stderr or "the GPU module" in process.stderr:
        pytest.skip(process.stderr.splitlines()[-1])
    assert process.returncode == 0, process.stderr


@pytest.fixture(scope="session")
def sort_scene(sort, fresh_path):
    """Like `sort`, for a scene of probes.py."""

    def sort_saved(scene, settings=None, *arguments, **options):
        path, reading = save_scene(scene, fresh_path())
        return sort(path, reading | (settings or {}), *arguments, **options)

    return sort_saved


@pytest.fixture(scope="session")
def still():
    return make_scene()


@pytest.fixture(scope="session")
def still_result(still, sort_scene):
    return sort_scene(still, {"compute.threads": 1})


@pytest.fixture(scope="session")
def moving():
    return make_scene(neurons=10, seconds=20, motion=swing)


@pytest.fixture(scope="session")
def moving_result(moving, sort_scene):
    return sort_scene(moving)
