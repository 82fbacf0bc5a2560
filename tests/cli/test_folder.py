"""A result folder appears whole or not at all, and nothing else is ever lost."""

import os
import resource
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import snapshot


@pytest.fixture(scope="session")
def sort_into(run, fresh_path):
    rows = fresh_path(".npy")
    np.save(rows, np.random.default_rng(0).normal(size=(2000, 4)))

    def sort(out, *arguments, k=2, data=rows, **options):
        settings = {"input.kind": "features", "cluster.method": "kmeans", "cluster.k": k}
        return run("sort", data, "-o", out, *arguments, settings=settings, **options)

    return sort


@pytest.fixture
def result(sort_into, tmp_path):
    sort_into(tmp_path / "out")
    return tmp_path / "out"


def units(folder):
    counts = {np.load(folder / "labels.npy").max(), len(np.load(folder / "templates.npy"))}
    assert len(counts) == 1
    assert (folder / "summary.json").exists()
    assert not list(folder.glob(".*")) + list(folder.parent.glob(".spikesieve*"))
    return counts.pop()


@pytest.mark.parametrize(
    "name", ["out//", "a/b/out", "a/../out/.", 'it\'s "caf\u00e9" 100%s', "n" * 255]
)
def test_names(sort_into, tmp_path, name):
    sort_into(name, cwd=tmp_path)
    assert units(tmp_path / os.path.normpath(name)) == 2


def test_an_empty_folder_keeps_its_permissions(sort_into, tmp_path):
    (tmp_path / "out").mkdir(0o700)
    sort_into(tmp_path / "out")
    assert units(tmp_path / "out") == 2
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700


def test_a_result_is_replaced_only_by_force(sort_into, result, fresh_path):
    np.save(times := fresh_path(".npy"), np.arange(2000) / 7)
    sort_into(result, "--force", "-s", f"input.times={times}")
    assert (result / "times.npy").exists()
    before = snapshot(result.parent)
    assert "--force" in sort_into(result, k=3, status=1).stderr
    assert snapshot(result.parent) == before
    sort_into(result, "--force", k=3)
    assert units(result) == 3
    assert not (result / "times.npy").exists()


@pytest.mark.parametrize("name", ["notes.txt", ".hidden", "times.npy/inner"])
def test_other_files_in_a_result_are_kept(sort_into, result, name):
    (result / name).parent.mkdir(exist_ok=True)
    (result / name).write_text("mine")
    before = snapshot(result.parent)
    assert f"holds {name.split('/')[0]}," in sort_into(result, "--force", status=1).stderr
    assert snapshot(result.parent) == before


@pytest.mark.parametrize("summary", ['{"units": 2}', '{"tool": "spikesieve"}', "spikesieve", ""])
def test_another_program_s_result_is_kept(sort_into, result, summary):
    (result / "summary.json").write_text(summary)
    before = snapshot(result.parent)
    assert "never replaced" in sort_into(result, "--force", status=1).stderr
    assert snapshot(result.parent) == before


def test_an_input_is_kept(sort_into, result):
    before = snapshot(result.parent)
    message = sort_into(result, "--force", data=result / "features.npy", status=1).stderr
    assert "holds the input features.npy" in message
    assert snapshot(result.parent) == before


@pytest.mark.parametrize("name", ["file", "file/out", "dangling"])
def test_no_folder_can_be_there(sort_into, tmp_path, name):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "dangling").symlink_to(tmp_path / "unmounted" / "disk")
    before = snapshot(tmp_path)
    assert f"{name}: " in sort_into(tmp_path / name, "--force", status=1).stderr
    assert snapshot(tmp_path) == before


def test_a_link_stays_a_link(sort_into, result):
    link = result.with_name("link")
    link.symlink_to(result)
    sort_into(link, "--force", k=3)
    assert link.is_symlink()
    assert units(result) == 3


def test_the_working_folder_stays_the_same_folder(sort_into, tmp_path):
    inode = tmp_path.stat().st_ino
    sort_into(".", cwd=tmp_path)
    sort_into(".", "--force", k=3, cwd=tmp_path)
    assert units(tmp_path) == 3
    assert tmp_path.stat().st_ino == inode


def test_a_failed_run_makes_no_folders(sort_into, tmp_path):
    sort_into(tmp_path / "a" / "out", k=3000, status=1)
    assert not snapshot(tmp_path)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder(sort_into, tmp_path):
    (tmp_path / "locked").mkdir(0o500)
    assert "Permission denied" in sort_into(tmp_path / "locked" / "out", status=1).stderr


def test_a_write_that_fails(sort_into, result):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    before = snapshot(result.parent)
    process = sort_into(result, "--force", k=3, status=1, preexec_fn=limit_file_size)
    assert "cannot write the result: File too large" in process.stderr
    assert snapshot(result.parent) == before


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_several_runs_aimed_at_one_folder(sort_into, tmp_path, force):
    out = tmp_path / "out"
    with ThreadPoolExecutor(4) as pool:
        runs = {k: pool.submit(sort_into, out, *force, k=k, status=None) for k in range(2, 6)}
    done = [k for k, run in runs.items() if run.result().returncode == 0]
    assert len(done) == (4 if force else 1)
    assert units(out) in done
