"""`compare`, against SciPy and SpikeInterface."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching
from spikeinterface import comparison, core

RATE = 25000
PRINTED = 5.1e-5
TIMES = np.array([0.01, 0.02, 0.03, 0.04, 0.05, 0.06])
TRUTH = np.array([1, 1, 2, 2, 2, 0])
LABELS = np.array([7, 7, 7, 3, 3, 3])


@pytest.fixture(scope="module")
def save(fresh_path):
    def save_side(content):
        if isinstance(content, str):
            (path := fresh_path(".csv")).write_text(content)
        elif isinstance(content, np.ndarray):
            np.save(path := fresh_path(".npy"), content)
        else:
            path = content
        return path

    return save_side


@pytest.fixture(scope="module")
def compare(run, save):
    """Gives the three tables. A side is an array, a text or a path."""

    def compare_sides(sorting, truth, settings=None):
        stdout = run("compare", save(sorting), save(truth), settings=settings).stdout
        true, found, summary = (
            pd.read_csv(io.StringIO(table), sep=r"\s+") for table in stdout.split("\n\n")
        )
        return true, found, summary.iloc[0]

    return compare_sides


def best_total(hits, true_counts, found_counts):
    agreement = hits / (true_counts[:, None] + found_counts - hits)
    agreement[agreement < 0.5] = 0
    return agreement[linear_sum_assignment(-agreement)].sum()


def assert_scores(tables, hits, truth, labels):
    """Pairings of equal worth may differ, so it checks their worth and each pair's figures."""
    true, found, summary = tables
    units, true_counts = np.unique(truth[truth > 0], return_counts=True)
    assert list(true.true_unit) == list(units)
    found_counts = np.array([np.sum(labels == unit) for unit in found.found_unit], int)
    assert list(found.spikes) == list(found_counts)
    table = np.array([[hits(a, b) for b in found.found_unit] for a in units], float)
    mean = best_total(table, true_counts, found_counts) / len(units)
    assert summary.accuracy == pytest.approx(mean, abs=PRINTED)
    assert true.found_unit[true.found_unit > 0].is_unique
    for row, count in zip(true.itertuples(), true_counts, strict=True):
        both = hits(row.true_unit, row.found_unit) if row.found_unit else 0
        claimed = np.sum(labels == row.found_unit) if row.found_unit else 0
        assert (row.missed, row.extra) == (count - both, claimed - both)
        expected = [both / (count + claimed - both), both / count, both / max(claimed, 1)]
        assert [row.accuracy, row.recall, row.precision] == pytest.approx(expected, abs=PRINTED)


@given(st.integers(0, 2**32), st.integers(1, 9), st.floats(0, 1), st.booleans())
def test_rows_equal_numpy(compare, seed, units, noise, curated):
    random = np.random.default_rng(seed)
    truth = np.append(random.integers(0, units + 1, 200), 1) * 3
    labels = random.integers(-1, units + 2, truth.max() + 1)[truth]
    labels = np.where(random.random(201) < noise / 2, random.integers(0, 12, 201), labels)
    tables = compare(labels, truth, {"compare.curated": str(curated).lower()})
    assert tables[2].matched_by == "rows"
    assert list(tables[1].found_unit) == list(np.unique(labels[labels > 0]))
    if curated:
        truth, labels = truth[truth > 0], labels[truth > 0]
    assert_scores(tables, lambda a, b: np.sum((truth == a) & (labels == b)), truth, labels)


