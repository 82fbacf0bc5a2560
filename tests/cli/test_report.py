"""report.html: its data against NumPy's, its size, and the page itself in headless Chromium."""

import base64
import json
import os
import re

import numpy as np
import pytest
import rigs
from browser import NEXT_FRAME
from helpers import read_table

RATE = 25000
MOST_BYTES = 8e6
SCATTER = "document.querySelector('#scatter canvas').plot"
BRIEFLY = {"cluster.method": "kmeans", "cluster.restarts": 1, "cluster.max_iter": 2}


def unpack(value):
    if "base64" not in value:
        return value
    packed = base64.b64decode(value["base64"] + "==")
    return packed if value["type"] == "text" else np.frombuffer(packed, value["type"])


def data_of(folder):
    text = (folder / "report.html").read_text()
    return json.loads(re.search('id="data">(.*?)</script>', text)[1], object_hook=unpack)


def correlogram(first, second, bin_ms=1):
    """Of times in whole samples, in bins that are closed on the side nearer to 0."""
    lags = np.subtract.outer(second, first).ravel()
    lags = lags[lags != 0] if first is second else lags
    bins = np.abs(lags) // (bin_ms * RATE // 1000)
    return np.bincount(np.where(lags < 0, 49 - bins, 50 + bins)[bins < 50], minlength=100)


def saved(fresh_path, array):
    path = fresh_path(".npy")
    np.save(path, array)
    return path


@pytest.fixture(scope="module")
def spikes(simulate):
    return simulate({"simulate.spikes": 2000, "simulate.units": 5, "simulate.firing_rate": 30})


@pytest.fixture(scope="module")
def tetrode(sort, spikes):
    settings = {"input.times": spikes.path / "times.npy", "input.sample_rate": RATE}
    return sort(spikes.path / "waveforms.npy", settings)


def test_waveforms_and_points_equal_numpys(tetrode, spikes):
    page = data_of(tetrode.path)
    baselines = np.array(tetrode.model["alignment"]["baselines"])[:, None]
    waveforms = spikes.waveforms.reshape(-1, *tetrode.templates.shape[1:]) - baselines
    assert len(page["units"]) == 5
    for unit in page["units"]:
        members = tetrode.labels == unit["number"]
        own = waveforms[members].reshape(members.sum(), -1)
        np.testing.assert_allclose(unit["mean"], own.mean(0), atol=1e-3, equal_nan=False)
        np.testing.assert_allclose(unit["spread"], own.std(0), atol=1e-3, equal_nan=False)
        traces = unit["traces"].reshape(30, 1, -1)
        assert np.abs(traces - own).max(2).min(1).max() < 1e-3
        peaks = np.abs(waveforms[members, unit["peakChannel"]]).max(1)
        assert np.median(np.abs(page["points"]["amplitudes"][members] - peaks)) < 1e-3
        assert np.abs(unit["centre"] - tetrode.features[members].mean(0)).max() < 0.5
        main = unit["mean"].reshape(4, -1)[unit["peakChannel"]]
        assert unit["width"] == pytest.approx(1e3 * main[main.argmin() :].argmax() / RATE)
    assert np.array_equal(page["points"]["labels"], tetrode.labels)
    assert np.array_equal(page["points"]["features"], tetrode.features.ravel())


def test_correlograms_and_neighbours_equal_numpys(sort, fresh_path):
    generator = np.random.default_rng(0)
    samples = generator.choice(20 * RATE, 1500, replace=False)  # in no order
    rows = generator.normal(size=(1500, 3))
    times = saved(fresh_path, 1.7e9 + samples / RATE)
    result = sort(rows, {**BRIEFLY, "cluster.k": 6, "input.times": times})
    units = data_of(result.path)["units"]
    trains = [samples[result.labels == unit["number"]] for unit in units]
    for unit, train, centre in zip(units, trains, result.templates, strict=True):
        assert np.array_equal(unit["correlogram"]["counts"], correlogram(train, train))
        assert np.array_equal(unit["wideCorrelogram"]["counts"], correlogram(train, train, 10))
        lengths = np.diff(np.sort(train)).clip(3) / RATE * 10**1e-4  # off the edges of the bins
        assert np.array_equal(unit["intervals"], np.histogram(lengths, np.logspace(-4, 1, 51))[0])
        counts, edges = np.histogram(train, len(unit["rates"]), (samples.min(), samples.max()))
        assert unit["rates"] == pytest.approx(counts * RATE / np.diff(edges), rel=1e-4)
        nearest = np.argsort(np.linalg.norm(result.templates - centre, axis=1))[1:4]
        assert [other["index"] for other in unit["neighbours"]] == list(nearest)
        for other in unit["neighbours"]:
            expected = correlogram(train, trains[other["index"]])
            assert np.array_equal(other["correlogram"]["counts"], expected)
            assert other["correlogram"]["whole"]


