"""Saving a model, and applying it with -m."""

import copy
import functools
import json
import operator
import shutil

import numpy as np
import pytest
from helpers import assert_same_result, read_table
from hypothesis import given
from hypothesis import strategies as st


@pytest.fixture(scope="module")
def spikes(simulate):
    return simulate({"simulate.spikes": 1500, "simulate.units": 3})


@pytest.fixture(scope="module")
def fitted(sort, spikes):
    return sort(spikes.waveforms)


@pytest.fixture(scope="module")
def moving(simulate):
    return simulate({"simulate.spikes": 8000, "simulate.units": 3, "simulate.drift": 0.8})


@pytest.fixture(scope="module")
def drifting(sort, moving):
    result = sort(moving.waveforms, {"input.times": moving.path / "times.npy"})
    assert result.model["drift"]["epochs"] > 2
    return result


@pytest.fixture(scope="module")
def apply_text(sort, spikes, fresh_path):
    def apply(text, status):
        path = fresh_path(".json")
        path.write_text(text)
        result = sort(spikes.waveforms[:20], None, "-m", path, status=status)
        assert result.path.exists() or f"{path}: " in result.stderr or "takes" in result.stderr
        return result

    return apply


def edited(model, place, value):
    model = copy.deepcopy(model)
    functools.reduce(operator.getitem, place[:-1], model)[place[-1]] = value
    return json.dumps(model)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize(
    "settings",
    [
        *({"cluster.method": method} for method in ["tmix", "gmm", "kmeans"]),
        *({"cluster.k": 3, "cluster.method": method} for method in ["tmix", "gmm", "kmeans"]),
        *({"cluster.k": 4, "cluster.covariance": c} for c in ["diagonal", "tied", "spherical"]),
        {"cluster.k": 3, "pca.method": "none", "cluster.covariance": "diagonal"},
        {"cluster.k": 3, "pca.method": "nipals", "pca.whiten": "false", "pca.components": 3},
        {"cluster.k": 3, "align.enabled": "false", "align.polarity": "both"},
        {"cluster.k": 3, "input.kind": "features", "cluster.method": "kmeans"},
        {"input.kind": "features", "pca.components": 5},
    ],
    ids=str,
)
def test_a_model_repeats_its_own_result(sort, spikes, settings, precision):
    first = sort(spikes.waveforms, {**settings, "compute.precision": precision})
    assert_same_result(first, sort(spikes.waveforms, None, "-m", first.path))


def test_a_spherical_variance_is_stored_once(sort):
    rows = np.random.default_rng(1).normal(0, 3, (400, 20))
    result = sort(rows, {"input.kind": "features", "cluster.method": "kmeans", "cluster.k": 3})
    variance = np.mean((rows - result.templates[result.labels - 1]) ** 2)
    np.testing.assert_allclose(result.model["mixture"]["covariances"], [[variance]] * 3, rtol=1e-2)


@pytest.mark.parametrize("method", ["tmix", "gmm", "kmeans"])
@pytest.mark.parametrize("k", ["auto", 1])
@pytest.mark.parametrize("rows", [[0], [0] * 50, range(10)], ids=["one", "identical", "ten"])
def test_a_model_of_hardly_anything_loads(sort, spikes, rows, k, method):
    data = spikes.waveforms[list(rows)]
    first = sort(data, {"cluster.k": k, "cluster.method": method, "input.channels": 4})
    assert_same_result(first, sort(data, None, "-m", first.path))


def test_drift_is_followed_only_where_there_are_times(sort, moving, drifting):
    timed = {"input.times": moving.path / "times.npy"}
    assert_same_result(drifting, sort(moving.waveforms, timed, "-m", drifting.path / "model.json"))

    untimed = sort(moving.waveforms, None, "-m", drifting.path)
    last = moving.times >= drifting.model["drift"]["edges"][-1]
    assert np.array_equal(untimed.labels[last], drifting.labels[last])
    assert not np.array_equal(untimed.labels, drifting.labels)


def with_times(sort, fresh_path, waveforms, times, model):
    np.save(path := fresh_path(".npy"), times)
    return sort(waveforms, {"input.times": path}, "-m", model)


