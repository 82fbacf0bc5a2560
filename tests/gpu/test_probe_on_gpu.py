"""A dense probe sorted on the GPU, against the truth and against the CPU."""

import numpy as np
import pytest
from probes import make_scene, pair_units, swing

pytestmark = pytest.mark.usefixtures("card")

GPU = {"compute.device": "gpu"}
REPEATABLE = ["labels.npy", "times.npy", "features.npy", "templates.npy", "model.json", "units.csv"]


def accuracy(scene, result):
    return pair_units(scene.samples, scene.units, result.samples, result.labels)[0].mean()


@pytest.fixture(scope="module")
def scene():
    return make_scene(channels=48, neurons=14, seconds=20, motion=swing)


@pytest.fixture(scope="module")
def on_gpu(scene, sort_scene):
    return sort_scene(scene, GPU)


def test_it_is_as_accurate_as_on_the_cpu(scene, on_gpu, sort_scene):
    on_cpu = sort_scene(scene, {"compute.device": "cpu"})
    assert on_gpu.summary["devices"]["apply"] == "gpu"
    assert on_cpu.summary["devices"]["apply"] == "cpu"
    assert accuracy(scene, on_gpu) > 0.95
    assert abs(accuracy(scene, on_gpu) - accuracy(scene, on_cpu)) < 0.01


@pytest.mark.parametrize(
    "more",
    [{}, {"compute.threads": 1}, {"compute.gpu_memory": 0.03}, {"compute.gpus": "0,0"}],
    ids=["again", "one thread", "capped", "twice"],
)
def test_every_run_gives_the_same_bytes(scene, on_gpu, sort_scene, more):
    other = sort_scene(scene, GPU | more)
    for name in REPEATABLE:
        assert (other.path / name).read_bytes() == (on_gpu.path / name).read_bytes(), name


def test_a_model_finds_the_same_spikes_on_either_device(scene, on_gpu, sort_scene):
    on_cpu = sort_scene(scene, {"compute.device": "cpu"}, "-m", on_gpu.path)
    agreement, labels = pair_units(on_gpu.samples, on_gpu.labels, on_cpu.samples, on_cpu.labels, 1)
    assert agreement.min() > 0.99
    assert np.array_equal(labels, np.unique(on_gpu.labels))
    assert np.allclose(on_cpu.templates, on_gpu.templates, atol=1)


def test_a_median_of_very_many_channels_is_the_same_on_either_device(sort_scene):
    wide = make_scene(channels=420, neurons=12, seconds=4, rate=30)
    on_gpu = sort_scene(wide, GPU)
    on_cpu = sort_scene(wide, {"compute.device": "cpu"}, "-m", on_gpu.path)
    assert accuracy(wide, on_gpu) > 0.9
    assert np.allclose(on_cpu.templates, on_gpu.templates, atol=0.01)


def test_floats_and_excluded_time_are_sorted_too(scene, sort_scene):
    floats = scene.with_frames(scene.frames.astype("<f4"))
    result = sort_scene(floats, GPU | {"input.exclude": [[5, 6]]})
    assert not np.any((result.times > 5) & (result.times < 6))
    assert accuracy(scene, result) > 0.9


def test_a_cap_below_one_block_is_refused(scene, sort_scene):
    refused = sort_scene(scene, GPU | {"compute.gpu_memory": 0.001}, status=1)
    assert "one block of this probe needs" in refused.stderr
