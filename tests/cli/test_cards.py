"""Several cards, small cards and failing cards, mocked by tests/unit/compute/mock_gpu.c."""

import os
from collections import Counter

import numpy as np
import pytest
from helpers import blobs, one_core, raw_settings

ROWS = 6001
KMEANS = {"cluster.method": "kmeans", "cluster.k": 4, "compute.precision": "double"}
GPU = {"compute.device": "gpu"}


def rows_of(count=ROWS, columns=5):
    return blobs(count, columns, 4, spread=1.5, seed=0).astype(np.float32)


@pytest.mark.parametrize("method", ["kmeans", "tmix"])
def test_shared_and_passing_rows_give_the_cpus_result(sort, on_mocks, method):
    """With no tolerance, k-means ends when no label changes, on whichever card it was."""
    settings = {**KMEANS, "cluster.method": method, "cluster.restarts": 1, "pca.components": 4}
    settings["cluster.tolerance"] = 0 if method == "kmeans" else 1e-4
    data = rows_of(100_001)
    cpu = sort(data, settings)
    shared = {**GPU, "compute.gpus": "1,0", "compute.gpu_memory": 0.001}
    result = on_mocks(data, {**settings, **shared}, cards="AA")
    assert {card for card, _, _ in result.uploads} == {0, 1}
    assert max(rows for _, rows, _ in result.uploads) <= 1e6 / (4 * 8)
    assert result.summary["iterations"] == cpu.summary["iterations"] > 3
    assert np.array_equal(result.labels, cpu.labels)
    assert np.allclose(result.templates, cpu.templates, rtol=1e-6)
    assert "gpus = [1, 0];" in (result.path / "run.prm").read_text()


def test_a_small_job_keeps_its_rows_and_their_features_on_one_card(on_mocks):
    result = on_mocks(rows_of(), {**KMEANS, **GPU}, cards="AAAA")
    assert result.uploads == [(0, ROWS, "float32"), (0, ROWS, "float64")]


@pytest.mark.parametrize("m_step", ["gpu", "cpu"])
def test_the_default_sort_runs_every_stage_on_the_card(sort, on_mocks, simulate, m_step):
    made = simulate({"simulate.spikes": 3000})
    settings = {"input.times": made.path / "times.npy"}
    result = on_mocks(made.waveforms, {**settings, **GPU, "compute.m_step": m_step})
    for stage in ["pca", "align", "init", "cluster", "apply", "quality"]:
        assert result.summary["devices"][stage] == "gpu"
    assert [upload for upload in result.uploads if upload[2] == "int16"] == [(0, 3000, "int16")]
    cpu = sort(made.waveforms, settings)
    assert set(cpu.summary["devices"].values()) == {"cpu"}
    assert np.mean(result.labels == cpu.labels) > 0.999


def test_a_large_job_takes_the_cards_that_are_alike(on_mocks):
    """The job is sized by cluster.k, and loaded before that is found to be too large."""
    data = np.repeat(rows_of(4, 50), 25_000, axis=0)
    settings = {**GPU, "cluster.method": "gmm", "cluster.k": 2000}
    result = on_mocks(data, settings, status=1, cards="ABA")
    assert "distinct" in result.stderr
    assert {upload[:2] for upload in result.uploads} == {(0, 50_000), (2, 50_000)}


@pytest.mark.parametrize(("gpus", "cards"), [("auto", [0, 0, 1]), ("(1, 1)", [1, 1, 1])])
def test_groups_get_the_cards_in_turn(on_mocks, simulate, gpus, cards):
    made = simulate({"simulate.kind": "recording", "simulate.groups": 3, "simulate.duration": 3})
    settings = {**KMEANS, **GPU, "compute.gpus": gpus, "input.groups": 4, "input.sample_rate": 25e3}
    settings |= {"input.format": "raw", "input.dtype": "int16", "input.channels": 12}
    result = on_mocks(made.path / "recording.bin", settings, cards="AA")
    cut_spikes = [card for card, _, dtype in result.uploads if dtype == "float32"]
    assert set(cut_spikes) == set(cards)
    assert Counter(cut_spikes).most_common()[0][0] == cards[0]