@given(st.integers(0, 2**32), st.integers(1, 8), st.integers(1, 8))
def test_crowded_times_equal_scipy(compare, seed, true_units, found_units):
    """So crowded that every unit agrees with many, and bursts are shorter than the window."""
    random = np.random.default_rng(seed)
    true_samples, samples = random.integers(0, 400, 150), random.integers(0, 400, 140)
    truth, labels = (
        random.integers(1, true_units + 1, 150),
        random.integers(0, found_units + 1, 140),
    )

    def hits(a, b):
        near = np.abs(true_samples[truth == a, None] - samples[labels == b]) <= 10
        return np.sum(maximum_bipartite_matching(csr_matrix(near)) >= 0)

    sides = np.c_[samples / RATE + 80000, labels], np.c_[true_samples / RATE + 80000, truth]
    assert_scores(compare(*sides), hits, truth, labels)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_times_equal_spikeinterface(compare, seed):
    random = np.random.default_rng(seed)
    true_samples = np.cumsum(random.integers(50, 400, 4000))
    truth = random.integers(1, 11, 4000)
    fates = {
        1: [1], 2: [2, 2, 2, 0], 3: [3, 3, 4], 4: [5], 5: [5], 6: [5],
        7: [6, 0, 0], 8: [0], 9: [7, 7, 7, 7, 7, 7, 7, 8], 10: [9],
    }  # fmt: skip
    labels = np.array([random.choice(fates[unit]) for unit in truth])
    samples = (true_samples + random.integers(-11, 12, 4000))[labels > 0]
    labels = labels[labels > 0]

    def sorting(frames, units):
        return core.NumpySorting.from_samples_and_labels([frames], [units], RATE)

    theirs = comparison.compare_sorter_to_ground_truth(
        sorting(true_samples, truth), sorting(samples, labels), exhaustive_gt=True
    )
    sides = np.c_[samples, labels], np.c_[true_samples, truth]
    true, found, summary = compare(*sides, {"input.sample_rate": RATE})
    for name in ["accuracy", "recall", "precision"]:
        expected = theirs.get_performance()[name].to_numpy(float)
        assert list(true[name]) == pytest.approx(expected, abs=PRINTED)
        assert summary[name] == pytest.approx(expected.mean(), abs=PRINTED)
    for chosen, expected in [
        (found["class"] == "well-detected", theirs.get_well_detected_units()),
        (found["class"] == "redundant", theirs.get_redundant_units()),
        (found["class"] == "false-positive", theirs.get_false_positive_units()),
        (found.overmerged == "yes", theirs.get_overmerged_units()),
    ]:
        assert list(found.found_unit[chosen]) == list(expected) != []
    assert {"detected", "partial"} < set(found["class"])


def lines(pattern):
    return "".join(pattern.format(t=t, u=u) + "\n" for t, u in zip(TIMES, LABELS, strict=True))


@pytest.mark.parametrize(
    "sorting",
    [
        LABELS.astype(np.uint8),
        LABELS[None, :].astype(float),
        LABELS[:, None],
        np.c_[TIMES, LABELS],
        np.c_[LABELS, TIMES],
        np.c_[TIMES, LABELS][::-1],
        lines("{u}"),
        "7,7,7,3,3,3\n",
        "Label\r\n" + lines("{u}\r"),
        "\ufeffMy sorting\n\nCluster ID;Time (s)\n" + lines("{u};{t}").replace(".", ","),
        "time\tunit\tprobability\n" + lines("{t}\t{u}\t0.5"),
    ],
    ids=range(11),
)
def test_every_form_of_a_side(compare, sorting):
    true, _, _ = compare(sorting, np.c_[TIMES, TRUTH])
    assert list(true.found_unit) == [7, 3]
    assert list(true.accuracy) == [0.6667, 0.5]


@pytest.mark.parametrize("timed", [False, True])
def test_folders_and_their_files(compare, simulate, sort, timed):
    made = simulate({"simulate.spikes": 1000})
    times = {"input.times": made.path / "times.npy"} if timed else {}
    result = sort(made.waveforms, {"cluster.k": 5, **times})
    expected = compare(result.labels, made.truth)[0]
    assert expected.accuracy.mean() > 0.5
    for side in [result.path, result.path / "spikes.csv"]:
        assert compare(side, made.path)[0].equals(expected)
    assert compare(result.path, result.path)[2].accuracy == 1


def test_the_window_and_separate_times(compare, save):
    settings = {"compare.sorting_times": save(TIMES + 0.001), "compare.truth_times": save(TIMES)}
    summary = compare(TRUTH, TRUTH, settings)[2]
    assert (summary.matched_by, summary.accuracy) == ("times", 0)
    assert compare(TRUTH, TRUTH, {**settings, "compare.by": "rows"})[2].accuracy == 1
    wider = {**settings, "compare.by": "times", "compare.window": 0.001}
    assert compare(TRUTH, TRUTH, wider)[2].accuracy == 1


@pytest.mark.parametrize("by", ["rows", "times"])
def test_a_curated_truth(compare, by):
    settings = {"compare.curated": "true", "compare.by": by}
    true, _, _ = compare(np.c_[TIMES, LABELS], np.c_[TIMES, TRUTH], settings)
    assert list(true.accuracy) == [0.6667, 0.6667]


