"""Runs every linter, several at a time, and shows what each found. Needs a configured build/."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY_DATABASE = Path("build/tidy/compile_commands.json")

# The analyzer stops following a function's paths after this many steps. Its own limit of 225,000
# makes the whole check five times as long.
TIDY_ARGUMENTS = "-Wno-unknown-warning-option -Xclang -analyzer-config -Xclang max-nodes=20000"


def sources(*suffixes: str) -> list[str]:
    tops = (".ci", "cuda", "docs", "src", "tests")
    paths = (path for top in tops for path in Path(top).rglob("*"))
    return sorted(str(path) for path in paths if path.suffix in suffixes)


def tidy_commands() -> list[list[str]]:
    """One for each C file, although a kernel is compiled for every precision and vector width."""
    entries: dict[str, dict[str, str]] = {}
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        entries.setdefault(os.path.relpath(Path(entry["directory"], entry["file"])), entry)
    TIDY_DATABASE.parent.mkdir(exist_ok=True)
    TIDY_DATABASE.write_text(json.dumps(list(entries.values())))
    tidy = ["clang-tidy", "--quiet", "-p", str(TIDY_DATABASE.parent)]
    # The C files of the GPU module can be parsed only where the toolkit's headers are.
    files = [file for file in sources(".c") if file in entries or not file.startswith("cuda/")]
    extra = [f"--extra-arg={word}" for word in TIDY_ARGUMENTS.split()]
    return [[*tidy, *extra, file] for file in files]


def commands() -> list[list[str]]:
    module = [sys.executable, "-m"]
    programs = (".ci/", "src/", "tests/bench/")
    typed = [file for file in sources(".py") if file.startswith(programs)]
    package = [file for file in typed if file.startswith("src/python/")]
    return [
        [*module, "mypy", *(file for file in typed if file not in package)],
        [*module, "mypy", "--strict", "--cache-dir=build/mypy-strict", *package],
        [*module, "ruff", "check", *sources(".py")],
        [*module, "ruff", "format", "--check", *sources(".py")],
        [sys.executable, ".ci/layers.py"],
        ["shellcheck", "dev", ".ci/run", "tests/gpu/run", *sources(".sh")],
        ["clang-format", "--dry-run", "--Werror", *sources(".c", ".h", ".cu", ".cuh", ".js")],
        *tidy_commands(),
    ]


def passes(command: list[str]) -> bool:
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        print(f"FAILED: {' '.join(command)[:120]}\n{process.stdout}{process.stderr}", flush=True)
    return process.returncode == 0


def main() -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, commands()))
    print(f"lint: {sum(results)} of {len(results)} checks are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
