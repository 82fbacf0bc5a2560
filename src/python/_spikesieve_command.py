"""Starts the program, which a wheel keeps inside the package, beside its modules.

This lies outside the package so that a command does not wait for NumPy's import.
"""

import importlib.util
import os
import signal
import sys
from typing import Any


def main() -> None:
    package: Any = importlib.util.find_spec("spikesieve")
    program = str(package.loader.get_resource_reader(package.name).files() / "spikesieve")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    os.execv(program, [program, *sys.argv[1:]])
