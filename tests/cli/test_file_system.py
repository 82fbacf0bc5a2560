"""Whatever goes wrong while a command writes, its inputs and the earlier result are intact."""

import ctypes
import os
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import snapshot

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
KMEANS = ["-scluster.method=kmeans", "-scluster.k=5"]


@pytest.fixture(scope="module")
def source(simulate, sort):
    made = simulate({"simulate.spikes": 1500})
    timed = {"input.times": made.path / "times.npy", "input.sample_rate": 25000}
    return made.path, sort(made.path / "waveforms.npy", timed).path


@pytest.fixture(params=["sort", "export", "knn", "simulate"])
def command(request, source):
    made, result = source
    return {
        "sort": ["sort", made / "waveforms.npy", *KMEANS],
        "export": ["export", result, "phy"],
        "knn": ["knn", result / "features.npy"],
        "simulate": ["simulate", "-ssimulate.spikes=1500"],
    }[request.param]


def aim(command, folder):
    """An export makes its folder, here `phy`, within the one that it is given."""
    return [*command, "-o", folder.parent if command[0] == "export" else folder]


@pytest.fixture
def earlier(run, command, tmp_path):
    run(*aim(command, tmp_path / "phy"))
    return tmp_path / "phy"


def arrays(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.npy")}


def test_a_limit_on_the_size_of_files(run, command, earlier):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    before = snapshot(earlier.parent)
    process = run(*aim(command, earlier), "--force", status=1, preexec_fn=limit)
    assert "File too large" in process.stderr
    assert snapshot(earlier.parent) == before


def test_a_read_only_folder(run, command, earlier):
    def obey_permissions():
        """Root loses its exemption. Anyone else has none to lose."""
        ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)

    before = snapshot(earlier.parent)
    for folder in earlier, earlier.parent:
        folder.chmod(0o555)
    if (
        subprocess.run(["test", "-w", earlier], preexec_fn=obey_permissions, check=False).returncode
        == 0
    ):
        pytest.skip("root cannot give up its right to write anywhere")
    for out in earlier, earlier.parent / "new" / "phy":
        process = run(*aim(command, out), "--force", status=1, preexec_fn=obey_permissions)
        assert "Permission denied" in process.stderr or "read-only folder" in process.stderr
    assert snapshot(earlier.parent) == before


@pytest.mark.parametrize("fate", ["DISK_FULL_AT", "KILL_AT"])
def test_a_full_disk_or_a_kill_at_any_file(run, command, earlier, inject_faults, fate):
    """Each file is flushed once, so these steps come early, late and at the renaming."""
    whole, names = arrays(earlier), sorted(os.listdir(earlier))
    for step in (2, len(names) - 1, len(names) + 1):
        env = inject_faults | {fate: str(step)}
        process = run(*aim(command, earlier), "--force", status=None, env=env)
        if fate == "KILL_AT":
            assert process.returncode == -signal.SIGKILL or step > len(names)
        else:
            assert "No space left on device" in process.stderr or step > len(names)
            assert os.listdir(earlier.parent) == ["phy"]
        assert (arrays(earlier), sorted(os.listdir(earlier))) == (whole, names)
    run(*aim(command, earlier), "--force")
    assert os.listdir(earlier.parent) == ["phy"]


def test_runs_aimed_at_one_folder(run, command, earlier):
    out = earlier.parent / "shared" / "phy"
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: run(*aim(command, out), status=None), range(3)))
    assert sorted(process.returncode for process in runs) == [0, 1, 1]
    assert all("--force" in process.stderr for process in runs if process.returncode)
    assert arrays(out) == arrays(earlier)
    assert os.listdir(out.parent) == ["phy"]


def test_the_output_aimed_at_a_folder_of_data(run, command, source, tmp_path):
    """For each command but simulate, the folder holds its input."""
    data = tmp_path / "phy"
    shutil.copytree(source[1], data / "sorted")
    shutil.copy(source[0] / "waveforms.npy", data)
    inputs = {"sort": "waveforms.npy", "export": "sorted", "knn": "sorted/features.npy"}
    if command[0] in inputs:
        command[1] = data / inputs[command[0]]
    before = snapshot(tmp_path)
    for out in [data, data / "sorted"] if command[0] == "knn" else [data]:
        assert str(out) in run(*aim(command, out), "--force", status=1).stderr
    assert snapshot(tmp_path) == before


ODD = '=1+1 it\'s "caf\u00e9" <img src=x> $(x) \\n %s'


def test_odd_and_long_paths_come_back_from_every_file(run, source, tmp_path):
    folder = tmp_path.joinpath(ODD, *["long " * 50] * 12)
    folder.mkdir(parents=True)
    data, out = folder / f"{ODD}.bin", folder / ODD
    run("simulate", "-ssimulate.kind=recording", "-ssimulate.duration=4", "-o", folder / "made")
    (folder / "made/recording.bin").rename(data)
    raw = {"input.format": "raw", "input.dtype": "int16", "input.channels": 4}
    run("sort", data, "-o", out, settings=raw | {"input.sample_rate": 25000})
    run("sort", "-p", out / "run.prm", "-o", folder / "again")
    assert arrays(out) == arrays(folder / "again")
    assert len(np.load(out / "labels.npy")) > 100
    assert "<img src=x>" not in (out / "report.html").read_text()

    run("export", out, "phy")
    params = {}
    exec((out / "phy/params.py").read_text(), params)
    (named,) = np.atleast_1d(params["dat_path"])
    assert (out / "phy" / named).samefile(data)
    run("knn", out, "-o", folder / "near")
    assert run("stream", "-m", out, settings=raw, stdin=data.read_bytes()).stdout.count("\n") > 100
    for table in [*out.rglob("*.csv"), *out.rglob("*.tsv")]:
        assert "=1+1" not in table.read_text()


def test_a_path_too_long_for_the_system(run, command, tmp_path):
    for out in tmp_path / ("n" * 256), tmp_path.joinpath(*["n" * 200] * 21):
        assert "File name too long" in run(*command, "-o", out, status=1).stderr
    assert not os.listdir(tmp_path)
