"""Sorting dense probes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import one_core, read_table
from probes import NOISE, RATE, are_near, make_scene, pair_units, paired, save_scene, swing


def test_every_neuron_is_one_unit_whatever_its_sign(still, still_result):
    accuracies, labels = paired(still, still_result)
    assert accuracies.min() > 0.97
    assert np.isin(still_result.labels, labels).mean() > 0.98
    assert np.all(np.diff(still_result.samples) >= 0)


def test_spikes_that_collide_are_both_found(sort_scene):
    scene = make_scene(channels=20, neurons=8, seconds=8, rate=50)
    result = sort_scene(scene)
    labels = paired(scene, result)[1]
    found = []
    for unit, label in enumerate(labels):
        own = scene.samples[scene.units == unit]
        colliding = own[are_near(own, scene.samples[abs(scene.units - unit) == 1], 10)]
        found.extend(are_near(colliding, result.samples[result.labels == label], 4))
    assert len(found) > 100
    assert np.mean(found) > 0.95


def test_what_a_large_spike_leaves_beyond_its_template_is_no_unit(sort_scene):
    scene = make_scene(24, neurons=0, seconds=6)
    samples = np.cumsum(np.random.default_rng(0).integers(200, 1500, 120))
    lags = np.arange(-16, 56)[:, None]
    depths = scene.contacts[:, 1]
    spike = -50 * np.exp(-((lags / 2.5) ** 2) / 2 - ((depths - 60) / 25) ** 2 / 2)
    late = 7 * np.exp(-(((lags - 40) / 2.5) ** 2) / 2 - ((depths - 200) / 20) ** 2 / 2)
    frames = scene.frames.copy()
    frames[samples[:, None] + lags.T] += (NOISE * (spike + late)).astype("<i2")
    result = sort_scene(scene.with_frames(frames))
    assert result.model["probe"]["templates"]["echoes"] > 0
    assert result.samples == pytest.approx(samples, abs=1)
    again = sort_scene(scene.with_frames(frames), None, "-m", result.path)
    assert np.array_equal(again.samples, result.samples)


def test_a_spike_that_two_templates_share_is_counted_once(sort_scene, run, tmp_path):
    scene = make_scene(32, neurons=0, seconds=6)
    samples = np.cumsum(np.random.default_rng(0).integers(200, 1500, 120))
    lags = np.arange(-16, 32)[:, None]
    depths = scene.contacts[:, 1]
    spike = sum(
        -size * np.exp(-(((lags - lag) / 2.5) ** 2) / 2 - ((depths - depth) / 15) ** 2 / 2)
        for size, lag, depth in [(16, 0, 20), (12, 4, 290)]
    )
    frames = scene.frames.copy()
    frames[samples[:, None] + lags.T] += (NOISE * spike).astype("<i2")
    result = sort_scene(scene.with_frames(frames))
    assert np.sum(result.labels == 0) == len(samples)
    assert result.samples[result.labels > 0] == pytest.approx(samples, abs=1)
    run("export", result.path, "phy", "-o", tmp_path)
    run("curate", result.path, "--from", tmp_path / "phy", "-o", tmp_path / "curated")
    assert np.array_equal(np.load(tmp_path / "curated/labels.npy"), result.labels)


def test_the_result_says_where_each_unit_lies(still, still_result):
    labels = paired(still, still_result)[1]
    table = read_table(still_result.path / "units.csv")
    templates, channels = still_result.templates, still_result.template_channels
    assert templates.shape[:2] == channels.shape
    assert still_result.features.shape == (len(still_result.labels), 12)
    for place, label in zip(still.places, labels, strict=True):
        row = table[label - 1]
        assert abs(float(row["depth"]) - place[1]) < 8
        assert abs(float(row["x"]) - place[0]) < 10
        assert np.hypot(*(still.contacts[int(row["channel"])] - place)) < 20
        assert row["verdict"] == "good"
        assert abs(np.median(still_result.amplitudes[still_result.labels == label]) - 1) < 0.05
        heights = np.abs(templates[label - 1]).max(axis=1)
        assert np.hypot(*(still.contacts[channels[label - 1, heights.argmax()]] - place)) < 20
        assert float(row["amplitude"]) == pytest.approx(heights.max())


def test_a_still_probe_is_given_no_motion(still_result):
    assert still_result.motion.shape == (24, 2)
    assert np.all(still_result.motion == 0)


def test_the_threads_change_no_byte(still, still_result, sort_scene):
    again = sort_scene(still, {"compute.threads": 3})
    for name in ("labels.npy", "samples.npy", "features.npy", "templates.npy", "model.json"):
        assert (again.path / name).read_bytes() == (still_result.path / name).read_bytes()


def test_batches_on_two_cards_change_no_byte(still, still_result, on_mocks, fresh_path):
    path, reading = save_scene(still, fresh_path())
    result = on_mocks(path, reading | {"compute.device": "gpu"}, cards="AA")
    assert result.summary["devices"]["apply"] == "gpu"
    assert np.array_equal(result.labels, still_result.labels)
    assert np.array_equal(result.templates, still_result.templates)


@pytest.mark.parametrize("failure", [1, 30], ids=["in a pass", "in a search"])
def test_the_cpu_goes_on_where_a_card_fails(still, on_mocks, fresh_path, failure):
    """With one core, even this recording goes to the card."""
    path, reading = save_scene(still, fresh_path())
    with one_core():
        result = on_mocks(path, reading, failure=failure)
    assert result.stderr.count("the work goes to the CPU") == 1
    assert result.summary["devices"]["apply"] == "cpu"
    assert paired(still, result)[0].min() > 0.97


def test_motion_is_measured_and_corrected(moving, moving_result):
    assert paired(moving, moving_result)[0].min() > 0.95
    times = (np.arange(40) + 0.5) / 2
    errors = moving_result.motion.mean(axis=1) - swing(times, 155)
    assert errors.std() < 2


def test_motion_can_be_left_alone(moving, sort_scene):
    short = moving.with_frames(moving.frames[: 6 * RATE])
    assert np.all(sort_scene(short, {"motion.correct": "false"}).motion == 0)


def test_a_small_shank_s_motion_is_corrected(sort_scene):
    scene = make_scene(16, neurons=5, seconds=20, motion=swing)
    result = sort_scene(scene)
    assert np.ptp(result.motion) == pytest.approx(np.ptp(swing(np.arange(0, 20, 0.5), 75)), abs=3)
    assert paired(scene, result)[0].min() > 0.95


def test_a_still_shank_is_a_probe_but_its_model_of_one_site_still_applies(sort_scene):
    scene = make_scene(8, neurons=2, seconds=6)
    result = sort_scene(scene)
    assert "probe" in result.model and paired(scene, result)[0].min() > 0.97
    one_site = sort_scene(scene, {"motion.correct": "false"})
    again = sort_scene(scene, None, "-m", one_site.path)
    assert "probe" not in again.model and np.array_equal(again.labels, one_site.labels)
    assert "probe" not in sort_scene(make_scene(4, neurons=1, seconds=2)).model


@pytest.mark.parametrize("silent", [0.5, 1], ids=["at first", "throughout"])
def test_small_shanks_are_probes_unless_one_never_varies(sort_scene, silent):
    scene = make_scene(8, neurons=2, seconds=3)
    other = scene.frames.copy()
    other[: int(silent * len(other))] = 0
    contacts = np.r_[scene.contacts, scene.contacts + np.array([250, 0])]
    both = replace(scene, frames=np.c_[scene.frames, other], contacts=contacts)
    model = json.loads((sort_scene(both).path / "group-0" / "model.json").read_text())
    assert ("probe" in model) == (silent < 1)


def test_a_sample_of_a_long_recording_gives_its_motion_and_a_rare_neuron(sort_scene):
    def drift(seconds, depth):
        return 8 * np.sin(seconds / 20)

    scene = make_scene(10, neurons=3, seconds=200, motion=drift, rate=[60, 0.25, 60])
    result = sort_scene(scene)
    assert paired(scene, result)[0].min() > 0.9
    assert np.std(result.motion[:, 0] - drift(np.arange(0.25, 200, 0.5), 0)) < 1.5


def test_a_model_repeats_its_own_sort(moving, moving_result, sort_scene):
    again = sort_scene(moving, None, "-m", moving_result.path)
    for name in ("labels.npy", "samples.npy", "motion.npy", "model.json"):
        assert (again.path / name).read_bytes() == (moving_result.path / name).read_bytes()


def test_a_model_finds_its_units_in_a_recording_with_other_motion(
    moving, moving_result, sort_scene
):
    other = make_scene(neurons=10, seconds=6, motion=lambda seconds, _: 14 - seconds, take=1)
    accuracies, labels = paired(other, sort_scene(other, None, "-m", moving_result.path))
    assert accuracies.min() > 0.9
    assert np.array_equal(labels, paired(moving, moving_result)[1])


@pytest.mark.parametrize(("offset", "speed"), [(0, 0), (-13, 0), (22, 2)])
def test_a_model_of_still_tissue_follows_it_elsewhere(
    still, still_result, sort_scene, offset, speed
):
    other = make_scene(seconds=5, motion=lambda seconds, _: offset + speed * seconds, take=1)
    result = sort_scene(other, None, "-m", still_result.path)
    accuracies, labels = paired(other, result)
    assert accuracies[:-1].min() > 0.9  # the last may have left the probe
    assert np.array_equal(labels, paired(still, still_result)[1])
    assert np.median(result.motion) == pytest.approx(offset + speed * 2.5, abs=2)


def test_a_model_of_other_neurons_is_remarked_on(still_result, sort_scene):
    result = sort_scene(make_scene(neurons=0, seconds=3), None, "-m", still_result.path)
    assert "only 0 of the model's 8 large units" in result.stderr


def test_a_neuron_that_was_silent_gets_a_new_unit(run, sort_scene, tmp_path):
    """It lies between two others, whose templates would otherwise take its spikes."""
    before = make_scene(20, 11, 4, rate=20, silent=[5])
    after = make_scene(20, 11, 4, rate=20, take=1)
    first = sort_scene(before)
    run("curate", first.path, "--merge", "1,2", "-o", tmp_path / "curated")
    for model, number in (first.path, 11), (tmp_path / "curated", 12):
        result = sort_scene(after, None, "-m", model)
        assert f"unit {number} is new" in result.stderr
        accuracies, labels = paired(after, result)
        assert accuracies[2:].min() > 0.9
        assert list(labels[2:]) == [3, 4, 5, number, 6, 7, 8, 9, 10]
    assert np.array_equal(sort_scene(after, None, "-m", result.path).labels, result.labels)


def test_a_model_refuses_other_neurons(still, still_result, sort_scene):
    other = still.with_frames(-still.frames[: 4 * RATE, np.arange(32) ^ 1])
    assert "another animal" in sort_scene(other, None, "-m", still_result.path, status=1).stderr


def test_a_model_refuses_another_scale(still, still_result, sort_scene):
    louder = still.with_frames(4 * still.frames[:RATE])
    assert "4 times the scale" in sort_scene(louder, None, "-m", still_result.path, status=1).stderr


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("sites", "columns", 32),
        ("sites", "neighbours", 5),
        ("sites", "noise", 0),
        ("templates", "sites", -1),
        ("templates", "rates", 0),
        ("motion", "shifts", "far"),
    ],
)
def test_a_damaged_model_is_refused(still, still_result, sort_scene, tmp_path, part, field, value):
    model = still_result.model
    model["probe"][part][field][0] = value
    (tmp_path / "model.json").write_text(json.dumps(model))
    refusal = sort_scene(still.with_frames(still.frames[:100]), None, "-m", tmp_path, status=1)
    assert f"{part}.{field}" in refusal.stderr


def test_bad_channels_and_artefacts_are_left_out(still, sort_scene):
    frames = still.frames.copy()
    frames[:, 5] = 100
    frames[:, 20] += np.random.default_rng(0).normal(0, 10 * NOISE, len(frames)).astype("<i2")
    gains = np.random.default_rng(1).choice([-1, 1], 32) * np.linspace(3000, 6000, 32)
    frames[3 * RATE : 3 * RATE + 10] += gains.astype("<i2")
    result = sort_scene(still.with_frames(frames))
    assert "left out as dead: 5\n" in result.stderr
    assert "left out as noisy: 20\n" in result.stderr
    assert not np.isin(result.template_channels, [5, 20]).any()
    assert not np.any(abs(result.samples - 3 * RATE) < 20)
    assert paired(still, result)[0].min() > 0.95


def test_channels_that_fail_part_of_the_way_through_are_left_out(still, sort_scene):
    frames = still.frames.copy()
    frames[7 * RATE :, 14] = 100
    frames[10 * RATE :, 22] = np.random.default_rng(0).normal(0, 10 * NOISE, 2 * RATE)
    result = sort_scene(still.with_frames(frames))
    assert "left out as dead: 14\n" in result.stderr
    assert "left out as noisy: 22\n" in result.stderr
    assert paired(still, result)[0].min() > 0.95


@pytest.mark.parametrize(("channels", "period"), [(32, 6 * RATE), (32, RATE // 50), (20, RATE)])
def test_artefacts_do_not_change_the_calibration(still, still_result, sort_scene, channels, period):
    """They are 150 deviations high, with signs that alternate from one channel to the next."""
    frames = still.frames[: 3 * RATE].copy()
    spoilt = (np.arange(len(frames)) - 1000) % period < 10
    frames[spoilt, -channels:] += 150 * NOISE * (1 - 2 * (np.arange(channels, dtype="<i2") % 2))
    result = sort_scene(still.with_frames(frames))
    assert "left out" not in result.stderr
    found, clean = result.model["probe"], still_result.model["probe"]
    for field in "noise", "spatial":
        difference = np.subtract(found["sites"][field], clean["sites"][field])
        assert np.linalg.norm(difference) < 0.1 * np.linalg.norm(clean["sites"][field])
    bases = [np.reshape(model["templates"]["shared_basis"], (12, -1)) for model in (found, clean)]
    assert bases[0][0] @ bases[1][0] > 0.99


def test_a_spike_that_covers_a_short_shank_is_not_an_artefact(sort_scene):
    scene = make_scene(8, neurons=0, seconds=6)
    samples = np.cumsum(np.random.default_rng(0).integers(200, 1500, 120))
    lags = np.arange(-16, 32)[:, None]
    distances = np.hypot(*(scene.contacts - (12, 35)).T)
    spike = -60 * np.exp(-((lags / 2.5) ** 2) / 2) / (1 + (distances / 35) ** 2) ** 1.5
    scene.frames[samples[:, None] + lags.T] += (NOISE * spike).astype("<i2")
    result = sort_scene(scene)
    assert result.samples[result.labels > 0] == pytest.approx(samples, abs=1)
    assert result.summary["units"] == 1


@pytest.mark.parametrize(
    ("size", "gains", "blanked"),
    [
        (35, np.ones(16), True),
        (200, np.linspace(0.5, 1, 16) * (-1) ** np.arange(16), True),
        (9, np.linspace(0.4, 1, 16), False),
    ],
    ids=["alike", "huge", "small and uneven"],
)
def test_artefacts_on_a_short_shank_are_no_neuron(sort_scene, size, gains, blanked):
    scene = make_scene(16, neurons=3, seconds=8)
    samples = np.cumsum(np.random.default_rng(0).integers(500, 3000, 80))
    lags = np.arange(-16, 32)[:, None]
    pulse = -size * gains * np.exp(-((lags / 2.5) ** 2) / 2)
    scene.frames[samples[:, None] + lags.T] += (NOISE * pulse).astype("<i2")
    result = sort_scene(scene)
    accuracy, labels = paired(scene, result)
    assert accuracy.min() > 0.9
    units = read_table(result.path / "units.csv")
    assert {int(unit["unit"]) for unit in units if unit["verdict"] == "good"} == set(labels)
    assert bool(read_table(result.path / "intervals.csv")) == blanked
    assert are_near(samples, result.samples, 8).mean() == pytest.approx(
        0 if blanked else 1, abs=0.05
    )


def test_excluded_time_has_no_spikes_and_is_listed(still, sort_scene):
    short = still.with_frames(still.frames[: 6 * RATE])
    result = sort_scene(short, {"input.exclude": [[2, 3]]})
    assert not np.any((result.times > 2) & (result.times < 3))
    assert np.sum(result.times > 3) > 200
    (interval,) = read_table(result.path / "intervals.csv")
    assert (float(interval["start"]), float(interval["stop"])) == pytest.approx((2, 3))


def test_the_order_of_the_channels_does_not_matter(still, sort_scene):
    order = np.random.default_rng(0).permutation(32)
    scene = replace(still, frames=still.frames[:, order].copy(), contacts=still.contacts[order])
    assert paired(scene, sort_scene(scene))[0].min() > 0.97


def test_channels_above_the_brain_are_left_out(sort_scene):
    scene = make_scene(40, neurons=2, seconds=2)
    random = np.random.default_rng(0)
    frames = scene.frames + random.normal(0, NOISE, (2 * RATE, 1)).astype("<i2")
    frames[:, 32:] = random.normal(0, NOISE, (2 * RATE, 8))
    assert "outside the brain: 32 to 39\n" in sort_scene(scene.with_frames(frames)).stderr


def test_a_recording_that_is_mostly_zeros_is_sorted_where_it_is_not(still, sort_scene):
    frames = np.zeros_like(still.frames)
    frames[: 4 * RATE] = still.frames[: 4 * RATE]
    result = sort_scene(still.with_frames(frames))
    assert result.samples.max() < 4 * RATE + 50
    early = still.samples < 4 * RATE
    accuracies = pair_units(still.samples[early], still.units[early], result.samples, result.labels)
    assert accuracies[0].mean() > 0.9


@pytest.mark.parametrize("seconds", [0.1, 2])
def test_noise_gives_a_result_with_no_units(sort_scene, seconds):
    scene = make_scene(neurons=0, seconds=seconds)
    result = sort_scene(scene)
    assert result.labels.shape == (0,)
    assert result.summary["units"] == 0
    assert sort_scene(scene, None, "-m", result.path).labels.shape == (0,)


@pytest.mark.parametrize("frames", [np.zeros((RATE, 32), "<i2"), np.eye(32, dtype="<i2")])
def test_a_recording_with_no_noise_to_measure_is_refused(still, sort_scene, frames):
    assert "measure their noise" in sort_scene(still.with_frames(frames), status=1).stderr


def test_the_number_of_units_cannot_be_given(still, sort_scene):
    short = still.with_frames(still.frames[:100])
    assert "set cluster.k to auto" in sort_scene(short, {"cluster.k": 8}, status=2).stderr


def test_the_report_shows_places_motion_and_footprints(moving, moving_result, browser):
    browser.open(moving_result.path / "report.html")
    table = read_table(moving_result.path / "units.csv")
    places = browser.evaluate("PAGE.units.map(unit => [...unit.centre])")
    expected = [[float(row["x"]), float(row["depth"])] for row in table]
    np.testing.assert_allclose(places, expected, atol=0.06, equal_nan=False)
    shifts = browser.evaluate("[...PAGE.probe.motion.levels.at(-1).shifts]")
    assert np.array_equal(shifts, moving_result.motion[:, -1])
    times = browser.evaluate("[...PAGE.probe.motion.times]") + moving_result.times[0]
    assert times == pytest.approx((np.arange(len(shifts)) + 0.5) * 20 / len(shifts), abs=1e-3)

    plot, unit = "document.querySelector('#map canvas').plot", paired(moving, moving_result)[1][4]
    x, y = places[unit - 1]
    left, top = browser.evaluate(f"[{plot}.x.pixel({x}), {plot}.y.pixel({y})]")
    corner = browser.point("#map canvas", 0, 0)
    browser.drag(*[{"x": corner["x"] + left, "y": corner["y"] + top}] * 2)
    assert browser.each("#unit h2") == [f"Unit {unit}"]
    curves = browser.each("#footprint canvas", "it.plot.layers.map(({ys}) => [...ys])")[0]
    largest = curves[np.ptp(curves, axis=1).argmax()]
    assert abs(largest[0] - moving.places[4, 1]) < 15
    text = browser.evaluate("document.body.innerText")
    assert not [word for word in ("NaN", "undefined", "null") if word in text]
