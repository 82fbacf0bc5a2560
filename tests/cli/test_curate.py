"""Corrections come back in, and hold when the curated model sorts more spikes."""

import json
import shutil

import numpy as np
import probes
import pytest
from conftest import Result
from helpers import read_table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

HALF = 1500
RATE = {"input.sample_rate": 25000}


@pytest.fixture(scope="module")
def made(simulate):
    return simulate({"simulate.spikes": 2 * HALF, "simulate.amplitude": 200})


@pytest.fixture(scope="module")
def first(sort, made, fresh_path):
    """Five units, with their exports."""
    np.save(times := fresh_path(".npy"), made.times[:HALF])
    exports = {"input.times": times, "output.export": "phy,klusters,tint"}
    result = sort(made.waveforms[:HALF], RATE | exports)
    assert result.summary["units"] == 5
    return result


@pytest.fixture(scope="module")
def curate(run, fresh_path):
    def curate_result(path, *arguments, **options):
        out = fresh_path()
        process = run("curate", path, "-o", out, *arguments, **options)
        assert out.exists() == (process.returncode == 0)
        return Result(out, process)

    return curate_result


@pytest.fixture
def copy(first, tmp_path):
    return shutil.copytree(first.path, tmp_path / "result")


def verdicts(path):
    return [row["verdict"] for row in read_table(path / "units.csv")]


def corrected(labels, waveforms):
    """Units 1 and 2 are merged into 6, and unit 3 is cut by its size into 7 and 8."""
    size = np.linalg.norm(waveforms.astype(float), axis=(1, 2))
    halves = np.where(size > np.median(size[labels == 3]), 7, 8)
    return np.where(labels == 3, halves, np.where(np.isin(labels, [1, 2]), 6, labels))


def test_corrections_in_phy_hold_offline_and_live(run, sort, curate, made, first, copy):
    phylib = pytest.importorskip("phylib.io.model")
    wanted = corrected(first.labels, made.waveforms[:HALF])
    phy = phylib.load_model(copy / "phy/params.py")
    phy.save_spike_clusters(wanted[np.load(copy / "phy/input_rows.npy")])
    phy.save_metadata("group", {4: "noise", 5: "good", 6: "mua"})
    phy.close()
    later = made.waveforms[HALF:]
    uncurated = sort(later, None, "-m", copy)
    assert "phy: has corrections that the model lacks" in uncurated.stderr

    curated = curate(copy, "--from", copy / "phy")
    assert_array_equal(curated.labels, wanted)
    table = curated.model["unit_table"]
    assert [unit["parents"] for unit in table] == [[]] * 5 + [[1, 2], [3], [3]]
    assert [unit["verdict"] for unit in table[3:6]] == ["noise", None, "multi-unit"]
    assert [len(unit["components"]) for unit in table] == [0, 0, 0, 1, 1, 2, 1, 1]
    agreement = curated.summary["curation"]["agreement"]
    assert agreement[:6] == [None] * 3 + [1.0] * 3 and min(agreement[6:]) > 0.8

    result = sort(later, None, "-m", curated.path)
    assert result.model == curated.model
    assert verdicts(result.path)[3:6] == ["noise", "good", "multi-unit"]
    right, was_cut = result.labels == corrected(uncurated.labels, later), uncurated.labels == 3
    assert right[~was_cut].all()
    assert right[was_cut].mean() > 0.75  # the cut goes through the middle of one neuron
    drifted = sort(later * np.float32([1.12, 0.88, 1.06, 0.94])[:, None], None, "-m", curated.path)
    assert "moved to follow" in drifted.stderr
    assert np.mean(drifted.labels[was_cut] == result.labels[was_cut]) > 0.8
    records = {"input.format": "binary", "input.dtype": "float32"}
    live = run("stream", "-m", curated.path, settings=records, stdin=later.astype("f4").tobytes())
    assert_array_equal(
        [int(line.split(",")[3]) for line in live.stdout.splitlines()], result.labels
    )


def test_two_neurons_in_one_component_are_told_apart_later(sort, curate, made, tmp_path):
    lumped = sort(made.waveforms[:HALF], {"cluster.k": 3})
    np.save(tmp_path / "labels.npy", made.truth[:HALF] + 3)
    curated = curate(lumped.path, "--from", tmp_path / "labels.npy")
    later = sort(made.waveforms[HALF:], None, "-m", curated.path)
    assert np.mean(later.labels == made.truth[HALF:] + 3) > 0.99


