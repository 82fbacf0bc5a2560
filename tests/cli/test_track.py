"""Units of separately sorted days are linked into cells."""

import itertools
import shutil

import numpy as np
import probes
import pytest
from helpers import read_table
from neurons import neuron, together

DAYS = ([0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 6], [1, 2, 3, 4, 6, 8])


def make_day(names, day):
    """Each neuron's gain on each wire is off by some 12%, and it fires at another rate."""
    cells = []
    for name in names:
        random = np.random.default_rng([name, day])
        rows, times = neuron(name, 600, size=12 + name)
        chosen = slice(200 * day, 200 * day + random.integers(100, 200))
        gains = random.lognormal(0, 0.12, (4, 1)).astype(np.float32)
        cells.append((rows[chosen] * gains, times[chosen] - times[chosen][0]))
    rows, times, truth = together(*cells)
    return rows, times, np.array(names)[truth - 1]


def neurons_of(labels, truth):
    return {unit: np.bincount(truth[labels == unit]).argmax() for unit in set(labels) - {0}}


@pytest.fixture(scope="module")
def days(sort, fresh_path):
    """Each result, with the neuron of each of its units."""
    made = []
    for day, names in enumerate(DAYS):
        rows, times, truth = make_day(names, day)
        np.save(path := fresh_path(".npy"), times)
        result = sort(rows, {"input.times": path, "input.sample_rate": 30000})
        made.append((result.path, neurons_of(result.labels, truth)))
        assert sorted(made[-1][1].values()) == names
    return made


@pytest.fixture(scope="module")
def track(run, fresh_path):
    def track_results(*results):
        run("track", *results, "-o", out := fresh_path())
        lines = [{key: float(line[key]) for key in line} for line in read_table(out / "tracks.csv")]
        return out, lines

    return track_results


@pytest.fixture(scope="module")
def week(track, days):
    return track(*(path for path, _ in days))


def assert_cells_are_neurons(lines, neurons):
    """`neurons` has, for each session, the neuron of each unit that has one."""
    known = [
        (line["cell"], neurons[int(line["session"]) - 1][line["unit"]])
        for line in lines
        if line["unit"] in neurons[int(line["session"]) - 1]
    ]
    assert len(known) == sum(map(len, neurons))
    for (cell, name), (other_cell, other_name) in itertools.combinations(known, 2):
        assert (cell == other_cell) == (name == other_name)


def test_neurons_that_come_go_and_return(week, days):
    _, lines = week
    assert list(lines[0]) == ["session", "group", "unit", "cell", "probability"]
    assert_cells_are_neurons(lines, [neurons for _, neurons in days])
    assert all(0.5 < line["probability"] <= 1 for line in lines)


def test_another_gain_sample_rate_and_window(sort, track, days):
    rows, _, truth = make_day(DAYS[1], 1)
    other = sort(5 * rows[:, :, 2::2], {"input.sample_rate": 15000, "input.kind": "waveforms"})
    _, lines = track(days[0][0], other.path)
    assert_cells_are_neurons(lines, [days[0][1], neurons_of(other.labels, truth)])


def test_other_neurons_are_not_linked(sort, track, days):
    _, lines = track(days[0][0], sort(make_day(range(10, 16), 0)[0]).path)
    assert len({line["cell"] for line in lines}) == len(lines)


def test_twins_share_the_probability(sort, run, track, days, tmp_path):
    """One neuron's spikes are dealt at random to two units, so either is as likely its partner."""
    path, neurons = days[0]
    unit = next(unit for unit in neurons if neurons[unit] == 3)
    labels = np.load(path / "labels.npy")
    labels[np.flatnonzero(labels == unit)[::2]] = 7
    np.save(tmp_path / "labels.npy", labels)
    run("curate", path, "--from", tmp_path / "labels.npy", "-o", tmp_path / "twins")
    _, lines = track(days[1][0], tmp_path / "twins")
    twins = [line for line in lines if line["session"] == 2 and line["unit"] in (unit, 7)]
    assert [line["probability"] for line in twins] == pytest.approx([0.5, 0.5], abs=0.2)


