"""The command line, the terminal, and what the library exports."""

import os
import pty
import re
import subprocess

import numpy as np
import pytest

POINTS = np.array([[0.0, 1], [0, 3], [50, 0], [52, 0], [54, 0]])
TWO_MEANS = {"cluster.k": 2, "cluster.method": "kmeans", "input.kind": "features"}


def test_version(run):
    assert re.fullmatch(r"spikesieve \d+\.\d+\.\d+\n", run("--version").stdout)


def test_every_listed_command_has_help(run):
    commands = re.findall(r"^  (\w+)  ", run("--help").stdout, re.MULTILINE)
    assert {"sort", "simulate", "settings"} <= set(commands)
    for command in commands:
        process = run(command, "--help")
        assert process.stdout.startswith(f"usage: spikesieve {command} ")
        assert process.stderr == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "usage: spikesieve"),
        ("srot", "'srot' is not a command"),
        ("sort --frob", "sort has no option --frob; see `spikesieve sort --help`"),
        ("sort a.npy -xy", "sort has no option -xy"),
        ("sort a.npy -o", "-o needs a value"),
        ("sort a.npy -s cluster.k", "-s takes KEY=VALUE"),
        ("settings pca seed", "takes one KEY or group, but was given 'pca' and 'seed'"),
        ("sort a.npy -s seed=1 cluster.k=2", "each setting needs its own -s"),
        ("sort -o out", "no input"),
        ("sort a.npy", "give -o DIR"),
        ("simulate", "give -o DIR"),
        ("simulate out", "takes only options"),
        ("settings --force", "settings has no option --force"),
    ],
)
def test_bad_usage(run, tmp_path, arguments, message):
    process = run(*arguments.split(), status=2, cwd=tmp_path)
    assert message in process.stderr
    assert process.stdout == ""
    assert not any(tmp_path.iterdir())


def test_a_missing_file_is_not_bad_usage(sort, tmp_path):
    assert "absent.npy" in sort(tmp_path / "absent.npy", TWO_MEANS, status=1).stderr
    assert "absent.prm" in sort(POINTS, TWO_MEANS, "-p", tmp_path / "absent.prm", status=1).stderr


def test_an_input_may_start_with_a_dash(run, tmp_path):
    np.save(tmp_path / "-x.npy", POINTS)
    run("sort", "-scluster.k=2", "--output=out", "--", "-x.npy", cwd=tmp_path)
    assert len(np.load(tmp_path / "out" / "labels.npy")) == len(POINTS)


def test_the_closing_table(sort):
    assert [" ".join(line.split()) for line in sort(POINTS, TWO_MEANS).stdout.splitlines()] == [
        "unit spikes rate amplitude SNR ISI ratio false missed verdict",
        "1 3 - 52 - - 0.0% 0.0% noise: too few spikes",
        "2 2 - 2 - - 0.0% 0.0% noise: too few spikes",
    ]


@pytest.mark.parametrize("argument", ["--help", "--version", "settings"])
def test_a_full_stdout_is_an_error(run, argument):
    with open("/dev/full", "w") as full:
        assert "cannot write to stdout" in run(argument, stdout=full, status=1).stderr


def test_long_work_on_a_terminal_shows_a_bar(program, tmp_path):
    screen, terminal = pty.openpty()
    command = [program, "simulate", "-s", "simulate.spikes=5e6", "-s", "compute.threads=1"]
    process = subprocess.Popen([*command, "-o", tmp_path / "out"], stderr=terminal)
    os.close(terminal)
    try:
        shown = b""
        while b"%" not in shown:
            shown += os.read(screen, 100)
    finally:
        process.terminate()
        process.wait()
        os.close(screen)
    assert re.match(rb"\rsimulating +\[#*\.*\] +\d+%", shown)


def test_the_library_exports_just_what_its_header_declares(program, root):
    command = ["nm", "-D", "--defined-only", program.parent / "libspikesieve.so"]
    exported = {
        line.split()[-1] for line in subprocess.check_output(command, text=True).splitlines()
    }
    header = (root / "src" / "spikesieve.h").read_text()
    assert exported == set(re.findall(r"^SIEVE_API [^(]*\b(sieve_\w+)\(", header, re.MULTILINE))


def test_the_program_uses_only_the_public_header(root):
    sources = "".join(file.read_text() for file in (root / "src" / "cli").glob("*.[ch]"))
    includes = set(re.findall(r'#include "(.*)"', sources))
    assert {name for name in includes if not name.startswith("cli/")} == {"spikesieve.h"}
