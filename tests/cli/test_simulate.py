"""The simulator's data has the properties that docs/reference/simulation.md states."""

import resource

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.interpolate import CubicSpline

CLEAN = {
    "simulate.dtype": "float64",
    "simulate.noise": 0,
    "simulate.jitter": 0,
    "simulate.variation": 0,
    "simulate.spikes": 2000,
}


@pytest.fixture(scope="module")
def usual(simulate):
    return simulate()


def test_the_files(usual):
    assert (usual.waveforms.shape, usual.waveforms.dtype) == ((10000, 4, 32), np.int16)
    assert (usual.truth.shape, usual.truth.dtype) == ((10000,), np.int32)
    assert (usual.times.shape, usual.times.dtype) == ((10000,), np.float64)
    assert np.unique(usual.truth).tolist() == [1, 2, 3, 4, 5]
    assert (usual.summary["spikes"], usual.summary["units"]) == (10000, 5)
    assert usual.stdout == ""
    assert "\r" not in usual.stderr


def test_templates_are_the_mean_spikes(usual):
    for unit, template in enumerate(usual.templates, 1):
        assert_allclose(usual.waveforms[usual.truth == unit].mean(axis=0), template, atol=5)
    assert_allclose(-usual.templates.min(axis=(1, 2)), np.geomspace(300, 120, 5), rtol=0.02)
    assert_array_equal(usual.templates.min(axis=1).argmin(axis=1), 32 // 3)


def test_noise_is_correlated_in_time_and_across_channels(simulate):
    noise = simulate({**CLEAN, "simulate.amplitude": 0, "simulate.noise": 7}).waveforms
    in_time = np.exp(-abs(np.subtract.outer(range(32), range(32))) / (25000 * 80e-6))
    expected = np.kron(0.3 + 0.7 * np.eye(4), in_time)
    assert_allclose(np.cov(noise.reshape(-1, 128).T) / 7**2, expected, atol=0.12)
    assert stats.kstest(noise[:, 2, 9] / 7, "norm").pvalue > 0.001


def test_amplitude_varies_log_normally(simulate):
    result = simulate({**CLEAN, "simulate.variation": 0.2})
    templates = result.templates[result.truth - 1]
    scales = result.waveforms.min(axis=(1, 2)) / templates.min(axis=(1, 2))
    assert_allclose(result.waveforms, scales[:, None, None] * templates, atol=1e-9)
    assert_allclose([scales.mean(), np.log(scales).std()], [1, 0.2], atol=0.015)


def test_jitter_is_a_fraction_of_a_sample(simulate):
    result = simulate({**CLEAN, "simulate.jitter": 0.5, "simulate.units": 1})
    slope = np.gradient(result.templates[0], axis=1)
    shifts = ((result.templates[0] - result.waveforms) * slope).sum(axis=(1, 2)) / (slope**2).sum()
    assert_allclose(np.quantile(shifts, [0, 0.25, 0.5, 1]), [-0.5, -0.25, 0, 0.5], atol=0.07)


def test_drift_is_steady(simulate):
    result = simulate({**CLEAN, "simulate.drift": 1, "simulate.units": 1})
    first, quarter, half = result.waveforms[[0, 500, 1000]]
    assert_allclose(half, result.templates[0], atol=1e-9)
    assert_allclose(quarter, (first + half) / 2, atol=1e-9)
    assert abs(half - first).max() > 10


def test_intervals_are_the_refractory_period_plus_an_exponential(simulate):
    result = simulate({"simulate.kind": "blobs", "simulate.firing_rate": 200})
    assert (np.diff(result.times) >= 0).all()
    for unit in range(1, 6):
        intervals = np.diff(result.times[result.truth == unit])
        assert intervals.min() >= 0.002
        assert stats.kstest(intervals, "expon", (0.002, 1 / 200 - 0.002)).pvalue > 0.001


def test_blobs_lie_about_their_means(simulate, tmp_path):
    means = np.array([[0, 0, 1], [40, -3, 2.5]])
    np.savetxt(tmp_path / "means.txt", means)
    blobs = {"simulate.kind": "blobs", "simulate.spread": 2}
    result = simulate({**blobs, "simulate.means": means})
    assert result.waveforms.dtype == np.float32
    assert_array_equal(result.templates, means)
    offsets = result.waveforms - means[result.truth - 1]
    assert_allclose(offsets.mean(axis=0), 0, atol=0.1)
    assert_allclose(np.cov(offsets.T), 4 * np.eye(3), atol=0.2)
    from_file = simulate({**blobs, "simulate.means": tmp_path / "means.txt"})
    assert_array_equal(from_file.waveforms, result.waveforms)


def test_only_the_seed_changes_the_data(simulate, usual):
    again = simulate({"compute.threads": 3}, "-p", usual.path / "run.prm")
    for file in usual.path.iterdir():
        assert (again.path / file.name).read_bytes() == file.read_bytes()
    assert not np.array_equal(simulate({"seed": 2}).templates, usual.templates)


def test_large_values_are_clipped_not_wrapped(simulate):
    loud = {**CLEAN, "simulate.amplitude": 1e5, "simulate.spikes": 50}
    result = simulate({**loud, "simulate.dtype": "int16"})
    assert "clipped" in result.stderr
    assert_array_equal(result.waveforms, simulate(loud).waveforms.round().clip(-32767, 32767))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"means": [[0, 1]]}, "set simulate.kind to blobs"),
        ({"kind": "blobs", "means": [[0, 1]], "units": 2}, "simulate.means has 1"),
        ({"firing_rate": 400}, "cannot keep up"),
        ({"amplitude": 1e-4, "noise": 1e-5}, "int16 would round away"),
        ({"units": 10000, "channels": 1024, "samples": 1024}, "at most"),
    ],
)
def test_contradictions_are_refused(simulate, settings, message):
    result = simulate({f"simulate.{key}": value for key, value in settings.items()}, status=2)
    assert message in result.stderr
    assert not result.path.exists()


