"""Exporting never loses curation or a result, and never mixes up data."""

import fcntl
import resource
import shutil
import signal

import numpy as np
import pytest
import rigs
from exports import RATE, START, load_phy, make_spikes, save_spikes
from helpers import snapshot


class Lab:
    """An input, and its result in `out`."""

    def __init__(self, run, folder):
        self.run, self.folder, self.out = run, folder, folder / "out"
        self.waveforms, self.samples = make_spikes(90)
        self.path, self.settings = save_spikes(folder, self.waveforms, self.samples)

    def sort(self, *arguments, formats="", k=3, status=0, **options):
        settings = {**self.settings, "cluster.k": k, "output.export": formats}
        command = ["sort", self.path, "-o", self.out, *arguments]
        return self.run(*command, settings=settings, status=status, **options).stderr

    def export(self, *arguments, **options):
        return self.run("export", self.out, *arguments, **options).stderr


@pytest.fixture
def lab(run, tmp_path):
    return Lab(run, tmp_path)


def change_last_label(path):
    """Keeps the size, as moving a spike between clusters does."""
    content = bytearray(path.read_bytes())
    content[-2 if path.suffix == ".1" else -4] ^= 1
    path.write_bytes(content)


def add_file(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")


def link_elsewhere(path):
    path.symlink_to(path.rename(path.parents[2] / "linked"))


@pytest.mark.parametrize(
    ("name", "curate"),
    [
        ("phy/spike_clusters.npy", change_last_label),
        ("klusters/spikes.clu.1", change_last_label),
        ("phy/cluster_group.tsv", add_file),
        ("phy/cluster_info.tsv", add_file),
        ("phy/.phy/state.json", add_file),
        ("phy/group-1/labels.npy", add_file),
        ("klusters/.spikes.clu.1.autosave", add_file),
        ("klusters/spikes.clu.1", link_elsewhere),
        ("phy/spikesieve-checksums.txt", lambda path: path.unlink()),
    ],
)
def test_curation_survives_force(lab, name, curate):
    lab.sort(formats="phy,klusters")
    curate(lab.out / name)
    before = snapshot(lab.folder)
    assert "never replaced" in lab.sort("--force", k=2, status=1)
    assert "never replaced" in lab.export("tint", "phy", "klusters", "--force", status=1)
    assert snapshot(lab.folder) == before


def test_a_renamed_export_is_the_user_s(lab):
    lab.sort(formats="phy")
    (lab.out / "phy").rename(lab.out / "phy-kept")
    assert "holds phy-kept" in lab.sort("--force", status=1)


@pytest.mark.parametrize("inside", [False, True])
def test_an_untouched_export_is_replaced_by_force_only(lab, inside):
    lab.sort(formats="phy,tint")
    before = snapshot(lab.folder)
    assert "earlier export; add --force" in lab.export("phy", status=1)
    lab.export("phy", "--force")
    assert snapshot(lab.folder) == before
    lab.sort("--force", formats="phy", k=2, cwd=lab.out if inside else None)
    assert np.load(lab.out / "phy/spike_clusters.npy").max() == 2
    assert not (lab.out / "tint").exists()
    assert not list(lab.folder.rglob(".*"))


def test_an_export_that_is_the_input_is_kept(run, lab):
    lab.sort(formats="klusters")
    exported, before = lab.out / "klusters/spikes.spk.1", snapshot(lab.out)
    assert "holds the input" in run("sort", exported, "-o", lab.out, "--force", status=1).stderr
    again = lab.folder / "again"
    run("sort", exported, "-o", again)
    np.testing.assert_array_equal(np.load(again / "times.npy"), np.sort(lab.samples - START) / RATE)
    refused = run("export", again, "klusters", "-o", lab.out, "--force", status=1)
    assert "holds the input" in refused.stderr
    assert snapshot(lab.out) == before


def test_a_stream_does_not_leave_a_stale_export(run, lab):
    lab.sort(formats="phy")
    before = snapshot(lab.out)
    assert "holds phy" in run("stream", "-o", lab.out, "--force", status=1).stderr
    assert snapshot(lab.out) == before


@pytest.mark.parametrize(
    ("formats", "change", "remedy"),
    [
        ("phy", {"input.times": ""}, "input.times"),
        ("tint,wave_clus", {"input.sample_rate": "auto"}, "input.sample_rate"),
        ("phy", {"input.kind": "features"}, "needs waveforms"),
        ("nwb", {}, "output.start_time"),
        ("nwb", {"output.start_time": "2023-02-29 10:00"}, "must be a date and time"),
        ("neuralynx", {}, "which this is not"),
        ("phy,fy", {}, "not 'fy'"),
    ],
)
def test_the_impossible_is_refused_before_the_sort(lab, formats, change, remedy):
    lab.settings.update(change)
    assert remedy in lab.sort(formats=formats, k=1000, status=2)  # which the sort would refuse
    assert not lab.out.exists()


@pytest.mark.parametrize("name", ["phy", "wave_clus"])
def test_a_failed_export_leaves_the_result_and_nothing_else(lab, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    save_spikes(lab.folder, *make_spikes(3000))
    assert "the result is in" in lab.sort(formats=name, status=1, preexec_fn=limit)
    assert not [path for path in lab.out.iterdir() if path.is_dir()]
    lab.export(name)


def test_formats_as_a_list_in_a_file(run, lab):
    (lab.folder / "a.prm").write_text('output = { export = ["Tint", "phy"]; dir = "out"; };\n')
    run("sort", lab.path, "-p", lab.folder / "a.prm", settings=lab.settings)
    assert {path.name for path in lab.out.iterdir() if path.is_dir()} == {"tint", "phy"}


@pytest.mark.parametrize("reduction", ["svd", "none"])
def test_an_input_that_has_moved(lab, reduction):
    from phylib.io.model import load_model

    lab.settings |= {"pca.method": reduction, "cluster.method": "kmeans"}
    lab.sort(formats="phy,klusters")
    whole, bare = snapshot(lab.out), lab.folder / "bare"
    (lab.folder / "archive").mkdir()
    moved = shutil.move(lab.path, lab.folder / "archive")
    (lab.folder / "when.npy").unlink()

    message = lab.export("phy", "klusters", "tint", "wave_clus", "-o", bare)
    assert "spikes.npy is no longer there" in message
    assert "-s input.path=" in message
    assert {path.suffixes[0] for path in bare.glob("klusters/*.1")} == {
        ".clu",
        ".res",
        ".fet",
        ".seconds",
    }
    assert "Klusters cannot open" in message
    rebuilt, full = (load_model(home / "phy/params.py") for home in (bare, lab.out))
    assert rebuilt.spike_waveforms is None
    np.testing.assert_array_equal(rebuilt.spike_samples, full.spike_samples)
    assert np.abs(rebuilt.sparse_templates.data - full.sparse_templates.data).max() < 10
    assert np.corrcoef(rebuilt.features[:, 0, 0], full.features[:, 0, 0])[0, 1] > 0.99

    assert "last copy of the waveforms" in lab.export("klusters", "--force", status=1)
    lab.export("phy", "klusters", "--force", "-s", f"input.path={moved}")
    assert snapshot(lab.out) == whole


def test_an_input_from_stdin(lab):
    piped, lab.path = lab.path.read_bytes(), "-"
    lab.sort(formats="klusters", stdin=piped)
    assert "came from stdin" in lab.export("phy")
    lab.export("klusters", "-s", "input.path=-", "-o", lab.folder, stdin=piped)
    assert snapshot(lab.folder / "klusters") == snapshot(lab.out / "klusters")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda spikes: spikes[:-1], "89 spikes, not 90"),
        (lambda spikes: spikes[[*range(88), 89, 88]], "spike 88"),
        (lambda spikes: spikes * 2, "spike 0"),
    ],
)
def test_other_data_are_refused(lab, change, cause):
    lab.sort()
    np.save(lab.path, change(lab.waveforms))
    message = lab.export("phy", status=1)
    assert "is not the data" in message
    assert cause in message
    assert not (lab.out / "phy").exists()