def test_a_neuron_that_the_sort_cut_in_two_is_followed_by_its_larger_part(sort, track, days):
    rows, _, truth = make_day(DAYS[0], 0)
    result = sort(rows, {"cluster.k": 7, "cluster.method": "kmeans", "input.sample_rate": 30000})
    neurons, counts = neurons_of(result.labels, truth), np.bincount(result.labels)
    assert sorted(set(neurons.values())) == DAYS[0]
    largest = {neurons[unit]: unit for unit in sorted(neurons, key=counts.__getitem__)}
    _, lines = track(result.path, days[0][0])
    assert_cells_are_neurons(lines, [{unit: name for name, unit in largest.items()}, days[0][1]])
    (part,) = (line for line in lines[:7] if line["unit"] not in largest.values())
    assert part["probability"] < 0.1


def test_electrodes_are_told_by_their_labels(sort, track, tmp_path):
    results = []
    for day, numbers in enumerate([(1, 2), (2, 3)]):
        (folder := tmp_path / str(day)).mkdir()
        for number in numbers:
            np.save(folder / f"tt{number}.npy", make_day([0, 1, 2], day)[0])
        first, second = sorted(folder.iterdir())
        results.append(sort(first, None, second).path)
    _, lines = track(*results)
    cells = [{line["cell"] for line in lines if line["group"] == group} for group in (1, 2, 3)]
    assert list(map(len, cells)) == [3, 3, 3] and len(set.union(*cells)) == 9


def test_a_probe_that_has_moved(sort, run, track, tmp_path):
    results, neurons = [], []
    for take, shift in enumerate([0, 33]):
        scene = probes.make_scene(24, 6, 5, lambda *_, shift=shift: shift, take, rate=20)
        result = sort(*probes.save_scene(scene, tmp_path / str(take)))
        scores, units = probes.pair_units(scene.samples, scene.units, result.samples, result.labels)
        neurons.append({unit: name for name, unit in enumerate(units[:5])})  # the last moves off
        assert scores[:5].min() > 0.8
        results.append(result.path)
    assert_cells_are_neurons(track(*results)[1], neurons)
    note = run("track", *results, "-o", tmp_path / "out").stderr
    assert float(note.split(" lies ")[1].split()[0]) == pytest.approx(33, abs=3)


def test_the_curated_units_of_a_real_day_keep_their_cells(sort, track, shared):
    results, found = [], []
    for number in 30, 31, 32:
        result = sort(shared / f"data/axona/DHV_20120602{number}.1")
        cut = (shared / f"data/axona/DHV_20120602{number}mf_1.cut").read_text()
        theirs = np.array(cut.split("spikes:")[1].split()[1:], int)
        results.append(result.path)
        found.append({np.bincount(result.labels[theirs == n]).argmax(): n for n in (1, 2, 3)})
    assert_cells_are_neurons(track(*results)[1], found)


def test_the_page_shows_a_cells_units_side_by_side(week, browser):
    out, lines = week
    browser.open(out / "report.html")
    assert len(browser.each("#cells tbody tr")) == 8
    browser.click("#cells tbody tr:nth-child(2)")
    cell = int(browser.each("#cell h2")[0].split()[1])
    assert browser.each("#cell .controls b") == [
        f"Session {line['session']:.0f}, unit {line['unit']:.0f}"
        for line in lines
        if line["cell"] == cell
    ]
    plots = [label.split(" against")[0] for label in browser.each("#cell canvas", "it.ariaLabel")]
    assert plots == ["Voltage (input units)", "Pairs per 1 ms", "Pairs per 10 ms"] * 3


def test_from_python(sieve, week, days):
    found = sieve.track([path for path, _ in days])
    assert [vars(unit) for unit in found] == [pytest.approx(line, abs=1e-4) for line in week[1]]
    with pytest.raises(sieve.SettingError, match="two or more"):
        sieve.track([days[0][0]])


def test_what_cannot_be_tracked_is_refused(run, sort, days, week, tmp_path):
    first = days[0][0]
    edited = shutil.copytree(first, tmp_path / "edited")
    np.save(edited / "labels.npy", np.load(first / "labels.npy")[::-1])
    for other, message in [
        (sort(neuron(0, 100, channels=2)[0]).path, "channels in group"),
        (sort(np.random.default_rng(0).normal(size=(100, 3))).path, "sorted from features"),
        (edited, "spikesieve curate"),
        (week[0], "is not the result of a sort"),
    ]:
        assert message in run("track", first, other, "-o", tmp_path / "out", status=1).stderr
    assert "never replaced" in run("track", first, edited, "-o", first, "--force", status=1).stderr
    run("track", first, first, "-o", shutil.copytree(week[0], tmp_path / "again"), "--force")
