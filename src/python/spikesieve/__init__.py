"""Automatic spike sorting, by the spikesieve library.

>>> result = spikesieve.sort(waveforms, times=seconds)
>>> result.labels, result.units
"""

from ._curate import curate
from ._errors import DeviceError, Error, InputError, SettingError
from ._export import export
from ._knn import Neighbours, knn
from ._library import library as _c
from ._register import register as _register_sorter
from ._result import Group, Result, Unit, load
from ._settings import Settings
from ._sort import sort
from ._sorting import load_sorting
from ._spikeinterface import sort_recording, sort_snippets
from ._track import TrackedUnit, track

__version__: str = _c.sieve_version().decode()

_register_sorter()

__all__ = [
    "DeviceError",
    "Error",
    "Group",
    "InputError",
    "Neighbours",
    "Result",
    "SettingError",
    "Settings",
    "TrackedUnit",
    "Unit",
    "curate",
    "export",
    "knn",
    "load",
    "load_sorting",
    "sort",
    "sort_recording",
    "sort_snippets",
    "track",
]
