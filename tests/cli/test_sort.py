"""The whole sort: what the result holds, and that it repeats."""

import numpy as np
import pytest
from helpers import assert_same_result


@pytest.fixture(scope="module")
def tetrode(simulate):
    return simulate({"simulate.spikes": 40000, "simulate.units": 4})


def test_the_files_agree_with_each_other(sort, tetrode):
    result = sort(tetrode.waveforms, {"cluster.k": 4, "input.times": tetrode.path / "times.npy"})
    spikes = np.genfromtxt(result.path / "spikes.csv", delimiter=",", names=True)
    units = np.genfromtxt(result.path / "units.csv", delimiter=",", names=True)
    means = np.array([tetrode.waveforms[result.labels == u].mean(axis=0) for u in range(1, 5)])

    assert result.labels.dtype == np.int32
    assert np.array_equal(spikes["unit"], result.labels)
    assert np.array_equal(result.times, tetrode.times)
    assert np.abs(spikes["timestamp"] - tetrode.times).max() < 1e-9
    assert np.abs(result.templates - means).max() < 1e-3
    assert np.array_equal(units["count"], np.bincount(result.labels)[1:])
    assert np.all(np.diff(units["amplitude"]) < 0)
    assert (result.summary["spikes"], result.summary["units"]) == (40000, 4)
    assert len(result.features) == 40000


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_any_thread_count_gives_the_same_bytes(sort, tetrode, method, precision):
    settings = {"cluster.k": 4, "cluster.method": method, "compute.precision": precision}
    one, five = (sort(tetrode.waveforms, settings | {"compute.threads": n}) for n in (1, 5))
    assert_same_result(one, five)


def test_run_prm_repeats_the_result(sort, tetrode):
    first = sort(tetrode.waveforms[:3000], {"cluster.k": 6, "seed": 7})
    assert_same_result(sort(None, None, "-p", first.path / "run.prm"), first)


def test_says_whether_it_took_the_rows_for_waveforms(sort, tetrode):
    features = np.random.default_rng(0).normal(size=(500, 32)) + np.arange(32) % 2
    assert "taken as features" in sort(features, {"cluster.k": 2}).stderr
    assert "taken as waveforms" in sort(tetrode.waveforms[:500, 0], {"cluster.k": 2}).stderr


def test_finds_the_neuron_that_was_recorded_from_inside(sort, shared):
    result = sort(shared / "data/hc1/waveforms.npy", {"cluster.method": "gmm", "cluster.k": 5})
    truth = np.load(shared / "data/hc1/truth.npy") == 1
    found = [result.labels == unit for unit in range(1, 6)]
    assert max(np.sum(truth & unit) / np.sum(truth | unit) for unit in found) > 0.7
