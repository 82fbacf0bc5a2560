"""Finding a tetrode's spikes on the GPU, against the CPU."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from conftest import setting_arguments
from helpers import assert_same_result, raw_settings
from numpy.testing import assert_allclose
from wires import THREE, Rig

pytestmark = pytest.mark.usefixtures("card")

CPU, GPU = {"compute.device": "cpu"}, {"compute.device": "gpu"}
TWO_TETRODES = [(height, width, gains + [0] * 4) for height, width, gains in THREE] + [
    (height, width, [0] * 4 + gains) for height, width, gains in THREE[:2]
]


def folders(result):
    return sorted(result.path.glob("group-*")) or [result.path]


@pytest.fixture(scope="module")
def on_both(sort, fresh_path):
    """Fits on the CPU and applies on the GPU, which must find nearly all the same."""

    def compare(rig, settings=None, frames=None):
        (rig.frames if frames is None else frames).tofile(path := fresh_path(".bin"))
        keys = rig.settings | (settings or {})
        model = sort(path, keys | CPU).path
        cpu, gpu = (sort(path, keys | device, "-m", model) for device in (CPU, GPU))
        for ours, theirs in zip(folders(gpu), folders(cpu), strict=True):
            assert json.loads((ours / "summary.json").read_text())["devices"]["detect"] == "gpu"
            times, labels, features = (
                [np.load(folder / f"{name}.npy") for folder in (ours, theirs)]
                for name in ("times", "labels", "features")
            )
            _, first, second = np.intersect1d(*times, return_indices=True)
            assert len(first) >= 0.997 * max(map(len, times)) > 300
            assert np.mean(labels[0][first] == labels[1][second]) > 0.997
            assert np.quantile(np.abs(features[0][first] - features[1][second]), 0.99) < 0.01
            assert (ours / "intervals.csv").read_text() == (theirs / "intervals.csv").read_text()
        return gpu

    return compare


def add_hum(rig):
    rig.trace += 25 * np.sin(2 * np.pi * 550.3 * rig.clock)[:, None]


def raise_noise(rig):
    rig.trace += 14 * (rig.clock > 16)[:, None] * rig.random.normal(size=rig.trace.shape)


def turn_one_over(rig):
    rig.fire(-170, 0.17, [0.4, 0.2, 1, 0.5])


def cut_a_wire(rig):
    rig.trace[:, 2] = 0


@pytest.mark.parametrize("change", [add_hum, raise_noise, turn_one_over, cut_a_wire])
def test_the_card_does_every_stage(on_both, change):
    change(rig := Rig())
    assert "to the CPU" not in on_both(rig).stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"input.dtype": "float32", "filter.low": 700},
        {"input.dtype": "uint16", "cluster.method": "kmeans", "cluster.k": 3, "pca.method": "none"},
    ],
)
def test_other_types_and_models(on_both, settings):
    rig = Rig()
    result = on_both(rig, settings, (rig.frames + 2000).astype(settings["input.dtype"]))
    assert "to the CPU" not in result.stderr


def test_groups_with_a_median_reference(on_both):
    result = on_both(Rig(TWO_TETRODES), {"input.groups": 4, "filter.reference": "median"})
    assert "to the CPU" not in result.stderr


@pytest.mark.parametrize("fault", ["frozen", "jump", "noise", "packet", "artefact", "excluded"])
def test_a_stretch_with_a_fault_is_left_to_the_cpu(on_both, fault):
    rig, keys = Rig(TWO_TETRODES), {"input.groups": 4}
    rig.trace += 300
    first = 15 * rig.rate
    match fault:
        case "frozen":
            rig.trace[first : first + 22, 5] = 310
        case "jump":
            rig.trace[first, 2] = 30000
        case "noise":
            rig.trace[first : first + 2000, 1] += rig.random.normal(0, 60, 2000)
        case "packet":
            rig.trace[first : first + 3, 4:] = 0
        case "artefact":
            rig.trace[first : first + 6] -= 900
        case _:
            keys["input.exclude"] = [[15, 15.1]]
    assert "left 1 of 3 stretches to the CPU" in on_both(rig, keys).stderr


def test_a_whole_sort_repeats_at_any_threads_and_is_exported_on_the_cpu(run, sort, fresh_path):
    rig = Rig()
    rig.frames.tofile(path := fresh_path(".bin"))
    first, second = (sort(path, rig.settings | GPU | {"compute.threads": n}) for n in (1, 3))
    assert_same_result(first, second)
    assert first.summary["devices"]["detect"] == "gpu"
    cpu = sort(path, rig.settings | CPU)
    assert_allclose(*(rig.match(each.times, each.labels)[1] for each in (first, cpu)), atol=0.01)
    run("export", first.path, "phy", env={"CUDA_VISIBLE_DEVICES": ""})


@pytest.mark.parametrize(("gigabytes", "device"), [(0.02, "gpu"), (0.005, "cpu")])
def test_a_cap_on_memory_changes_nothing_until_a_stretch_does_not_fit(
    sort, fresh_path, gigabytes, device
):
    rig = Rig()
    rig.frames.tofile(path := fresh_path(".bin"))
    given = "-m", sort(path, rig.settings | CPU).path
    capped = sort(path, rig.settings | GPU | {"compute.gpu_memory": gigabytes}, *given)
    assert capped.summary["devices"]["detect"] == device
    assert_same_result(capped, sort(path, rig.settings | {"compute.device": device}, *given))


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "synccheck"])
def test_the_kernels_pass_the_sanitizer(program, sort, fresh_path, tool):
    add_hum(rig := Rig(TWO_TETRODES))
    rig.frames.tofile(whole := fresh_path(".bin"))
    rig.frames[: rig.rate // 2].tofile(short := fresh_path(".bin"))
    keys = raw_settings(8, rig.rate) | {"input.groups": 4, "filter.reference": "median"}
    model = sort(whole, keys | CPU).path
    line = [program, "sort", short, "-m", model, "-o", fresh_path()]
    line += setting_arguments(keys | GPU | {"input.check_model": False})
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--tool", tool]
    process = subprocess.run(sanitizer + line, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "SUMMARY: 0 errors" in process.stdout
