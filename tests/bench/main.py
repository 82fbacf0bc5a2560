"""Measures speed and accuracy beside other programs, and prints Markdown tables.

Every module in this folder that defines `run()` is a topic. Options after one topic's name go to
that topic, as in `accuracy --help`.
"""

import argparse
import importlib
import inspect
import os
import re
import sys
from pathlib import Path


def find_topics() -> list[str]:
    """Reads the modules as text, so that one topic does not need another's packages."""
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in modules if re.search(r"^def run\(", path.read_text(), re.M)]


def main() -> None:
    topics = find_topics()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topic", nargs="*", help=f"{', '.join(topics)}; all by default")
    words = sys.argv[1:]
    options = words[1:] if len(words) > 1 and words[1].startswith("-") else []
    chosen = parser.parse_args(words[:1] if options else words).topic or topics
    for topic in chosen:
        if topic not in topics:
            parser.error(f"there is no topic {topic}; choose from {', '.join(topics)}")

    # Settings meant for the system's OpenBLAS would hold back the newer one inside NumPy, which
    # reads them as it loads. Our own programs still get them.
    pinned = {
        name: os.environ.pop(name)
        for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        if name in os.environ
    }
    modules = [importlib.import_module(topic) for topic in chosen]
    os.environ.update(pinned)
    for module in modules:
        if options and not inspect.signature(module.run).parameters:
            parser.error(f"{module.__name__} takes no options")
        module.run(*options)


if __name__ == "__main__":
    main()
