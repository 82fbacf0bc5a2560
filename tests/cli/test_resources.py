"""Too little memory, no driver for the GPU, another build of BLAS, and a decimal comma."""

import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from neurons import accuracies, neuron, together
from rigs import make_spikes, make_ticks, write_neuralynx


@pytest.mark.parametrize("kind", ["waveforms", "recording"])
def test_any_limit_on_memory_gives_the_result_or_says_so(sort, simulate, kind):
    """The lowest limit is a little more than the loader needs for the libraries."""
    if kind == "recording":
        data = simulate({"simulate.kind": kind, "simulate.duration": 3, "simulate.groups": 2})
        data, labels = data.path / "recording.bin", "group-1/labels.npy"
        settings = {"input.format": "raw", "input.dtype": "int16", "input.channels": 8}
        settings |= {"input.groups": 4, "input.sample_rate": 25000}
    else:
        data, labels = simulate({"simulate.spikes": 1000}).path / "waveforms.npy", "labels.npy"
        settings = {}
    settings["compute.threads"] = 16
    right, outcomes = np.load(sort(data, settings).path / labels), []
    for megabytes in [130, *range(220, 250, 6), 320, 700]:
        result = sort(
            data,
            settings,
            status=None,
            timeout=60,
            env={"OPENBLAS_NUM_THREADS": "8"},
            preexec_fn=lambda size=megabytes << 20: resource.setrlimit(
                resource.RLIMIT_AS, (size, size)
            ),
        )
        outcomes.append(result.path.exists())
        assert all(line.startswith("spikesieve: ") for line in result.stderr.splitlines())
        if outcomes[-1]:
            assert np.array_equal(np.load(result.path / labels), right)
        else:
            assert "out of memory" in result.stderr
    assert not outcomes[0]
    assert outcomes[-1]


@pytest.mark.parametrize(
    ("command", "given", "spins"),
    [
        ("sort", {}, 10_000),
        ("sort", {"OMP_WAIT_POLICY": "passive"}, 0),
        ("sort", {"GOMP_SPINCOUNT": "7"}, 7),
        ("stream", {}, 300_000),
    ],
)
def test_how_long_idle_threads_spin(program, command, given, spins):
    line, env = [program, command, "--help"], {"OMP_DISPLAY_ENV": "verbose", **given}
    shown = subprocess.run(line, env=env, capture_output=True, text=True).stderr
    if "GOMP_SPINCOUNT" not in shown:
        pytest.skip("needs GCC's OpenMP")
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown


@pytest.fixture(scope="module")
def spikes():
    return together(neuron(1, 200), neuron(2, 200, size=20))


def test_without_a_driver_a_demanded_gpu_is_refused(program, sort, spikes):
    if not (program.parent / "cuda/libspikesieve-cuda.so").exists():
        pytest.skip("needs the GPU module, which is built where there is a CUDA toolkit")
    if Path("/dev/nvidiactl").exists():
        pytest.skip("needs a machine with no NVIDIA driver")
    message = sort(spikes[0], {"compute.device": "gpu"}, status=1).stderr
    assert "check the NVIDIA driver" in message or "check that the CUDA toolkit" in message
    assert "compute.device = cpu" in message


def test_a_gpu_module_that_cannot_be_loaded(program, sort, spikes, tmp_path):
    copy = shutil.copy(program, tmp_path)
    (tmp_path / "libspikesieve-cuda.so").write_text("damaged")
    message = sort(spikes[0], {"compute.device": "gpu"}, status=1, executable=copy).stderr
    assert "the GPU module cannot be loaded" in message
    assert accuracies(spikes[2], sort(spikes[0], executable=copy).labels).min() > 0.98


def test_a_decimal_comma_changes_no_file(run, inject_faults, tmp_path):
    """The program is made to call setlocale, as one that hosts the library may have."""
    locale = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if subprocess.run(locale, capture_output=True, check=False).returncode != 0:
        pytest.skip("needs the German locale's source, from the package `locales`")
    rig = tmp_path / "rig"
    rig.mkdir()
    for name in "TT1.ntt", "TT2.ntt":
        write_neuralynx(rig / name, make_spikes(200, 4, 32), make_ticks(200, 5000))
    rows = make_spikes(100, 4, 32).reshape(100, -1) + 0.25
    np.savetxt(tmp_path / "rows.csv", rows, "%.2f", ",")
    timed = "".join(f"{i / 8},{','.join(map(str, row))}\n" for i, row in enumerate(rows))
    raw = "-sinput.format=raw -sinput.dtype=int16 -sinput.channels=8 -sinput.groups=4"
    commands = [
        "simulate -o made -ssimulate.kind=recording -ssimulate.duration=2.5 -ssimulate.groups=2",
        f"sort made/recording.bin -o trace {raw} -sinput.sample_rate=25000.5 -soutput.export=phy",
        "sort -p trace/run.prm -m trace -o applied",
        "sort ../rig -o spikes -scluster.split_bias=0.25 -scompute.threads=2",
        "export spikes klusters",
        "export spikes phy",
        "knn spikes/group-1 ../rows.csv -o near",
        "stream -o live -sstream.timestamps=1 -sstream.learn_spikes=50 -sstream.replay=1",
    ]

    def files_made(env):
        (work := tmp_path / "work").mkdir()
        for command in commands:
            run(*command.split(), cwd=work, env=env, stdin=timed)
        timings = "summary.json", "report.html"
        files = [
            path for path in work.rglob("[!.]*") if path.is_file() and path.name not in timings
        ]
        made = {path: path.read_bytes() for path in files}
        shutil.rmtree(work)
        return made

    hosted = inject_faults | {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE", "HOST_SETS_LOCALE": "1"}
    assert "2,5" in run(*commands[0].split(), cwd=tmp_path, env=hosted).stderr
    plain = files_made({})
    made = files_made(hosted)
    assert [path for path in plain | made if plain.get(path) != made.get(path)] == []


def test_the_openmp_build_of_openblas_leaves_us_our_threads(sort, simulate):
    builds = list(Path("/usr/lib").glob("*/openblas-openmp"))
    if not builds:
        pytest.skip("needs Debian's libopenblas0-openmp")
    data = simulate({"simulate.spikes": 3000}).path / "waveforms.npy"
    # OpenMP prints this line for each thread of a team, when it first runs.
    show = {"OMP_DISPLAY_AFFINITY": "true", "OMP_AFFINITY_FORMAT": "team of %N"}
    env = show | {"LD_LIBRARY_PATH": str(builds[0]), "OMP_NUM_THREADS": "3"}
    result = sort(data, env=env)
    assert "team of 3" in result.stderr
    alone = sort(data, {"compute.threads": 1}, env=env)
    assert "team of 3" not in alone.stderr
    np.testing.assert_array_equal(result.features, alone.features)