def test_a_rigs_gain_gives_microvolts(sort, tmp_path, browser):
    counts, volts = rigs.make_spikes(200, 4, 32), 1e-7 * np.arange(1, 5)
    header = {"ADBitVolts": " ".join(map(str, volts)), "InputInverted": "True"}
    path = rigs.write_neuralynx(tmp_path / "TT1.ntt", counts, rigs.make_ticks(200, 9000), **header)
    result = sort(path)
    unit = data_of(result.path)["units"][0]
    own = -1e6 * volts[:, None] * counts[result.labels == 1]
    np.testing.assert_allclose(unit["spread"], own.std(0).ravel(), atol=1e-3, equal_nan=False)
    assert np.ptp(unit["mean"].reshape(4, 32) - own.mean(0), axis=1).max() < 1e-3
    amplitude = float(read_table(result.path / "units.csv")[0]["amplitude"])
    assert unit["amplitude"] == pytest.approx(amplitude, 1e-5)
    browser.open(result.path / "report.html")
    assert "Voltage (µV) against Channel (1 ms each)" in browser.each("canvas", "it.ariaLabel")


def test_the_history_is_bounded_and_holds_each_iterations_objective(sort):
    rows = np.random.default_rng(0).normal(size=(300, 2))
    settings = {"cluster.k": 4, "cluster.method": "gmm", "cluster.restarts": 1}
    settings |= {"cluster.tolerance": 0, "compute.precision": "double"}
    history = data_of(sort(rows, {**settings, "cluster.max_iter": 300}).path)["fit"]["history"]
    assert [step[0] for step in history] == list(range(1, 300, 2))
    short = sort(rows, {**settings, "cluster.max_iter": 7})
    assert history[3][1] == pytest.approx(short.summary["objective"], rel=1e-8)


def true_centres(result, truth):
    order = dict.fromkeys(truth[truth > 0])
    return [result.features[truth == unit].mean(0) for unit in order]


def test_true_centres_come_from_a_simulation_or_a_setting(tetrode, spikes, sort, fresh_path):
    def check(result, truth):
        shown = data_of(result.path)["truth"]
        np.testing.assert_allclose(shown, true_centres(result, truth), atol=1e-3, equal_nan=False)

    check(tetrode, spikes.truth)
    again = ("-m", tetrode.path)
    assert data_of(sort(spikes.waveforms, {}, *again).path)["truth"] == []
    halves = spikes.truth % 2 + 7
    check(sort(spikes.waveforms, {"compare.truth": saved(fresh_path, halves)}, *again), halves)

    timed = {"compare.truth": spikes.path, "input.times": saved(fresh_path, spikes.times[::2])}
    check(sort(spikes.waveforms[::2], timed, *again), spikes.truth[::2])
    unmatched = sort(spikes.waveforms[::2], {"compare.truth": spikes.path}, *again)
    assert "no true centres" in unmatched.stderr
    missing = sort(spikes.waveforms, {"compare.truth": fresh_path(".npy")}, *again, status=1)
    assert "No such file" in missing.stderr


def test_each_group_has_its_own_true_centres(sort, spikes, tmp_path):
    paths, truths = [], [spikes.truth[:900], spikes.truth[900:] % 2 + 1]
    for number, rows in enumerate(np.split(spikes.waveforms, [900])):
        paths.append(tmp_path / f"tetrode{number}.npy")
        np.save(paths[-1], rows)
        (tmp_path / f"truth/group-{number}").mkdir(parents=True)
        np.save(tmp_path / f"truth/group-{number}/truth.npy", truths[number])
    settings = {**BRIEFLY, "cluster.k": 2, "compare.truth": tmp_path / "truth"}
    result = sort(paths[0], settings, paths[1])
    for number, truth in enumerate(truths):
        group = type(result)(result.path / f"group-{number}", result)
        shown = data_of(group.path)["truth"]
        np.testing.assert_allclose(shown, true_centres(group, truth), atol=1e-3, equal_nan=False)


def test_a_folder_that_holds_the_truth_is_not_replaced(run, sort, spikes):
    source = spikes.path / "waveforms.npy"
    first = sort(source, {**BRIEFLY, "cluster.k": 2}).path
    again = run("sort", source, "-o", first, "--force", settings={"compare.truth": first}, status=1)
    assert "holds the input labels.npy" in again.stderr