@pytest.mark.parametrize("part", [slice(1, None), slice(1, 4000), slice(3000, 5000, 3)], ids=str)
def test_any_part_of_the_fitted_session_follows_its_drift(sort, fresh_path, moving, drifting, part):
    result = with_times(sort, fresh_path, moving.waveforms[part], moving.times[part], drifting.path)
    assert result.summary["drift_session"] == 1
    assert np.array_equal(result.labels, drifting.labels[part])


def test_another_day_whose_clock_starts_again_gets_the_final_state(
    sort, run, fresh_path, moving, drifting
):
    waveforms, times = moving.waveforms[-800:], moving.times[:800]
    result = with_times(sort, fresh_path, waveforms, times, drifting.path)
    assert result.summary["drift_session"] == 0
    assert np.array_equal(result.labels, sort(waveforms, None, "-m", drifting.path).labels)

    lines = "".join(
        f"{time:.9f}," + ",".join(map(str, row.ravel())) + "\n"
        for time, row in zip(times, waveforms, strict=True)
    )
    answers = run("stream", "-m", drifting.path, "-s", "stream.timestamps=true", stdin=lines).stdout
    live = [int(line.split(",")[3]) for line in answers.splitlines()]
    assert np.array_equal(live[5:], result.labels[5:])


def test_each_session_is_known_on_its_own_clock(sort, fresh_path, moving, drifting):
    thirds = np.array_split(np.arange(8000), 3)
    starts = [moving.times[rows[0]] for rows in thirds]
    sessions = [
        [0, moving.times[rows[-1]] - start, start]
        for rows, start in zip(thirds, starts, strict=True)
    ]
    (path := fresh_path(".json")).write_text(
        edited(drifting.model, ["drift", "sessions"], sessions)
    )
    for number, (rows, start) in enumerate(zip(thirds, starts, strict=True), 1):
        result = with_times(
            sort, fresh_path, moving.waveforms[rows], moving.times[rows] - start, path
        )
        assert result.summary["drift_session"] == number
        assert np.mean(result.labels == drifting.labels[rows]) > 0.999


def test_a_stored_verdict_overrides_the_measured_one(sort, spikes, fitted, fresh_path):
    def verdicts(result):
        return [(row["verdict"], row["reason"]) for row in read_table(result.path / "units.csv")]

    model = fitted.model
    model["unit_table"][0]["verdict"], model["unit_table"][1]["verdict"] = "noise", "good"
    (path := fresh_path(".json")).write_text(json.dumps(model))
    few = sort(spikes.waveforms[:20], None, "-m", path)
    assert verdicts(fitted)[0][0] == "good" != verdicts(few)[2][0]
    assert verdicts(few)[:2] == [("noise", "curated"), ("good", "")]
    assert few.model == model


def test_drift_along_the_rows_is_repeated(sort, moving):
    first = sort(moving.waveforms)
    assert first.model["drift"]["clock"] == "rows"
    assert_same_result(first, sort(moving.waveforms, None, "-m", first.path))


def test_units_keep_their_numbers_and_rows(sort, spikes):
    first = sort(spikes.waveforms, {"cluster.k": 3})
    later = sort(spikes.waveforms[first.labels == 3], None, "-m", first.path)
    assert set(later.labels) == {3}
    rows = [line.split(",")[:2] for line in (later.path / "units.csv").read_text().splitlines()]
    assert rows[1:] == [["1", "0"], ["2", "0"], ["3", str(len(later.labels))]]
    assert later.model == first.model


@pytest.mark.parametrize("count", [0, 1, 300])
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
def test_any_layout_and_any_count(sort, spikes, fitted, count, flat, transposed):
    data = spikes.waveforms[:count]
    expected = sort(data, {"input.channels": 4}, "-m", fitted.path)
    data = data.transpose(0, 2, 1) if transposed else data
    result = sort(data.reshape(count, 128) if flat else data.copy(), None, "-m", fitted.path)
    assert len(result.labels) == count
    assert_same_result(expected, result)
    assert_same_result(expected, sort(None, None, "-p", result.path / "run.prm"))