def test_a_split_undoes_a_merge(curate, first):
    merged = curate(first.path, "--label", "2=good", "--merge", "2,4", "--label", "6=mua")
    assert_array_equal(merged.labels, np.where(np.isin(first.labels, [2, 4]), 6, first.labels))
    amplitudes = [float(unit["amplitude"]) for unit in read_table(merged.path / "units.csv")]
    assert list(np.flatnonzero(np.isnan(amplitudes)) + 1) == [2, 4]
    assert verdicts(merged.path)[1::2] == ["noise", "noise", "multi-unit"]
    assert merged.summary["curation"]["edits"][1:] == [["merge", "2,4"], ["label", "6=mua"]]
    again = curate(merged.path, "--split", "6", "-s", "output.export=tint")
    assert_array_equal(again.labels, np.array([0, 1, 7, 3, 8, 5])[first.labels])
    assert_array_equal(again.times, first.times)
    assert list(again.path.glob("tint/*.cut"))


@pytest.mark.parametrize("form", ["npy", "clu", "folder", "in place"])
def test_labels_are_kept_exactly(curate, made, first, copy, form):
    wanted = corrected(first.labels, made.waveforms[:HALF]).astype(np.int32)
    wanted[wanted == 5] = 0
    (clu,) = copy.glob("klusters/*.clu.*")
    np.savetxt(clu, np.r_[7, wanted + 1], "%d")
    np.save(copy / ("labels.npy" if form == "in place" else "mine.npy"), wanted)
    source = {"npy": copy / "mine.npy", "clu": clu, "folder": clu.parent}.get(form)
    curated = curate(copy, *(["--from", source] if source else []))
    assert_array_equal(curated.labels, wanted)
    discarded = curated.model["unit_table"][8]
    assert (discarded["verdict"], discarded["parents"]) == ("noise", [5])


@settings(max_examples=12)
@given(st.lists(st.integers(0, 12), min_size=6, max_size=6), st.integers(0, 400))
def test_any_labels_are_kept_and_give_a_sound_model(
    sort, curate, made, first, fresh_path, numbers, scrambled
):
    wanted = np.array(numbers, np.int32)[first.labels]
    wanted[:scrambled] = np.random.default_rng(scrambled).integers(0, 13, scrambled)
    np.save(path := fresh_path(".npy"), wanted)
    curated = curate(first.path, "--from", path)
    assert_array_equal(curated.labels, wanted)
    again = sort(made.waveforms[:HALF], None, "-m", curated.path)
    kept = np.flatnonzero(wanted > 0)
    assert np.sum(again.labels[kept] != wanted[kept]) <= 1.5 * scrambled + 3


def test_a_verdict_edited_in_a_spreadsheet(curate, copy):
    lines = (copy / "units.csv").read_text().replace(",", ";").splitlines()
    lines[2] = lines[2].replace("good", "Noise")
    (copy / "units.csv").write_text("\ufeff" + "\r\n".join([lines[0], *lines[:0:-1]]))
    table = curate(copy).model["unit_table"]
    assert [unit["verdict"] for unit in table] == [None, "noise", None, None, None]


def test_the_curation_format_of_spikeinterface(curate, first, tmp_path):
    from spikeinterface.curation.curation_model import Curation

    quality = {"label_options": ["good", "MUA"], "exclusive": True}
    curation = Curation(
        format_version="2",
        unit_ids=[1, 2, 3, 4, 5],
        label_definitions={"quality": quality},
        manual_labels=[{"unit_id": unit, "labels": {"quality": ["MUA"]}} for unit in (1, 2)],
        merges=[{"unit_ids": [1, 2]}],
        splits=[{"unit_id": 3, "indices": [list(range(40))]}],
        removed=[5],
    )
    (tmp_path / "curation.json").write_text(curation.model_dump_json())
    curated = curate(first.path, "--from", tmp_path / "curation.json")
    wanted = np.array([0, 6, 6, 8, 4, 5])[first.labels]
    wanted[np.flatnonzero(first.labels == 3)[:40]] = 7
    assert_array_equal(curated.labels, wanted)
    assert verdicts(curated.path)[3:6] == ["good", "noise", "multi-unit"]