def test_many_spikes_are_sampled_and_a_rare_unit_still_shows(sort, fresh_path):
    generator = np.random.default_rng(0)
    rows = generator.normal(size=(300_000, 2)).astype(np.float32)
    rows[::3000] += 50
    times = saved(fresh_path, np.cumsum(0.003 + generator.exponential(0.01, len(rows))))
    centres = {"cluster.k": 2, "cluster.init": "given", "cluster.centers": [[0, 0], [50, 50]]}
    result = sort(rows, {**BRIEFLY, **centres, "input.times": times})
    page = data_of(result.path)
    assert (result.path / "report.html").stat().st_size < 5e5
    assert np.count_nonzero(page["points"]["labels"] == 2) == 100
    common, rare = (unit["correlogram"] for unit in page["units"])
    assert rare["whole"]
    assert not common["whole"]
    assert not common["counts"][47:53].any()
    # Whole stretches keep the rate of pairs: a spike has 1 / 13 of another in each millisecond.
    assert common["counts"][:20].mean() == pytest.approx(50_000 / 13, rel=0.05)


def test_many_units_and_columns_at_one_time_stay_bounded(sort, fresh_path, browser):
    rows = np.random.default_rng(0).normal(size=(3200, 17, 26)).astype(np.float32)
    settings = {"cluster.k": 520, "cluster.init": "random", "input.kind": "waveforms"}
    settings |= {"pca.method": "none", "input.times": saved(fresh_path, np.zeros(len(rows)))}
    page = sort(rows, {**BRIEFLY, **settings, "cluster.max_iter": 1}).path / "report.html"
    assert page.stat().st_size < MOST_BYTES
    browser.open(page)
    assert len(browser.each("tbody tr")) == 500
    assert "the first 500" in browser.each("#units .note")[0]
    browser.evaluate("location.hash = 'unit-500'")
    for _ in range(3):  # to pick the row, to scroll to it and to fill it
        browser.evaluate(NEXT_FRAME)
    assert browser.each("tbody tr:last-child td:first-child") == ["500"]


def test_the_table_shows_units_csv_and_sorts(tetrode, browser):
    browser.open(tetrode.path / "report.html")
    units = read_table(tetrode.path / "units.csv")

    def column(name):
        return browser.each(f"#units td:nth-child({browser.each('th').index(name) + 1})")

    assert column("SNR") == [f"{float(unit['snr']):.1f}" for unit in units]
    assert column("NN hit") == [f"{float(unit['nn_hit_rate']):.3f}" for unit in units]
    counts = [int(unit["count"]) for unit in units]
    for falling in (False, True):
        browser.click(f"th:nth-child({browser.each('th').index('Spikes') + 1})")
        assert [int(count) for count in column("Spikes")] == sorted(counts, reverse=falling)

    browser.click("tbody tr:nth-child(3)")
    assert browser.each("#unit h2") == [f"Unit {column('Unit')[2]}"]
    browser.click("#ArrowRight")
    assert browser.each("#unit h2") == [f"Unit {column('Unit')[3]}"]
    page, number = data_of(tetrode.path)["units"], int(column("Unit")[3])
    pair = page[number - 1], page[page[number - 1]["neighbours"][0]["index"]]
    line = pair[1]["centre"] - pair[0]["centre"]
    one, other = (tetrode.features[tetrode.labels == unit["number"]] @ line for unit in pair)
    distance = (other.mean() - one.mean()) / np.sqrt((one.var() + other.var()) / 2)
    assert browser.each(".pair figure:last-child .note")[0].endswith(f" = {distance:.1f}")
    labels = browser.each("canvas", "it.ariaLabel")
    assert labels.count("Pairs per 1 ms against Lag (ms)") == 4
    assert "Peak (input units) against Time (s)" in labels
    assert {"Pairs per 10 ms against Lag (ms)", "Intervals against Interval (ms)"} <= set(labels)
    assert browser.each("#peaks canvas", "it.ariaLabel.replace(/\\D/g, '')") == [
        f"{y}{x}" for x in range(4) for y in range(x + 1, 4)
    ]
    assert not [label for label in labels if "undefined" in label or "NaN" in label]