def test_a_sorting_with_no_units_scores_nothing(compare):
    true, found, summary = compare(0 * LABELS, TRUTH)
    assert (list(true.missed), len(found), summary.accuracy) == ([2, 3], 0, 0)


@pytest.mark.parametrize(
    ("sorting", "truth", "status", "message"),
    [
        (LABELS[:5], TRUTH, 1, "has no times to match its 5 spikes by"),
        (LABELS + 0.5, TRUTH, 1, "row 0 (counting from 0) has the label 7.5"),
        (LABELS * np.nan, TRUTH, 1, "is NaN"),
        (np.ones((6, 3)), TRUTH, 1, "has 3 columns"),
        (LABELS, 0 * TRUTH, 1, "has no unit to score"),
        (np.arange(6000), TRUTH, 1, "over 5000 different labels"),
        (np.c_[TIMES * 100 // 1, LABELS], np.c_[TIMES, TRUTH], 2, "set input.sample_rate"),
        (np.full((5, 2), [0.5, 1]), np.full((3000, 2), [0.5, 1]), 1, "within compare.window"),
    ],
    ids=range(8),
)
def test_bad_input(run, save, sorting, truth, status, message):
    process = run("compare", save(sorting), save(truth), status=status)
    assert message in process.stderr
    assert process.stdout == ""


def test_one_timed_row_is_no_row_of_labels(run, tmp_path):
    (tmp_path / "a.csv").write_text("time,a,b,c\n1,3,5,2\n")
    assert "has 3 columns" in run("compare", *[tmp_path / "a.csv"] * 2, status=1).stderr


def test_bad_usage(run, tmp_path):
    assert "name a sorting and the truth" in run("compare", "a", status=2).stderr
    assert "was also given 'c'" in run("compare", "a", "b", "c", status=2).stderr
    assert "neither labels.npy nor truth.npy" in run("compare", tmp_path, "b", status=1).stderr


@pytest.fixture(scope="module")
def exported(simulate, sort, fresh_path):
    """A result whose rows are not in time order, which those of a .clu are."""
    made, order = simulate({"simulate.spikes": 900}), np.random.default_rng(0).permutation(900)
    np.save(times := fresh_path(".npy"), made.times[order])
    settings = {"input.times": times, "input.sample_rate": 25000, "output.export": "tint,klusters"}
    return sort(made.waveforms[order], settings | {"cluster.k": 4, "input.clock": "steady"})


@pytest.mark.parametrize("pattern", ["tint/*.cut", "klusters/*.clu.*"])
def test_exported_labels_are_read_back(run, exported, tmp_path, pattern):
    (path,) = exported.path.glob(pattern)
    for sides in (exported.path, path), (path, exported.path):
        assert run("compare", *sides).stdout.split()[-7:] == ["rows", *"444", *["1.0000"] * 3]
    run("knn", exported.path, "-o", tmp_path / "own")
    run("knn", exported.path, "-s", f"knn.labels={path}", "-o", tmp_path / "read")
    own, read = (np.load(tmp_path / name / "labels.npy") for name in ("own", "read"))
    assert np.array_equal(own, read)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.cut", "n_clusters: 31\r\n", "save an exact cut"),
        ("A.CUT", "Exact_cut_for: a spikes: 3\n 1 2", "has 3 spikes, but lists 2"),
        ("a.clu.1", "2\n2\n2.5\n", "has no cluster number"),
        ("a.clu", "unit\n2\n", "count of clusters"),
    ],
)
def test_a_damaged_cluster_file(run, exported, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in run("compare", exported.path, tmp_path / name, status=1).stderr


@pytest.mark.parametrize("name", ["spike_clusters.npy", "spike_templates.npy"])
def test_cluster_0_of_kilosort_is_a_unit(compare, tmp_path, name):
    np.save(tmp_path / name, np.array([0, 0, 1, 1, 1, 2]))
    true, found, _ = compare(tmp_path / name, TRUTH)
    assert list(true.accuracy) == [1, 1] and list(found.found_unit) == [1, 2, 3]


def test_zeros_of_unknown_meaning_are_noted(run, save, tmp_path):
    np.save(tmp_path / "labels.npy", TRUTH)
    assert "label 0" not in run("compare", tmp_path, save(LABELS)).stderr
    assert "4 spikes have the label 0" in run("compare", save(TRUTH % 2), tmp_path).stderr