def test_the_folder_s_labels_are_exported_and_a_rate_can_be_given_late(lab):
    lab.settings.pop("input.sample_rate")
    lab.sort()
    labels = np.arange(90) % 6
    np.save(lab.out / "labels.npy", labels)
    lab.export("phy", "-s", f"input.sample_rate={RATE}")
    exported = np.load(lab.out / "phy/spike_clusters.npy")
    np.testing.assert_array_equal(exported, labels[np.argsort(lab.samples)])
    assert (lab.out / "phy/cluster_group.tsv").read_text().endswith("5\tunsorted\n")
    np.save(lab.out / "labels.npy", labels - 1)
    assert "has the label -1" in lab.export("tint", status=1)


def test_what_is_no_result(run, root, tmp_path):
    assert "no summary.json" in run("export", tmp_path, "phy", status=1).stderr
    assert (
        "not the result of a sort" in run("export", root / "data/tetrode", "phy", status=1).stderr
    )
    assert "no format" in run("export", tmp_path, status=2).stderr


@pytest.mark.parametrize("kind", ["electrodes", "recording"])
def test_a_group_s_folder_is_exported_alone(run, sort, simulate, tmp_path, kind):
    if kind == "electrodes":
        for number in 1, 2:
            spikes, ticks = rigs.make_spikes(60, 4, 32, number), rigs.make_ticks(60, 9000)
            rigs.write_neuralynx(tmp_path / f"TT{number}.ntt", spikes, ticks)
        path, settings = tmp_path, {}
    else:
        rig = simulate({"simulate.kind": kind, "simulate.duration": 2, "simulate.groups": 3})
        keys = {"dtype": "int16", "channels": 12, "sample_rate": 25000, "groups": 4}
        path, settings = rig.path / "recording.bin", {f"input.{k}": v for k, v in keys.items()}
    out = sort(path, settings | {"cluster.k": 2, "output.export": "phy"}).path
    run("export", out / "group-2", "phy")
    alone, together = load_phy(out / "group-2/phy"), load_phy(out / "phy")
    [spikes] = np.nonzero(np.load(out / "phy/input_groups.npy") == 2)
    np.testing.assert_array_equal(alone.spike_samples, together.spike_samples[spikes])
    for read in "get_waveforms", "get_features":
        own = getattr(alone, read)(np.arange(len(spikes)), np.arange(4))
        last = np.arange(together.n_channels)[-4:]
        np.testing.assert_array_equal(own, getattr(together, read)(spikes, last))
    if kind == "recording":
        out = sort(path, settings | {"cluster.k": 2, "filter.reference": "median"}).path
        assert "name the whole result" in run("export", out / "group-2", "phy", status=1).stderr


