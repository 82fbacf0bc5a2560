"""The default sort with every stage on the GPU, against the same sort on the CPU."""

import numpy as np
import pytest
from helpers import read_table

pytestmark = pytest.mark.usefixtures("card")

GPU = {"compute.device": "gpu"}
STAGES = ["pca", "align", "init", "cluster", "apply", "quality"]
REPEATABLE = [
    "labels.npy",
    "features.npy",
    "templates.npy",
    "model.json",
    "units.csv",
    "spikes.csv",
]


def assert_all_on_gpu(summary):
    assert {stage: summary["devices"][stage] for stage in STAGES} == dict.fromkeys(STAGES, "gpu")


def measures(result):
    rows = read_table(result.path / "units.csv")
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.fixture(scope="module")
def drifting(simulate, sort):
    made = simulate({"simulate.spikes": 100_000, "simulate.drift": 0.2})
    settings = {"input.times": made.path / "times.npy"}
    return made.waveforms, settings, sort(made.waveforms, {**settings, "compute.device": "cpu"})


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"compute.precision": "double"},
        {"compute.m_step": "cpu"},
        {"compute.gpus": "0,0"},
        {"compute.gpu_memory": 0.01},
    ],
    ids=["whole", "double", "m_step", "twice", "capped"],
)
def test_units_and_their_measures_are_the_cpus(sort, drifting, more):
    waveforms, settings, cpu = drifting
    gpu = sort(waveforms, {**settings, **GPU, **more})
    assert_all_on_gpu(gpu.summary)
    assert np.mean(cpu.labels == gpu.labels) > 0.999
    assert np.allclose(gpu.templates, cpu.templates, atol=0.01 * np.abs(cpu.templates).max())
    for name in ["count", "snr", "isolation_distance"]:
        ours, theirs = (measures(result)[name].astype(float) for result in (gpu, cpu))
        assert np.allclose(ours, theirs, rtol=0.05), name


def test_two_runs_give_the_same_bytes_at_any_thread_count(sort, drifting):
    waveforms, settings, _ = drifting
    first, second = (sort(waveforms, {**settings, **GPU, "compute.threads": n}) for n in (1, 4))
    for name in REPEATABLE:
        assert (first.path / name).read_bytes() == (second.path / name).read_bytes(), name


def test_groups_that_share_launches_give_the_bytes_that_they_give_alone(run, simulate, fresh_path):
    files = [
        simulate({"simulate.spikes": 4000 + 500 * i, "seed": i}).path / "waveforms.npy"
        for i in range(6)
    ]
    results = []
    for threads in (1, 6):
        out = fresh_path()
        run("sort", *files, "-o", out, settings={**GPU, "compute.threads": threads})
        results.append(
            [path.read_bytes() for name in REPEATABLE for path in sorted(out.glob(f"*/{name}"))]
        )
    assert len(results[0]) == len(files) * len(REPEATABLE)
    assert results[0] == results[1]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "float16", ">f4", "float64"])
def test_waveforms_of_any_stored_type(sort, drifting, dtype):
    waveforms = drifting[0][:5000].astype(np.float64)
    waveforms = np.rint(waveforms * 120 / np.abs(waveforms).max()) + (
        30_000 if dtype == "uint16" else 0
    )
    settings = {"pca.whiten": "false", "pca.components": 4, "cluster.k": 1}
    cpu, gpu = (
        sort(waveforms.astype(dtype), {**settings, "compute.device": device})
        for device in ("cpu", "gpu")
    )
    assert np.quantile(np.abs(gpu.features - cpu.features), 0.999) < 1e-3 * np.std(cpu.features)
    assert np.allclose(gpu.templates, cpu.templates, rtol=1e-9)


def test_a_recording_is_fitted_on_the_gpu(sort, simulate):
    made = simulate({"simulate.kind": "recording", "simulate.duration": 30})
    settings = {
        "input.format": "raw",
        "input.dtype": "int16",
        "input.channels": 4,
        "input.sample_rate": 25e3,
    }
    cpu, gpu = (
        sort(made.path / "recording.bin", {**settings, "compute.device": device})
        for device in ("cpu", "gpu")
    )
    assert gpu.summary["devices"]["cluster"] == "gpu"
    assert gpu.summary["units"] == cpu.summary["units"]
    assert abs(len(gpu.labels) - len(cpu.labels)) < 0.01 * len(cpu.labels)


@pytest.mark.parametrize(
    "name", ["axona/DVH_2012101525.8", "neuralynx/Sample1.ntt", "hc1/waveforms.npy"]
)
def test_real_files(sort, shared, name):
    cpu, gpu = (sort(shared / "data" / name, {"compute.device": on}) for on in ("cpu", "gpu"))
    assert_all_on_gpu(gpu.summary)
    # Rounding may send the search another way, so only the good units must agree.
    good = measures(cpu)["unit"][measures(cpu)["verdict"] == "good"].astype(int)
    for unit in good:
        members = cpu.labels == unit
        partner = gpu.labels == np.bincount(gpu.labels[members]).argmax()
        assert (members & partner).sum() > 0.85 * (members | partner).sum(), unit