def test_the_axes_of_a_square_array(sort, simulate):
    data = simulate({"simulate.spikes": 300, "simulate.channels": 16, "simulate.samples": 16})
    first = sort(data.waveforms, {"cluster.k": 5, "input.layout": "side_by_side"})
    for stored in [data.waveforms, data.waveforms.transpose(0, 2, 1).copy()]:
        result = sort(stored, None, "-m", first.path)
        assert_same_result(first, result)
        assert_same_result(first, sort(None, None, "-p", result.path / "run.prm"))


@pytest.mark.parametrize("shape", [(4, 31), (2, 64), (1, 127), (8, 32)])
def test_another_shape_is_refused(sort, fitted, shape):
    message = sort(np.ones((5, *shape)), None, "-m", fitted.path, status=1).stderr
    assert f"{shape[0]} x {shape[1]}" in message
    assert "takes 4 x 32" in message


def test_settings_that_contradict_the_model_are_refused(sort, spikes, fitted):
    flat = spikes.waveforms.reshape(-1, 128)
    assert "2 x 64" in sort(flat, {"input.channels": 2}, "-m", fitted.path, status=1).stderr
    assert (
        "input.kind" in sort(flat, {"input.kind": "features"}, "-m", fitted.path, status=2).stderr
    )


def test_an_applied_run_describes_itself(sort, spikes):
    first = sort(spikes.waveforms, {"cluster.k": 3, "compute.precision": "double"})
    result = sort(spikes.waveforms, {"cluster.k": 7}, "-m", first.path)
    settings = (result.path / "run.prm").read_text()
    assert f'model = "{first.path}/model.json"' in settings
    assert 'precision = "double"' in settings
    assert "cluster = " not in settings
    assert "are ignored" in result.stderr
    summary = result.summary
    assert (summary["units"], summary["iterations"], summary["device"]) == (3, 0, "cpu")
    assert summary["converged"] is summary["objective"] is None


@pytest.mark.parametrize("name", ["", "model.json"])
def test_force_spares_the_model(run, spikes, fitted, name):
    before = (fitted.path / "model.json").read_bytes()
    arguments = [spikes.path / "waveforms.npy", "-m", fitted.path / name, "-o", fitted.path]
    assert "holds the input model.json" in run("sort", *arguments, "--force", status=1).stderr
    assert (fitted.path / "model.json").read_bytes() == before


@pytest.mark.parametrize("shape", [(0, 4, 32), (0, 32), (0, 3)])
def test_no_rows_give_an_empty_result(sort, shape):
    result = sort(np.zeros(shape, np.float32))
    assert result.summary["spikes"] == result.summary["units"] == result.model["units"] == 0
    assert len(result.labels) == len(result.features) == len(result.templates) == 0
    assert_same_result(result, sort(None, None, "-p", result.path / "run.prm"))
    assert (
        "has no units" in sort(np.ones((2, *shape[1:])), None, "-m", result.path, status=1).stderr
    )


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format"], "other", 'format must be "spikesieve model"'),
        (["format_version"], 3, "format_version is 3"),
        (["channels"], 10**12, "channels must be a whole number"),
        (["features"], 129, "features must be a whole number from 1 to 128"),
        (["alignment"], None, "alignment.enabled is missing"),
        (["alignment", "peak"], 32, "alignment.peak must be"),
        (["alignment", "width"], -1, "alignment.width must be"),
        (["centre"], [0], "centre must be a list of 128 numbers"),
        (["centre", 5], float("nan"), "is not valid JSON at line 1"),
        (["basis"], None, "basis must be"),
        (["basis", 1, 2], 1e39, "basis[1][2] must be"),
        (["mixture", "components"], 10**6, "mixture.weights must be a list of 1000000"),
        (["unit_table"], [], "unit_table must be a list of 3 units"),
        (["unit_table", 1, "number"], 1, "unit_table[1].number must be"),
        (["unit_table", 0, "components"], [99], "unit_table[0].components must be"),
        (["unit_table", 0, "components"], [0, 0], "unit_table[0].components must be"),
        (["unit_table", 0, "components"], [0.5], "unit_table[0].components must be"),
        (["unit_table", 0, "components"], [], "some unit has component"),
        (["unit_table", 2, "verdict"], "fine", "unit_table[2].verdict must be"),
        (["unit_table", 1, "parents"], [2], "unit_table[1].parents must be"),
        (["mixture", "weights", 1], -0.1, "mixture.weights[1] must be"),
        (["mixture", "freedom"], -1, "mixture.freedom must be"),
        (["mixture", "covariances", 1, 0], -1, "mixture.covariances[1] must be"),
        (["mixture", "covariances", 1, 1], 1e9, "mixture.covariances[1] must be"),
        (["drift", "epochs"], 33, "drift.epochs must be"),
        (["drift", "edges", 0], 1e9, "drift.edges must be in rising order"),
        (["drift", "sessions"], [], "drift.sessions must be"),
        (["drift", "paths", 0], [], "drift.paths must be"),
    ],
)
def test_a_damaged_field_is_named(apply_text, drifting, place, value, message):
    assert message in apply_text(edited(drifting.model, place, value), 1).stderr


