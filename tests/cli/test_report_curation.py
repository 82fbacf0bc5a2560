"""Merging and labelling in the report, in headless Chromium, and the way back through `curate`."""

import json
import time

import numpy as np
import pytest
from neurons import neuron, together
from numpy.testing import assert_array_equal


@pytest.fixture(scope="module")
def oversplit(sort, run, fresh_path):
    """Units 1 to 4 are four neurons, but the smaller spikes of 2 are unit 5."""
    rows, times, truth = together(*(neuron(seed, 1200, size=16, seconds=20) for seed in range(4)))
    size = np.linalg.norm(rows, axis=(1, 2))
    labels = np.where((truth == 2) & (size < np.median(size[truth == 2])), 5, truth)
    np.save(clock := fresh_path(".npy"), times)
    np.save(mine := fresh_path(".npy"), labels)
    first = sort(rows, {"input.times": clock, "input.sample_rate": 30000, "cluster.k": 4})
    run("curate", first.path, "--from", mine, "-o", out := fresh_path())
    return out


def click(browser, selector):
    browser.each(selector, "it.scrollIntoView({block: 'center'})")
    browser.click(selector)


def choose(browser, selector, text):
    browser.each(selector, f"(it.value = '{text}', it.dispatchEvent(new Event('change')))")


def pick(browser, unit):
    click(browser, f"#units tbody tr:nth-child({unit})")


def save(browser, path):
    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(path.parent))
    click(browser, "#save")
    deadline = time.monotonic() + 60
    while not (path.exists() and path.stat().st_size):
        assert time.monotonic() < deadline, "nothing was saved"
        time.sleep(0.05)
    return json.loads(path.read_text())


def test_decisions_are_saved_and_come_back(run, oversplit, browser, tmp_path):
    from spikeinterface.curation.curation_model import Curation

    browser.open(oversplit / "report.html")
    assert browser.each("#suggestions tbody tr:first-child a") == ["2", "5"]
    click(browser, "#suggestions tbody tr:first-child button")
    pick(browser, 5)
    choose(browser, "#label", "multi-unit")
    pick(browser, 1)
    choose(browser, "#partner", "3")
    click(browser, "#decisions > :nth-child(2) button")  # which undoes that
    pick(browser, 4)
    choose(browser, "#label", "noise")
    assert browser.each("#decisions .grow") == ["merged", "multi-unit", "noise"]
    assert "changed" in browser.each("#save")[0]

    saved = Curation(**save(browser, tmp_path / "curation.json"))
    assert [merge.unit_ids for merge in saved.merges] == [[2, 5]]
    assert "changed" not in browser.each("#save")[0]
    run("curate", oversplit, "--from", tmp_path / "curation.json", "-o", tmp_path / "new")
    before = np.load(oversplit / "labels.npy")
    assert_array_equal(np.load(tmp_path / "new/labels.npy"), np.array([0, 1, 6, 3, 4, 6])[before])
    table = json.loads((tmp_path / "new/model.json").read_text())["unit_table"]
    assert [unit["verdict"] for unit in table[3::2]] == ["noise", "multi-unit"]
    arguments = "--from", tmp_path / "curation.json", "-o", tmp_path / "no"
    assert "report of 5 units" in run("curate", tmp_path / "new", *arguments, status=1).stderr


@pytest.fixture(scope="module")
def recording(sort, two_tetrodes, fresh_path):
    two_tetrodes.tofile(path := fresh_path(".bin"))
    raw = {"format": "raw", "dtype": "int16", "channels": 8, "sample_rate": 25000, "groups": 4}
    return sort(path, {f"input.{key}": value for key, value in (raw | {"gain": 0.5}).items()}).path


def test_a_groups_decisions_go_to_that_group(run, recording, browser, tmp_path):
    browser.open(recording / "group-1/report.html")
    pick(browser, 1)
    choose(browser, "#label", "noise")
    save(browser, path := tmp_path / "curation-group-1.json")
    run("curate", recording, "--from", path, "-o", tmp_path / "new")
    models = (json.loads(path.read_text()) for path in sorted(tmp_path.glob("new/*/model.json")))
    assert [model["unit_table"][0]["verdict"] for model in models] == [None, "noise"]
    wrong = run("curate", recording / "group-0", "--from", path, "-o", tmp_path / "no", status=1)
    assert "report of group 1" in wrong.stderr


def test_the_trace_has_the_spikes_where_they_are_marked(recording, browser):
    folder = recording / "group-1"
    browser.open(folder / "report.html")
    assert browser.each("#trace canvas", "it.ariaLabel") == ["Channel against Time (ms)"]
    values, offsets, labels = (
        np.array(browser.evaluate(f"Array.from(PAGE.trace.{name})"))
        for name in ("values", "offsets", "labels")
    )
    samples, values = np.load(folder / "samples.npy"), values.reshape(4, -1)
    first = samples[0] + round(25000 * browser.evaluate("PAGE.trace.start"))
    within = (samples >= first) & (samples < first + values.shape[1])
    assert len(offsets) > 3 and values.shape[1] == 6250
    assert_array_equal(offsets, samples[within] - first)
    assert_array_equal(labels, np.load(folder / "labels.npy")[within])
    troughs = np.load(folder / "templates.npy").min((1, 2))[labels - 1]
    assert np.median(values.min(0)[offsets] / troughs) == pytest.approx(1, abs=0.12)