def test_an_earlier_simulation_is_replaced_only_by_force(run, simulate):
    result = simulate({"simulate.spikes": 5})
    again = ("simulate", "-s", "simulate.spikes=6", "-o", result.path)
    assert "--force" in run(*again, status=1).stderr
    assert len(result.truth) == 5
    run(*again, "--force")
    assert len(result.truth) == 6


def test_a_failed_write_leaves_nothing(run, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = run("simulate", "-o", tmp_path / "out", status=1, preexec_fn=limit_files)
    assert "out: cannot write" in process.stderr
    assert not any(tmp_path.iterdir())


def test_force_spares_waveforms_that_were_put_beside_a_sorting(run, sort, usual):
    result = sort(usual.waveforms[:100], {"cluster.k": 1})
    np.save(result.path / "waveforms.npy", [1, 2, 3])
    assert "waveforms.npy" in run("simulate", "-o", result.path, "--force", status=1).stderr
    assert result.waveforms.tolist() == [1, 2, 3]


RECORDING = {"simulate.kind": "recording", "simulate.duration": 4.001}


def read_frames(simulation, channels, dtype="<i2"):
    return np.fromfile(simulation.path / "recording.bin", dtype).reshape(-1, channels)


def test_a_recording_is_its_templates_at_their_times_over_slow_waves(simulate):
    quiet = {"simulate.noise": 0, "simulate.variation": 0, "simulate.dtype": "float64"}
    made = simulate(RECORDING | quiet | {"simulate.firing_rate": 40})
    frames = read_frames(made, 4, "<f8")
    assert len(frames) == 100025
    assert np.diff(made.times).min() < 2e-4  # some overlap
    length = made.templates.shape[-1]
    for time, unit in zip(made.times, made.truth, strict=True):
        places = np.arange(length) - length // 3 + time * 25000
        near = np.arange(max(int(places[0]) + 1, 0), min(int(places[-1]), len(frames)))
        frames[near] -= CubicSpline(places, made.templates[unit - 1].T)(near)
    assert np.abs(np.diff(frames, axis=0)).max() < 5  # of spikes 300 deep
    assert frames.std(axis=0).min() > 200
    assert np.ptp(frames.mean(axis=0)) > 100


def test_a_recording_s_noise_is_correlated_and_has_no_seams(simulate):
    noise = read_frames(simulate(RECORDING | {"simulate.amplitude": 0}), 4).astype(float)
    assert np.allclose(noise.std(axis=0), 15, rtol=0.02)
    assert np.allclose(np.corrcoef(noise.T)[0, 1:], 0.3, atol=0.02)
    products = (noise[1:] * noise[:-1]).mean(axis=1)[: 112 * 800].reshape(-1, 112)
    assert np.allclose(products.mean(axis=0) / 15**2, np.exp(-0.5), atol=0.12)


def test_a_recording_is_the_same_at_any_thread_count(simulate):
    settings = RECORDING | {"simulate.dtype": "float64", "simulate.groups": 2}
    one, three = (simulate(settings | {"compute.threads": threads}) for threads in (1, 3))
    for name in ("recording.bin", "group-1/times.npy", "summary.json"):
        assert (one.path / name).read_bytes() == (three.path / name).read_bytes()


def test_a_recording_s_groups_are_the_next_seeds_and_play_to_stdout(simulate, run, tmp_path):
    settings = RECORDING | {"simulate.groups": 2, "simulate.pace": 0}
    both, second = simulate(settings), simulate(RECORDING | {"seed": 2})
    assert np.array_equal(read_frames(both, 8)[:, 4:], read_frames(second, 4))
    assert np.array_equal(np.load(both.path / "group-1/times.npy"), second.times)
    run("simulate", "-o", both.path, "--force", settings=settings)
    with (tmp_path / "played").open("wb") as played:
        run("simulate", "-o", "-", settings=settings, stdout=played)
    assert (tmp_path / "played").read_bytes() == (both.path / "recording.bin").read_bytes()
