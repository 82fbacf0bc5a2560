"""sweep: its table against single sorts and NumPy, its reuse, its resuming, and its page."""

import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import rigs
from helpers import raw_settings, read_table
from probes import make_scene, save_scene, swing
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

BLOBS = "simulate = { kind = blobs; spikes = 300; units = 3; }; cluster.method = kmeans;\n"


@pytest.fixture
def sweep(run, tmp_path):
    """sweep(text) runs that .prm file into one folder, and adds the table's `rows`."""

    def run_sweep(text, *arguments, **options):
        (tmp_path / "grid.prm").write_text(text)
        process = run("sweep", tmp_path / "grid.prm", "-o", tmp_path / "out", *arguments, **options)
        table = tmp_path / "out" / "sweep.csv"
        if table.exists():
            process.rows = read_table(table)
        return process

    return run_sweep


def column(process, name):
    return [row[name] for row in process.rows]


def test_runs_that_share_stages_equal_single_sorts(sweep, sort, run, root):
    data = root / "data" / "tetrode"
    process = sweep(
        f'input.path = "{data}/waveforms.npy"; cluster.restarts = 1;'
        "sweep = { pca.components = (3, 6); seed = 1..2; cluster = { k = (4, auto); }; };"
    )
    assert column(process, "cluster.k") == ["4", "auto"] * 4
    assert sorted(column(process, "reused")) == [""] + ["read"] * 3 + ["read pca"] * 4
    assert process.stderr.count("taken as waveforms") == 1
    for row in process.rows:
        settings = {key: row[key] for key in ("pca.components", "seed", "cluster.k")}
        alone = sort(data / "waveforms.npy", {**settings, "cluster.restarts": 1})
        assert float(row["objective"]) == pytest.approx(alone.summary["objective"], rel=1e-11)
        assert int(row["iterations"]) == alone.summary["iterations"]
        assert int(row["units"]) == alone.summary["units"]
        assert f"{float(row['accuracy']):.3f}" in run("compare", alone.path, data).stdout


def test_the_error_of_the_centres_equals_numpys(sweep, sort, root, tmp_path):
    data = root / "data" / "six-means"
    points, truth = np.load(data / "waveforms.npy"), np.load(data / "truth.npy")
    means = np.array([points[truth == unit].mean(axis=0) for unit in range(1, 7)])

    def error(centres):
        squares = cdist(means, centres, "sqeuclidean")
        return np.sqrt(squares[linear_sum_assignment(squares)].mean())

    base = f'input.path = "{data}/waveforms.npy"; cluster.method = kmeans;'
    process = sweep(
        base + "cluster = { init = random; restarts = 4; }; sweep.cluster.k = (4, 6, 8);"
    )
    settings = {"cluster.method": "kmeans", "cluster.init": "random", "cluster.restarts": 4}
    for row in process.rows:
        centres = sort(
            data / "waveforms.npy", {**settings, "cluster.k": row["cluster.k"]}
        ).templates
        assert float(row["centre_error"]) == pytest.approx(error(centres), rel=1e-3)

    start = [[0, 0], [1, 1], [2, 2], [9, 9]]
    shutil.rmtree(tmp_path / "out")
    sweep(base + f"sweep.cluster.centers = ({start});")
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("out/*/*.json"))
    assert len(record["details"]["errors"]) == record["iterations"] + 1
    assert record["details"]["errors"][0] == pytest.approx(error(start), rel=1e-4)


def test_a_simulated_recording_is_scored_over_its_groups(sweep, tmp_path):
    simulation = "simulate = { kind = recording; groups = 2; duration = 15; units = 2; };"
    process = sweep(simulation + "sweep.detect.threshold = (5, 500);")
    found, none = map(float, column(process, "accuracy"))
    assert found > 0.9
    assert none == 0
    assert sorted(os.listdir(tmp_path / "out")) == ["spikesieve-runs", "sweep.csv", "sweep.html"]


def test_runs_that_share_a_recording_s_crossings_equal_single_sorts(sweep, simulate, sort):
    made = simulate({"simulate.kind": "recording", "simulate.duration": 8, "simulate.units": 3})
    path, settings = made.path / "recording.bin", raw_settings(4, 25000)
    keys = "".join(f"{key} = {value};" for key, value in settings.items())
    process = sweep(
        f'input.path = "{path}"; {keys}'
        "sweep = { pca.components = (3, 6); detect.threshold = (4, 9); };"
    )
    assert sorted(column(process, "reused")) == ["", "read"] + ["read crossings"] * 2
    for row in process.rows:
        varied = {key: row[key] for key in ("pca.components", "detect.threshold")}
        alone = sort(path, settings | varied).summary
        assert (int(row["spikes"]), int(row["units"])) == (alone["spikes"], alone["units"])
        assert float(row["objective"]) == pytest.approx(alone["objective"], rel=1e-8)


