"""Checks that includes point from higher layers to lower ones, as docs/architecture.md says."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FOUNDATION = ("base/", "types/", "settings/")
ALGORITHMS = ("math/", "compute/")

# What each folder of src/ may include, besides its own files and spikesieve.h.
ALLOWED: dict[str, tuple[str, ...]] = {
    "base": (),
    "types": FOUNDATION,
    "settings": FOUNDATION,
    "compute": FOUNDATION,
    "math": (*FOUNDATION, "compute/"),
    "stages": (*FOUNDATION, *ALGORITHMS),
    "formats": FOUNDATION,
    "input": (*FOUNDATION, "formats/"),
    "rigs": (*FOUNDATION, "formats/"),
    "model": (*FOUNDATION, *ALGORITHMS, "stages/"),
    "pipeline": (*FOUNDATION, *ALGORITHMS, "stages/", "model/"),
    "output": (*FOUNDATION, "model/", "input/", "formats/", "stages/quality/"),
    "commands": (
        *FOUNDATION,
        *ALGORITHMS,
        *("stages/", "formats/", "rigs/", "input/", "model/", "pipeline/", "output/"),
    ),
    "cli": (),
}


def violations(source: Path) -> Iterator[str]:
    for path in sorted(source.glob("*/**/*.[ch]")):
        parts = path.relative_to(source).parts
        # Each stage is a folder of its own, and includes no other stage.
        own = "/".join(parts[: 2 if parts[0] == "stages" else 1]) + "/"
        for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE):
            if not header.startswith((own, *ALLOWED[parts[0]])):
                yield f"{path}: {own} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path("src"))) or None)
