"""Installing outside the checkout: from an archive, from a wheel, and by pip from a git URL.

The source is what `git add -A && git commit` would commit, so edits count before they are
committed. The three builds have the flags of the checkout's own, so ccache has their objects.
"""

import ctypes
import os
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

MODULE = "libspikesieve-cuda.so"
PIP = ["-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
PIP_OPTIONS = ["--no-index", "--no-deps", "--no-build-isolation"]
SETUP = [f"--config-settings=setup-args=-D{each}" for each in ("cuda=disabled", "b_ndebug=false")]
ON_GPU = {"compute.device": "gpu", "cluster.method": "kmeans", "cluster.k": 5}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def call(work):
    """Runs a command, by default outside any source, and returns all that it printed."""
    common = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")} | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }

    def call_command(*command, cwd=work, status=0, stdin="", **env):
        process = subprocess.run(
            command,
            cwd=cwd,
            env=common | {name: str(value) for name, value in env.items()},
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert process.returncode == status, process.stdout
        return process.stdout

    return call_command


@pytest.fixture(scope="module")
def source(root, work, call):
    if not (root / ".git").exists():
        pytest.skip("needs a git checkout, to tell what belongs to the source")
    folder = work / "source"
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root)
    for name in listed.split("\0"):
        if (root / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, folder / name)
    call("git", "init", cwd=folder)
    call("git", "add", "-A", cwd=folder)
    call("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Source", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def prefix(source, work, call):
    """Installed from an archive, which is then deleted, and moved from where it was meant for."""
    options = ["-Dcuda=disabled", "-Dtests=disabled"]
    call("meson", "setup", work / "for-dist", source, *options)
    call("meson", "dist", "-C", work / "for-dist", "--no-tests", "--formats=gztar")
    (archive,) = work.glob("for-dist/meson-dist/*.tar.gz")
    call("tar", "xf", archive)
    unpacked = work / archive.name.removesuffix(".tar.gz")
    call("meson", "setup", "build", f"--prefix={work}/meant", *options, cwd=unpacked)
    call("meson", "install", "-C", "build", cwd=unpacked)
    shutil.rmtree(unpacked)
    return (work / "meant").rename(work / "moved")


@pytest.fixture(scope="module")
def library_folder(prefix):
    return next(prefix.rglob("libspikesieve.so")).parent


@pytest.fixture(scope="module")
def add_card(program):
    """Puts the mock card into the folder that the build has put any other module in."""

    def add(folder, top):
        mock = program.parent / "tests/unit/compute/libmock_gpu.so"
        if not mock.exists():
            pytest.skip("needs the mock card, which is built with the unit tests")
        assert {module.parent for module in top.rglob("libspikesieve-*.so")} <= {folder}
        folder.mkdir(exist_ok=True)
        return shutil.copy(mock, folder / MODULE)

    return add


def test_installed_experiments_run_as_their_comments_say(prefix, call, tmp_path):
    shared = prefix / "share/spikesieve"
    (tmp_path / "prm").symlink_to(shared / "prm")
    (command,) = re.findall(r"^# +(spikesieve .*)", (shared / "prm/tetrode.prm").read_text(), re.M)
    call("sh", "-c", f'PATH="{prefix}/bin"; {command}', cwd=tmp_path)
    assert set(np.load(tmp_path / "out/tetrode/labels.npy")) == {1, 2, 3, 4, 5}
    for experiment in shared.glob("prm/*.prm"):
        assert "build/" not in experiment.read_text()
        for path in re.findall(r'"(\.\./.*?)"', experiment.read_text()):
            assert (experiment.parent / path).exists()


def test_a_moved_program_and_library_find_their_module(
    prefix, library_folder, add_card, call, tmp_path
):
    assert re.search("CUDA module +none", call(prefix / "bin/spikesieve", "info"))
    module = add_card(library_folder / "spikesieve", prefix)
    (tmp_path / "link").symlink_to(prefix / "bin/spikesieve")
    assert str(module) in call(tmp_path / "link", "info")

    library = ctypes.CDLL(str(library_folder / "libspikesieve.so"))
    library.sieve_settings_create.restype = ctypes.c_void_p
    machine, error = (ctypes.create_string_buffer(1 << 16) for _ in range(2))
    settings = ctypes.c_void_p(library.sieve_settings_create(error))
    library.sieve_machine_describe(settings, machine, error)
    library.sieve_settings_free(settings)
    assert bytes(module) in machine.raw


def test_the_examples_compile_by_pkg_config(prefix, library_folder, call, tmp_path):
    query = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", "spikesieve"]
    flags = call(*query, PKG_CONFIG_LIBDIR=library_folder / "pkgconfig").split()
    shared = prefix / "share/spikesieve"
    for example in shared.glob("examples/*.c"):
        call("cc", "-Wall", "-Wextra", "-Werror", example, *flags, "-o", tmp_path / example.stem)
    centres = call(tmp_path / "sort_array", LD_LIBRARY_PATH=library_folder)
    assert centres == "4 points about (9.0, 9.0)\n3 points about (1.0, 1.0)\n"

    model = tmp_path / "model"
    call(prefix / "bin/spikesieve", "sort", "-p", shared / "prm/six-means.prm", "-o", model)
    fired = call(
        tmp_path / "count_units", model, stdin="0,0\n15,15\n", LD_LIBRARY_PATH=library_folder
    )
    assert fired == "spike 1 is number 1 of unit 1\n"


def test_the_manual_page(prefix, call, run, program, tmp_path):
    page = prefix / "share/man/man1/spikesieve.1"
    assert call("groff", "-man", "-ww", "-z", "-Tutf8", page) == ""
    text = page.read_text().replace("\\-", "-")
    commands = re.findall(r"^  (\w+) ", run("--help").stdout, re.M)
    described = text.partition(".SH COMMANDS")[2].partition(".SH")[0]
    assert set(re.findall(r"^\.TP\n\.B (\w+)", described, re.M)) == set(commands)
    for option in re.findall(r"--\w+", run("sort", "--help").stdout):
        assert option in text
    examples = re.findall(r"^ *spikesieve .*", text.partition(".SH EXAMPLES")[2], re.M)
    script = "\n".join([f'PATH="{program.parent}"', *examples])
    assert "\n1999," in call("bash", "-eo", "pipefail", "-c", script, cwd=tmp_path)


def install_by_pip(call, folder, what):
    """Into a new environment, which borrows this one's NumPy and build tools."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    call(folder / "bin/python", *PIP, "install", "--ignore-installed", *PIP_OPTIONS, *SETUP, what)
    return packages / "spikesieve"


def check_sorting(call, root, folder, settings):
    spikes, out = root / "data/tetrode/waveforms.npy", folder / "out"
    options = [f"--set={key}={value}" for key, value in settings.items()]
    call(folder / "bin/spikesieve", "sort", spikes, "-o", out, *options)
    script = f"""if True:
        import numpy, spikesieve
        assert spikesieve.__file__.startswith({str(folder)!r})
        result = spikesieve.sort(numpy.load({str(spikes)!r}), {settings})
        assert len(result.units) == 5
        assert (result.labels == spikesieve.load({str(out)!r}).labels).all()
    """
    call(folder / "bin/python", "-c", script)


def test_a_wheel(source, root, call, add_card, tmp_path):
    call(sys.executable, *PIP, "wheel", *PIP_OPTIONS, *SETUP, "-w", tmp_path, source)
    package = install_by_pip(call, tmp_path / "env", *tmp_path.glob("*.whl"))
    for file in source.glob("src/python/spikesieve/*"):
        assert (package / file.name).is_file()
    assert "usage" in call(tmp_path / "env/bin/spikesieve", status=2)
    add_card(package, tmp_path / "env")
    check_sorting(call, root, tmp_path / "env", ON_GPU)


def test_a_git_url(source, root, call, tmp_path):
    install_by_pip(call, tmp_path, f"git+{source.as_uri()}")
    check_sorting(call, root, tmp_path, {"cluster.k": 5})


def test_pip_names_the_packages_that_are_missing(source, root, call, tmp_path):
    command = [sys.executable, *PIP, "wheel", *PIP_OPTIONS, "-w", tmp_path, source]
    said = call(*command, status=1, PKG_CONFIG_LIBDIR=tmp_path, PKG_CONFIG_PATH="")
    asked = re.search(r"sudo apt install (.*)", said)[1].split()
    documented = re.search(r"sudo apt install (.*)", (root / "docs/guides/install.md").read_text())[
        1
    ]
    # libcsv is found without pkg-config, so it cannot be hidden.
    assert {"gcc", "libcsv-dev", *asked} == set(documented.split())


@pytest.fixture
def set_up_with_nvcc(root, call, tmp_path):
    """Runs `meson setup` with a stand-in for nvcc, which lists these cards and else ends so."""

    def set_up(cards, ending, *options, status=0):
        for folder in "bin", "lib64":
            (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / "lib64/libcudart_static.a").write_text("!<arch>\n")
        nvcc = tmp_path / "bin/nvcc"
        nvcc.write_text(f'#!/bin/sh\n[ "$1" = --list-gpu-code ] && exec echo {cards}\n{ending}\n')
        nvcc.chmod(0o755)
        (tmp_path / "machine.ini").write_text(f"[binaries]\nnvcc = '{nvcc}'\n")
        shutil.rmtree(tmp_path / "build", ignore_errors=True)
        options = [f"--native-file={tmp_path}/machine.ini", "-Dtests=disabled", *options]
        return call("meson", "setup", tmp_path / "build", root, *options, status=status)

    return set_up


def test_an_old_nvcc_builds_for_the_cards_that_it_knows(set_up_with_nvcc, tmp_path):
    said = set_up_with_nvcc("sm_70 sm_75 sm_80 sm_86", "true")
    assert "cannot compile for compute capability 90" in said
    targets = re.findall(r",code=(\w+)", (tmp_path / "build/build.ninja").read_text())
    assert set(targets) == {"sm_75", "sm_80", "compute_80"}


def test_an_nvcc_that_cannot_serve_is_left_out_unless_it_was_demanded(set_up_with_nvcc, tmp_path):
    said = set_up_with_nvcc("sm_90", "echo unsupported GNU version >&2; exit 1")
    assert "left out, since nvcc fails: unsupported GNU version" in said
    assert "cuda/module.o" not in (tmp_path / "build/build.ninja").read_text()
    said = set_up_with_nvcc("sm_60", "true", "-Dcuda=enabled", status=1)
    assert "install CUDA 11.2 or later" in said