def test_a_sequence_of_curations_agrees_with_spikeinterface(sieve, curate, first, tmp_path):
    from spikeinterface.curation import apply_curation
    from spikeinterface.curation.curation_model import SequentialCuration

    quality = {"quality": {"label_options": ["good", "noise"], "exclusive": True}}
    steps = [
        {
            "unit_ids": [1, 2, 3, 4, 5],
            "manual_labels": [{"unit_id": 3, "labels": {"quality": ["noise"]}}],
            "merges": [{"unit_ids": [1, 2], "new_unit_id": 20}],
            "splits": [{"unit_id": 3, "indices": [list(range(9, 40))], "new_unit_ids": [31, 30]}],
        },
        {"unit_ids": [4, 5, 20, 30, 31], "merges": [{"unit_ids": [20, 31], "new_unit_id": 40}]},
    ]
    common = {"format_version": "2", "label_definitions": quality}
    curation = SequentialCuration(curation_steps=[common | step for step in steps])
    (tmp_path / "curation.json").write_text(curation.model_dump_json())
    curated = sieve.curate(first.path, tmp_path / "out", source=[tmp_path / "curation.json"])

    def trains(sorting):
        return {tuple(sorting.get_unit_spike_train(unit)) for unit in sorting.unit_ids} - {()}

    theirs = apply_curation(sieve.load_sorting(first.path), curation)
    assert trains(sieve.load_sorting(tmp_path / "out")) == trains(theirs)
    rest = curated.labels[first.labels == 3][0]
    assert curated.units[rest - 1].verdict == "noise"


def test_a_new_cluster_does_not_take_the_number_of_a_silent_unit(
    sort, curate, made, first, tmp_path
):
    kept = first.labels != 5
    np.save(tmp_path / "times.npy", first.times[kept])
    exported = RATE | {"input.times": tmp_path / "times.npy", "output.export": "phy"}
    result = sort(made.waveforms[:HALF][kept], exported, "-m", first.path)
    clusters = np.load(path := result.path / "phy/spike_clusters.npy")
    np.save(path, np.where(np.isin(clusters, [1, 2]), clusters.max() + 1, clusters))
    curated = curate(result.path, "--from", path.parent)
    assert_array_equal(curated.labels, np.array([0, 6, 6, 3, 4])[result.labels])


def test_groups_of_equally_many_spikes_get_their_own_files(sort, curate, made, tmp_path):
    for number in 1, 2:
        np.save(tmp_path / f"tt{number}.npy", made.waveforms[600 * number :][:600])
    result = sort(tmp_path / "tt1.npy", None, tmp_path / "tt2.npy")
    before = [np.load(result.path / f"group-{number}/labels.npy") for number in (1, 2)]
    np.save(tmp_path / "mine.npy", wanted := np.where(before[1] == 2, 1, before[1]) + 10)
    curated = curate(result.path, "--from", tmp_path / "mine.npy")
    assert_array_equal(np.load(curated.path / "group-1/labels.npy"), before[0])
    assert_array_equal(np.load(curated.path / "group-2/labels.npy"), wanted)
    np.save(tmp_path / "mine.npy", np.arange(600) % 3)
    assert "several" in curate(result.path, "--from", tmp_path / "mine.npy", status=1).stderr


def test_a_recording_of_two_groups(run, sort, curate, two_tetrodes, tmp_path):
    two_tetrodes.tofile(tmp_path / "rec.bin")
    raw = {"input.format": "raw", "input.dtype": "int16", "input.channels": 8, "input.groups": 4}
    result = sort(tmp_path / "rec.bin", raw | RATE | {"output.export": "phy"})
    before = [np.load(result.path / f"group-{group}/labels.npy") for group in (0, 1)]
    units = [group["units"] for group in result.summary["groups"]]
    clusters, groups, rows = (
        np.load(result.path / f"phy/{name}.npy")
        for name in ("spike_clusters", "input_groups", "input_rows")
    )
    clusters[(groups == 1) & (rows < 60)] = clusters.max() + 1
    np.save(result.path / "phy/spike_clusters.npy", clusters)
    largest = np.bincount(before[0]).argmax()
    curated = curate(result.path, "--split", f"0:{largest}", "--from", result.path / "phy")
    after = [np.load(curated.path / f"group-{group}/labels.npy") for group in (0, 1)]
    assert set(after[0][before[0] == largest]) == {units[0] + 1, units[0] + 2}
    assert_array_equal(after[1], np.r_[[units[1] + 1] * 60, before[1][60:]])
    assert "left out" not in run("export", curated.path, "phy").stderr
    assert "different groups" in curate(result.path, "--merge", "0:1,1:1", status=1).stderr
    assert "GROUP:UNIT" in curate(result.path, "--split", "1", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--merge 1", 2, "two or more units"),
        ("--merge 1,9", 2, "numbered from 1 to 5"),
        ("--merge 1,2 --split 1", 1, "merged or split already"),
        ("--merge 1,2 --label 1=good", 1, "label the new unit"),
        ("--label 1=fine", 2, "give UNIT=VERDICT"),
        ("--from short.npy", 1, "has 10 spikes, but the result has 1500"),
        ("--from other.json", 1, "names the unit 12"),
        ("--from .", 1, "not a phy folder"),
        ("-s input.path=other.npy", 1, "is not the data"),
    ],
)
def test_what_does_not_fit_is_refused(curate, made, first, tmp_path, arguments, status, message):
    np.save(tmp_path / "short.npy", np.ones(10, np.int32))
    np.save(tmp_path / "other.npy", made.waveforms[HALF:])
    (tmp_path / "other.json").write_text(json.dumps({"unit_ids": [1, 12]}))
    assert message in curate(first.path, *arguments.split(), status=status, cwd=tmp_path).stderr


