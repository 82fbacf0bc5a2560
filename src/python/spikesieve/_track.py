"""Following cells across separately sorted sessions."""

import ctypes
import os
from collections.abc import Iterable
from dataclasses import dataclass, fields

from ._call import observed
from ._errors import SettingError
from ._library import checked, library, sieve_observer
from ._settings import FilePath, encoded, flattened, made


@dataclass(frozen=True)
class TrackedUnit:
    """A line of tracks.csv."""

    session: int
    """From 1, in the order of the results."""
    group: int
    unit: int
    cell: int
    """The units of one neuron share it."""
    probability: float
    """That its link is right or, for a unit that is alone, that it has no partner."""


def track(
    results: Iterable[FilePath], output: FilePath | None = None, *, replace: bool = False
) -> tuple[TrackedUnit, ...]:
    """Finds which units of several results are the same neuron.

    Args:
        results: Two or more result folders, in the order in which they were recorded.
        output: A folder for tracks.csv and the page. With none, nothing is written.
        replace: Whether an earlier result in that folder may be replaced.
    """
    if isinstance(results, str | os.PathLike):
        raise SettingError("give a list of two or more result folders")
    paths = [encoded(path) for path in results]
    array = (ctypes.c_char_p * len(paths))(*paths)

    def work(observer: sieve_observer) -> tuple[TrackedUnit, ...]:
        with made(None, flattened({"output.dir": output})) as handle:
            tracks = checked(library.sieve_track, array, len(paths), handle, replace, observer)
        try:
            return tuple(
                TrackedUnit(*(getattr(unit, entry.name) for entry in fields(TrackedUnit)))
                for unit in tracks.contents.units[: tracks.contents.unit_count]
            )
        finally:
            library.sieve_tracks_free(tracks)

    return observed(work)
