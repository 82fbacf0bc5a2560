"""Too few spikes, copies of one, and settings that cannot all be met."""

import numpy as np
import pytest
from neurons import accuracies, neuron, together


@pytest.fixture(scope="module")
def spikes():
    rows, _, truth = together(*[neuron(seed, 300, size=8 + 4 * seed) for seed in (1, 2, 4)])
    return rows, truth


def test_thousands_of_copies_among_real_spikes(run, sort, spikes):
    rows, truth = spikes
    order = np.random.default_rng(0).permutation(len(rows) + 4000)
    rows = np.r_[rows, np.repeat(rows[:1], 4000, axis=0)][order]
    truth = np.r_[truth, np.full(4000, 4)][order]
    result = sort(rows)
    assert accuracies(truth, result.labels).min() > 0.99
    assert result.stdout.count(" good") == 3
    assert result.stdout.count("noise: identical spikes") == 1

    live = {"input.format": "binary", "input.dtype": "float32", "input.channels": 4}
    live |= {"input.samples": 32, "stream.replay": 1}
    lines = run("stream", settings=live, stdin=rows.tobytes()).stdout.splitlines()
    labels = np.array([int(line.split(",")[3]) for line in lines])
    assert accuracies(truth[2000:], labels[2000:]).min() > 0.98


@pytest.mark.parametrize("method", ["svd", "nipals"])
def test_fewer_spikes_than_features(sort, spikes, method):
    rows, truth = spikes[0][:12], spikes[1][:12]
    settings = {"pca.method": method, "pca.components": 30, "pca.whiten": False}
    result = sort(rows, settings | {"cluster.method": "kmeans", "cluster.k": 3})
    assert accuracies(truth, result.labels).min() == 1
    assert np.isfinite(result.features).all()


@pytest.mark.parametrize("sparse", [slice(1), slice(2), [0] * 50], ids=["one", "two", "copies"])
def test_an_electrode_with_fewer_spikes_than_k_spares_the_others(sort, spikes, tmp_path, sparse):
    rows, truth = spikes
    np.save(tmp_path / "tt1.npy", rows)
    np.save(tmp_path / "tt2.npy", rows[sparse])
    settings = {"cluster.k": 3, "input.kind": "waveforms", "input.channels": 4}
    result = sort(tmp_path / "tt1.npy", settings, tmp_path / "tt2.npy")
    assert "tt2.npy: a group has fewer distinct spikes than cluster.k" in result.stderr
    assert accuracies(truth, np.load(result.path / "group-1/labels.npy")).min() > 0.99
    assert set(np.load(result.path / "group-2/labels.npy")) == {1}


def test_a_unit_that_a_mixture_leaves_empty_comes_last_and_is_told(sort):
    rows = np.random.default_rng(0).normal(size=(3000, 1))
    settings = {"input.kind": "features", "cluster.method": "gmm", "cluster.k": 12}
    result = sort(rows, settings | {"cluster.variance_floor": 1, "cluster.restarts": 1})
    used = np.unique(result.labels)
    assert used.tolist() == list(range(1, len(used) + 1))
    assert f"{12 - len(used)} of the 12 units" in result.stderr


def test_a_handful_of_large_spikes_is_not_unit_1(sort):
    rows, _, truth = together(neuron(1, 500), neuron(2, 18, size=40))
    result = sort(rows)
    assert np.array_equal(result.labels, truth)


@pytest.mark.parametrize(
    "settings",
    [
        {"pca.method": "none", "pca.components": 1},
        {"cluster.init": "random", "cluster.centers": [[0, 0], [1, 1]]},
    ],
)
def test_settings_that_contradict_each_other_are_refused(sort, settings):
    message = sort(np.random.default_rng(0).normal(size=(50, 2)), settings, status=2).stderr
    assert all(key in message for key in ["contradicts", *settings])