def test_the_scatter_switches_and_zooms(tetrode, browser):
    browser.open(tetrode.path / "report.html")

    def points():
        sizes = f"{SCATTER}.layers.filter(it => it.look.size < 3).map(it => it.xs.length)"
        return sum(browser.evaluate(sizes))

    def image():
        return browser.evaluate(f"{SCATTER}.canvas.toDataURL()")

    assert points() == len(tetrode.labels)
    browser.click(".chip:last-child")
    assert points() == np.count_nonzero(tetrode.labels != 5)
    images = {image()}
    for switch in range(3, 7):
        browser.click(f"#scatter label:nth-child({switch}) input")
        images.add(image())
    assert len(images) == 5

    def span():
        return np.diff(browser.evaluate(f"{SCATTER}.x.ends"))[0]

    whole = span()
    browser.drag(*(browser.point("#scatter canvas", at, at) for at in (0.4, 0.6)))
    assert 0.2 < span() / whole < 0.25
    browser.click("#scatter canvas", count=2)
    assert span() == whole

    choose = "(it.selectedIndex = 2, it.dispatchEvent(new Event('change')))"
    browser.each("#scatter label:first-child select", choose)
    browser.evaluate(NEXT_FRAME)
    assert browser.each("#scatter canvas", "it.ariaLabel") == ["PC 2 against PC 3"]
    browser.click(".neighbour button")
    assert len(browser.each(".chip[aria-pressed=true]")) == 2


def test_a_files_name_stays_text(sort, spikes, tmp_path, browser):
    name = b"<!--<script></script><img src=x onerror=fail()>&amp;\"'\xff\xe2\x80\xa8.npy"
    path = tmp_path / os.fsdecode(name)
    path.parent.mkdir()
    np.save(path, spikes.waveforms[:100])
    browser.open(sort(path).path / "report.html")
    assert browser.each("h1") == [f"{tmp_path}/{name.decode(errors='replace')}"]
    assert "<img src=x" in browser.each("pre")[0]
    assert browser.each("img") == []


@pytest.mark.parametrize(
    ("rows", "heading"),
    [
        (np.zeros((0, 4, 32)), "No units"),
        (np.ones((1, 3)), "Units"),
        (np.random.default_rng(0).normal(size=(200, 1)), "Units"),
    ],
    ids=["no spikes", "one spike", "one feature"],
)
def test_the_smallest_inputs_give_a_page(sort, browser, rows, heading):
    browser.open(sort(rows).path / "report.html")
    assert browser.each("h2")[0] == heading
    assert "Time (s) against Stage" in browser.each("canvas", "it.ariaLabel")
    assert not re.search("NaN|undefined|null", browser.evaluate("document.body.innerText"))


def test_an_arrays_index_leads_to_each_groups_units(simulate, sort, browser):
    rig = simulate({"simulate.kind": "recording", "simulate.groups": 2, "simulate.duration": 5})
    raw = {"format": "raw", "dtype": "int16", "channels": 8, "sample_rate": RATE, "groups": 4}
    result = sort(rig.path / "recording.bin", {f"input.{key}": raw[key] for key in raw})
    browser.open(result.path / "report.html")
    assert browser.each(".tile b") == ["Group 0", "Group 1"]
    assert len(browser.each("tbody tr")) == result.summary["units"]
    browser.click("tbody tr:last-child")
    browser.await_load()
    assert browser.each("#unit h2") == [f"Unit {result.summary['groups'][1]['units']}"]
    page = data_of(result.path / "group-1")
    assert page["units"][0]["channels"] == [4, 5, 6, 7]
    lowest = np.nanquantile(page["points"]["amplitudes"], 0.01)
    assert 0.2 * lowest < page["units"][-1]["threshold"] < 1.2 * lowest


def test_time_that_was_left_out_counts_in_no_duration_or_rate(sort, spikes, browser):
    first, last = spikes.times.min(), spikes.times.max()
    gap = [first + 0.2 * (last - first), first + 0.65 * (last - first)]
    settings = {"input.times": spikes.path / "times.npy", "input.exclude": [gap]}
    result = sort(spikes.waveforms, settings)
    page = data_of(result.path)
    assert page["duration"] == pytest.approx(0.55 * (last - first))
    assert page["gaps"] + first == pytest.approx(gap)
    for unit in page["units"]:
        assert unit["rate"] == pytest.approx(unit["spikes"] / page["duration"])
        assert np.isnan(unit["rates"][len(unit["rates"]) * 2 // 5])
        assert np.nanmean(unit["rates"]) == pytest.approx(unit["rate"], rel=0.15)
    browser.open(result.path / "report.html")
    assert "left out" in browser.each("header .figures span")