def test_runs_that_share_a_probe_s_first_pass_equal_runs_that_do_not(sweep, tmp_path):
    scene = make_scene(channels=20, neurons=5, seconds=10, motion=swing)
    path, settings = save_scene(scene, tmp_path / "probe")
    np.save(tmp_path / "probe" / "labels.npy", scene.units + 1)
    np.save(tmp_path / "probe" / "times.npy", scene.samples / settings["input.sample_rate"])
    settings |= {"input.path": path, "compare.truth": path.parent, "motion.correct": True}
    keys = "".join(f"{key} = {json.dumps(value, default=str)};" for key, value in settings.items())

    def records(seeds):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        sweep(f"{keys} sweep.seed = {seeds};")
        found = (json.loads(path.read_text()) for path in tmp_path.glob("out/*/*.json"))
        return {record["reused"]: record for record in found}

    shared, alone = records("(1, 2)")["read crossings"], records("(2)")[""]
    assert alone["accuracy"] > 0.8
    assert alone["details"]["cloud"]["values"]  # the spikes' features
    for name in ("spikes", "units", "accuracy", "recall", "precision", "details"):
        assert shared[name] == alone[name], name


def test_runs_that_share_filtered_traces_equal_single_sorts(sweep, simulate, sort, tmp_path):
    """The noise of one wire rises across a border between stretches, which is then scanned again.
    Another wire freezes, and the last stretch ends in a flush."""
    made = simulate({"simulate.kind": "recording", "simulate.duration": 21, "simulate.units": 3})
    frames = np.fromfile(made.path / "recording.bin", "<i2").reshape(-1, 4)
    noise = np.random.default_rng(0).normal(0, 1.6 * frames[:, 0].std(), 175_000)
    frames[100_000:275_000, 0] += noise.astype("<i2")
    frames[400_000:410_000, 2] = 77
    frames.tofile(path := tmp_path / "recording.bin")
    settings = raw_settings(4, 25000)
    keys = "".join(f"{key} = {value};" for key, value in settings.items())
    process = sweep(f'input.path = "{path}"; {keys} sweep = {{ detect.threshold = (4, 6); }};')
    for row in process.rows:
        alone = sort(path, settings | {"detect.threshold": row["detect.threshold"]})
        assert "frozen" in alone.stderr
        assert int(row["spikes"]) == alone.summary["spikes"]
        assert float(row["objective"]) == pytest.approx(alone.summary["objective"], rel=1e-8)


def test_finished_runs_are_kept_until_something_changes(sweep, tmp_path):
    points = np.random.default_rng(0).normal(size=(100, 2))
    np.save(tmp_path / "points.npy", points)
    base = 'input.path = "points.npy"; cluster.method = kmeans;'
    first = sweep(base + "sweep.cluster.k = 2..3;")
    grown = sweep(base + "sweep.cluster.k = (4, 3, 2);")
    assert "2 of the 3 runs are kept" in grown.stderr
    assert grown.rows[:0:-1] == first.rows

    next(tmp_path.glob("out/*/*.json")).write_text('{"status": "do')
    assert "2 of the 3 runs are kept" in sweep(base + "sweep.cluster.k = 2..4;").stderr
    assert "are kept" not in sweep(base + "sweep.cluster.k = 2..4;", "--force").stderr
    assert "are kept" not in sweep(base + "sweep.cluster.k = 2..4; seed = 2;").stderr
    np.save(tmp_path / "points.npy", 2 * points)
    changed = sweep(base + "sweep.cluster.k = 2..3;")
    assert float(changed.rows[0]["objective"]) == pytest.approx(
        4 * float(first.rows[0]["objective"])
    )


def test_a_changed_companion_counts_and_a_log_beside_it_does_not(sweep, tmp_path):
    (tmp_path / "day").mkdir()
    ticks = rigs.make_ticks(200, 900)
    rigs.write_klusters(tmp_path / "day/rat", 1, rigs.make_spikes(200, 4, 32), ticks)
    grid = 'cluster.k = 2; sweep.input.path = ("day", "day/rat.spk.1");'
    sweep(grid)
    (tmp_path / "day/job.log").write_text("started")
    assert "2 of the 2 runs are kept" in sweep(grid).stderr
    np.savetxt(tmp_path / "day/rat.res.1", 2 * ticks, "%d")
    assert "are kept" not in sweep(grid).stderr


def test_new_samples_behind_an_unchanged_header_are_sorted_again(sweep, simulate, tmp_path):
    made = simulate({"simulate.kind": "recording", "simulate.duration": 2})
    frames = np.fromfile(made.path / "recording.bin", np.int16).reshape(-1, 4)
    stream = rigs.write_open_ephys(tmp_path / "day", frames, np.arange(len(frames)))
    grid = f'input.path = "{stream.parents[1]}/structure.oebin"; sweep.cluster.k = 2;'
    assert int(sweep(grid).rows[0]["spikes"]) > 20
    half = np.memmap(stream / "continuous.dat", np.int16, "r+").reshape(2, -1)
    half[1] = half[0]
    half.flush()
    os.utime(stream / "continuous.dat")
    assert "are kept" not in sweep(grid).stderr