def test_the_earlier_result_is_never_replaced(run, copy):
    process = run("curate", copy, "--merge", "1,2", "-o", copy, "--force", status=1)
    assert "never replaced" in process.stderr


def test_from_python(sieve, first, tmp_path):
    result = sieve.curate(first.path, tmp_path / "out", merge=[[1, 2]], label={6: "noise"})
    assert_array_equal(result.labels, np.array([0, 6, 6, 3, 4, 5])[first.labels])
    assert result.units[5].verdict == "noise"


def test_time_that_was_left_out_stays_out(run, sort, curate, made):
    times = {
        "input.times": made.path / "times.npy",
        "input.time_range": "(5, 40)",
        "input.exclude": "((10, 20))",
    }
    result = sort(made.path / "waveforms.npy", times)
    curated = curate(result.path)
    run("export", curated.path, "tint")
    for name in "units.csv", "intervals.csv", "spikes.csv":
        assert (curated.path / name).read_bytes() == (result.path / name).read_bytes()


def test_a_dense_probe(run, sort, curate, tmp_path):
    """Two neurons are merged and a third is cut by its size, and that holds on another take."""
    takes = [probes.make_scene(20, 5, 4, take=take, rate=30) for take in (0, 1)]
    first, later = (probes.save_scene(take, tmp_path / str(i)) for i, take in enumerate(takes))
    result = sort(*first)
    plain = sort(*later, "-m", result.path)
    assert result.summary["units"] == 5
    middle = np.median(result.amplitudes[result.labels == 3])

    def correct(sorting):
        halves = np.where(sorting.amplitudes > middle, 7, 8)
        return np.where(sorting.labels == 3, halves, np.array([0, 6, 6, 3, 4, 0])[sorting.labels])

    np.save(tmp_path / "labels.npy", wanted := correct(result))
    curated = curate(result.path, "--from", tmp_path / "labels.npy", "--label", "4=noise")
    assert_array_equal(curated.labels, wanted)
    assert_array_equal(curated.samples, result.samples)
    assert [unit["parents"] for unit in curated.model["unit_table"][5:]] == [[1, 2], [3], [3]]
    larger, smaller = np.abs(curated.templates[6:]).max((1, 2))
    assert larger > np.abs(result.templates[2]).max() > smaller
    assert (curated.path / "run.prm").read_text() == (result.path / "run.prm").read_text()
    run("export", curated.path, "phy")

    again = sort(*later, "-m", curated.path)
    right = again.labels == correct(plain)
    assert right[plain.labels != 3].all() and right[plain.labels == 3].mean() > 0.75
    assert verdicts(again.path)[:5] == ["noise"] * 5

    np.save(curated.path / "labels.npy", np.where(wanted == 8, 7, wanted).astype(np.int32))
    undone = curate(curated.path, "--split", "6")
    assert undone.summary["curation"]["agreement"][6:] == [1, None, 1, 1]


def test_a_probes_spikes_are_kept_where_another_processor_finds_others(run, sort, curate, tmp_path):
    """Rounding decides a few spikes the other way. Here one is moved in the recording instead."""
    scene = probes.make_scene(20, 5, 4, rate=30)
    path, reading = probes.save_scene(scene, tmp_path / "scene")
    result = sort(path, reading)
    gaps = np.diff(result.samples)
    lone = result.samples[1:-1][np.minimum(gaps[:-1], gaps[1:]) > 150]

    def move_spikes(count):
        frames = scene.frames.copy()
        for sample in lone[:count]:
            frames[sample - 40 : sample + 80] = np.roll(frames[sample - 40 : sample + 80], 30, 0)
        frames.tofile(path)

    move_spikes(1)
    curated = curate(result.path, "--merge", "1,2")
    assert_array_equal(curated.samples, result.samples)
    assert_array_equal(curated.labels, np.array([0, 6, 6, 3, 4, 5])[result.labels])
    assert np.allclose(*(own.amplitudes[result.labels > 2] for own in (curated, result)), atol=0.01)

    move_spikes(20)
    refused = run("curate", result.path, "--merge", "1,2", "-o", tmp_path / "out", status=1)
    assert "does not give the spikes" in refused.stderr