def test_a_symmetric_covariance_must_still_be_positive(apply_text, fitted):
    size = fitted.model["features"]
    saddle = (2 - np.eye(size)).ravel().tolist()
    text = edited(fitted.model, ["mixture", "covariances", 0], saddle)
    assert "positive definite" in apply_text(text, 1).stderr


@pytest.mark.parametrize("text", ["", " ", "[]", "null", "{}", "\0" * 64, "seed = 1;", "{} {}"])
def test_what_is_no_model_is_refused(apply_text, text):
    assert "use model.json as a sort wrote it" in apply_text(text, 1).stderr


def test_no_field_may_be_missing_or_doubled(apply_text, drifting):
    model = drifting.model
    for key in model.keys() - {"spikesieve", "version", "spacing"}:
        text = json.dumps({name: value for name, value in model.items() if name != key})
        assert key in apply_text(text, 1).stderr.split(".json: ")[1]
    assert "duplicate" in apply_text('{"units": 1, ' + json.dumps(model)[1:], 1).stderr


@pytest.mark.parametrize("command", ["sort", "stream", "export"])
@pytest.mark.parametrize("message", ["is cut short", "weights must be", "use a newer one"])
def test_every_command_names_a_spoilt_model(run, spikes, fitted, tmp_path, command, message):
    folder = shutil.copytree(fitted.path, tmp_path / "result")
    texts = {
        "is cut short": json.dumps(fitted.model)[:-1],
        "weights must be": edited(fitted.model, ["mixture", "weights"], "even"),
        "use a newer one": '{"format": "spikesieve model", "format_version": 3}',
    }
    (folder / "model.json").write_text(texts[message])
    arguments = {
        "sort": [spikes.path / "waveforms.npy", "-m", folder],
        "stream": ["-m", folder],
        "export": [folder, "tint"],
    }
    process = run(command, *arguments[command], "-o", tmp_path / "out", status=1)
    assert f"{folder}/model.json: " in process.stderr and message in process.stderr
    assert not any((tmp_path / "out").glob("*"))


def test_a_model_saved_by_an_editor_loads(apply_text, fitted):
    text = "\ufeff" + json.dumps(fitted.model, indent=4, sort_keys=True).replace("\n", "\r\n")
    assert apply_text(text, 0).model == fitted.model


@given(st.floats(0.001, 0.999))
def test_a_model_cut_anywhere_is_refused(apply_text, fitted, share):
    text = (fitted.path / "model.json").read_text()
    assert "is cut short" in apply_text(text[: int(share * len(text))], 1).stderr


@given(st.data(), st.sampled_from([None, True, "x", [], {}, -1, 0, 1, 1e-300, 1e30, 1e300]))
def test_no_edit_crashes(apply_text, drifting, data, value):
    place, node = [], drifting.model
    while isinstance(node, dict | list):
        place.append(data.draw(st.sampled_from(list(node if isinstance(node, dict) else [0]))))
        node = node[place[-1]]
    result = apply_text(edited(drifting.model, place, value), None)
    assert result.stderr.startswith("spikesieve: ")
    if result.path.exists():
        assert "nan" not in (result.path / "spikes.csv").read_text()