@pytest.mark.parametrize("failure", [1, 2, 3, 4])
def test_a_demanded_gpu_reports_its_failure(on_mocks, failure):
    settings = {**KMEANS, **GPU, "compute.gpus": "0,0", "pca.components": 3}
    assert (
        "the mock card gave up" in on_mocks(rows_of(), settings, 1, failure=2 * failure - 1).stderr
    )


@pytest.fixture(scope="module")
def large_job(sort, fresh_path):
    """Data, settings and the CPU's result. Its size alone sends it to a GPU."""
    data = fresh_path(".npy")
    np.save(data, rows_of(20_000, 100))
    cores = len(os.sched_getaffinity(0))
    settings = {"cluster.method": "gmm", "cluster.k": max(cores // 2, 2), "cluster.tolerance": 1e6}
    settings |= {"pca.components": 100, "cluster.init": "random", "input.kind": "features"}
    settings |= {"compute.precision": "double", "cluster.restarts": 1}
    return data, settings, sort(data, {**settings, "compute.device": "cpu"})


def test_auto_finishes_on_the_cpu(on_mocks, large_job):
    """The GPU fails after PCA, in the first iteration."""
    data, settings, cpu = large_job
    result = on_mocks(data, settings, failure=6)
    assert result.uploads
    assert "goes to the CPU, because the GPU failed: the mock card gave up" in result.stderr
    assert result.summary["device"] == "cpu"
    for name in ["labels.npy", "features.npy", "model.json", "run.prm"]:
        assert (result.path / name).read_bytes() == (cpu.path / name).read_bytes(), name


def test_auto_scans_wires_on_the_cpu_when_the_card_fails(on_mocks, simulate, sort, tmp_path):
    keys = {"kind": "recording", "units": 1, "duration": 10}
    made = simulate({f"simulate.{key}": value for key, value in keys.items()})
    (path := tmp_path / "long.bin").write_bytes(40 * (made.path / "recording.bin").read_bytes())
    settings = raw_settings(4, 25000) | {"cluster.k": 1}
    with one_core():
        result = on_mocks(path, settings, fail_wires=1)
    assert "goes to the CPU, because the GPU failed: the mock card gave up" in result.stderr
    assert result.summary["devices"]["detect"] == "cpu"
    cpu = sort(path, settings | {"compute.device": "cpu"})
    assert (result.path / "spikes.csv").read_bytes() == (cpu.path / "spikes.csv").read_bytes()


def test_auto_keeps_the_model_when_the_card_fails_at_the_end(on_mocks, large_job):
    data, settings, cpu = large_job
    if settings["cluster.k"] > 13:
        pytest.skip("with this many cores, a job for the GPU has too many units for isolation")
    result = on_mocks(data, settings, fail_last=1)
    assert (result.summary["devices"]["cluster"], result.summary["devices"]["quality"]) == (
        "gpu",
        "cpu",
    )
    for name in ["labels.npy", "features.npy", "model.json", "units.csv", "spikes.csv"]:
        assert (result.path / name).read_bytes() == (cpu.path / name).read_bytes(), name


@pytest.mark.parametrize(
    ("cards", "device", "said"),
    [("A", "gpu", False), ("S", "cpu", False), ("O", "cpu", True), ("", "cpu", False)],
)
def test_auto_passes_over_a_slow_card_and_tells_of_an_old_driver(
    on_mocks, large_job, cards, device, said
):
    data, settings, _ = large_job
    result = on_mocks(data, settings, cards=cards)
    assert result.summary["device"] == device
    assert ("GPU is not used" in result.stderr and "driver is too old" in result.stderr) == said


@pytest.mark.parametrize("cards", ["-1", "0,", "0;1", "0.5", "(0, x)", "((0, 1))", "0," * 32 + "0"])
def test_a_bad_list_of_cards_is_refused(sort, cards):
    assert "compute.gpus must be" in sort(rows_of(9), {"compute.gpus": cards}, status=2).stderr