def test_directions_have_no_error_of_the_centres(sweep):
    process = sweep(BLOBS + "cluster.k = 3; sweep.cluster.metric = (euclidean, cosine);")
    assert [bool(error) for error in column(process, "centre_error")] == [True, False]


def test_a_killed_sweep_resumes(sweep, program, tmp_path):
    text = BLOBS + "cluster.k = 3; sweep.seed = 1..30;"
    (tmp_path / "grid.prm").write_text(text)
    with subprocess.Popen([program, "sweep", "grid.prm", "-o", "out"], cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob("out/*/[0-9a-f]*.json")):
            time.sleep(0.001)
        process.send_signal(signal.SIGKILL)
    finished = len(list(tmp_path.glob("out/spikesieve-runs/[0-9a-f]*.json")))
    resumed = sweep(text)
    assert f"{finished} of the 30 runs are kept" in resumed.stderr
    assert column(resumed, "status") == ["done"] * 30
    assert not list(tmp_path.glob("out/.*"))


def test_the_rest_go_on_after_a_failed_or_unavailable_run(sweep):
    grid = "sweep = { compute.device = (gpu, cpu); cluster.k = (301, 3); };"
    process = sweep(BLOBS + grid, status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert column(process, "status") == ["unavailable", "unavailable", "failed", "done"]
    assert "1 of the 4 runs are marked as failed: " + process.rows[2]["message"] in process.stderr
    assert process.rows[2]["seconds"] == ""


def test_the_command_line_pins_a_key(sweep):
    grid = "sweep = { cluster.k = 2..4; size = ({ simulate.spikes = 50; seed = 3; }, {}); };"
    process = sweep(BLOBS + grid, settings={"cluster.k": 5, "simulate.spikes": 70})
    assert [(row["size"], row["units"], row["spikes"]) for row in process.rows] == [
        ("1", "5", "70"),
        ("2", "5", "70"),
    ]
    assert process.rows[0]["objective"] != process.rows[1]["objective"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1;", "nothing to vary"),
        ("sweep = (1, 2);", "line 1: sweep is a group"),
        ("sweep = {\ncluster.kk = (1, 2); };", "line 2: unknown key 'cluster.kk'"),
        ("sweep.cluster.k = (1, 2.5);", "cluster.k must be auto or a whole number"),
        ("sweep.cluster.k = 5..2;", "not '5..2'"),
        ("sweep.seed = ();", "has no values"),
        ("sweep = { seed = 1..200; cluster.k = 1..99999999999999999999; };", "over 10000 runs"),
        ("sweep = { seed = 1..2; a = ({ seed = 3; }); };", "varies seed in both"),
        ("sweep.a = ({ seed = 3; }, 4);", "must be in braces"),
        ("sweep.units = ({ seed = 3; });", "as a column of its table is"),
        ('sweep.output.dir = ("a", "b");', "is ignored"),
        ('sweep.input.path = ("a", "-");', "takes no pipe"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(sweep, tmp_path, text, message):
    assert message in sweep(text, status=2).stderr
    assert not (tmp_path / "out").exists()


def test_another_folder_is_left_alone(sweep, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "sweep.csv").write_text("mine\n1\n")
    process = sweep(BLOBS + "sweep.cluster.k = 2;", "--force", status=1)
    assert "neither empty nor" in process.stderr
    assert process.rows == [{"mine": "1"}]


def test_names_stay_text_and_the_scatter_steps_through_k(sweep, browser, tmp_path):
    names = ["=1+1", "+a", "-b", " @c", 'd,"e"', "</script><img src=x>", "-0.5"]
    cases = ", ".join(f"{{ name = {json.dumps(name)}; }}" for name in names)
    process = sweep(BLOBS + f"sweep = {{ who = ({cases}); cluster.k = 2..4; }};")
    assert column(process, "who")[::3] == ["'=1+1", "'+a", "'-b", "' @c", *names[4:]]

    browser.open(tmp_path / "out" / "sweep.html")
    assert browser.each("tbody td:first-child")[::3] == names
    assert {"Accuracy", "Inertia", "Iterations", "Seconds"} <= {*browser.each("#measures b")}
    assert browser.each("#courses b") == ["Error of the centres", "Inertia"]
    for place in range(3):
        browser.each("[type=range]", f"(it.value = {place}, it.oninput())")
        assert browser.each("#scatter .chip") == [str(unit + 1) for unit in range(place + 2)]
        assert browser.each("[aria-selected=true] td")[:2] == [names[place], str(place + 2)]
