"""Adds this sorter to SpikeInterface's, whichever of the two packages is imported first.

SpikeInterface has no entry point for sorters, and importing its list of them takes seconds, which
a program that does not use it should not pay. So the sorter is added once that list is imported.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

SORTER_LIST = "spikeinterface.sorters.sorterlist"


def _add_sorter() -> None:
    importlib.import_module("._sorter", __package__)


class _Finder(MetaPathFinder):
    """Finds the list as Python would, and has its loader add the sorter afterwards."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == SORTER_LIST else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_add(module: ModuleType) -> None:
                execute(module)
                _add_sorter()

            loader.exec_module = execute_and_add
        return spec


def register() -> None:
    if SORTER_LIST in sys.modules:
        _add_sorter()
    else:
        sys.meta_path.insert(0, _Finder())