@pytest.mark.parametrize("killed", ["out", "out/group-1"])
@pytest.mark.parametrize("later", ["sort", "export"])
def test_a_killed_export_is_cleared_by_a_later_run(run, tmp_path, inject_faults, killed, later):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", make_spikes(60)[0])
    sort = ["sort", "a.npy", "b.npy", "-s", "cluster.k=2", "-o", "out", "--force"]
    run(*sort, cwd=tmp_path)
    env = inject_faults | {"KILL_AT": "1"}
    run("export", killed, "tint", cwd=tmp_path, env=env, status=-signal.SIGKILL)
    [hidden] = tmp_path.rglob(".*")
    if later == "export":  # of another format, whose hidden folder has another name
        np.save(tmp_path / killed / "times.npy", np.arange(60.0))
        for folder in (tmp_path / killed).glob("group-*"):
            np.save(folder / "times.npy", np.arange(60.0))
        export = ["export", killed, "klusters", "--force", "-s", "input.sample_rate=30000"]
        with (hidden / "lock").open() as lock:  # as an export that is still running holds it
            fcntl.flock(lock, fcntl.LOCK_EX)
            run(*export, cwd=tmp_path)
            assert list(hidden.glob("new/*.cut"))
    run(*(export if later == "export" else sort), cwd=tmp_path)
    assert not list(tmp_path.rglob(".*"))
