"""A result, taken from the library or from its folder."""

import csv
import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._library import copy_of, library, sieve_place, sieve_unit
from ._settings import FilePath


@dataclass(frozen=True)
class Unit:
    """A line of units.csv. A measure that is undefined is NaN."""

    unit: int
    count: int
    rate: float
    amplitude: float
    snr: float
    noise_source: str
    isolation_distance: float
    l_ratio: float
    isi_violation_ratio: float
    presence_ratio: float
    false_positives: float
    misses: float
    nn_hit_rate: float
    nn_miss_rate: float
    verdict: str
    """One of "good", "unsure", "multi-unit" and "noise"."""
    reason: str = ""
    """Why it is not good."""
    contamination: float = np.nan
    accuracy: float = np.nan
    x: float = np.nan
    depth: float = np.nan
    """With x, where it lies on a dense probe, in micrometres."""
    channel: int = -1
    """On a dense probe, the recording's channel on which it is largest."""


@dataclass(frozen=True, eq=False)
class Group:
    """Channels that were sorted together. The arrays are those of a result folder."""

    number: int
    channels: tuple[int, ...] | None
    """Those of a recording, in the order of the templates. None for a dense probe."""
    units: tuple[Unit, ...] = field(repr=False)
    labels: NDArray[np.int32] = field(repr=False)
    """Each spike's unit, from 1, or 0 for none."""
    probabilities: NDArray[np.float32] = field(repr=False)
    times: NDArray[np.float64] | None = field(repr=False)
    features: NDArray[np.floating[Any]] = field(repr=False)
    templates: NDArray[np.float64] = field(repr=False)
    in_microvolts: bool
    """Whether the templates and amplitudes are. If not, they are in the input's own unit."""
    template_channels: NDArray[np.int32] | None = field(default=None, repr=False)
    """On a dense probe, the recording's channels of each template, padded with -1."""
    sessions: NDArray[np.int32] | None = field(default=None, repr=False)
    """Each spike's session, from 1, if several were sorted as one."""


@dataclass(frozen=True, eq=False)
class Result:
    """What a sort found. `group`, `labels` and `units` are for a result with one group."""

    groups: tuple[Group, ...]

    @property
    def group(self) -> Group:
        if len(self.groups) > 1:
            raise ValueError(f"this result has {len(self.groups)} groups; choose one of .groups")
        return self.groups[0]

    @property
    def labels(self) -> NDArray[np.int32]:
        return self.group.labels

    @property
    def units(self) -> tuple[Unit, ...]:
        return self.group.units


def _take_unit(unit: sieve_unit, place: sieve_place) -> Unit:
    measures = (entry.name for entry in fields(Unit) if entry.type is float)
    return Unit(
        unit=unit.number,
        count=unit.spikes,
        noise_source=unit.noise_source.decode(),
        verdict=library.sieve_verdict_name(unit.verdict).decode(),
        reason=(unit.reason or b"").decode(),
        channel=place.channel,
        **{name: getattr(unit if hasattr(unit, name) else place, name) for name in measures},
    )


def _take_group(handle: int, index: int) -> Group:
    group = library.sieve_result_group(handle, index)
    places = [library.sieve_result_place(handle, index, i + 1) for i in range(group.unit_count)]
    rows = [place.columns[: group.channels] for place in places if place.columns]
    features, sessions = group.features, library.sieve_result_sessions(handle, index)
    precision = np.float64 if features.is_double else np.float32
    shape = (
        (group.channels, group.samples) if group.waveforms else (group.channels * group.samples,)
    )
    return Group(
        number=group.number,
        channels=tuple(group.columns[: group.channels]) if group.columns else None,
        units=tuple(_take_unit(group.units[i], place) for i, place in enumerate(places)),
        labels=copy_of(group.labels, np.int32, group.spikes),
        probabilities=copy_of(
            group.probabilities, np.float32, group.spikes if group.probabilities else 0
        ),
        times=copy_of(group.times, np.float64, group.spikes) if group.times else None,
        features=copy_of(features.values, precision, features.rows, features.columns),
        templates=copy_of(group.templates, np.float64, group.unit_count, *shape),
        in_microvolts=group.in_microvolts,
        template_channels=np.array(rows, np.int32) if rows else None,
        sessions=copy_of(sessions, np.int32, group.spikes) if sessions else None,
    )


def take(handle: int) -> Result:
    """Copies a sieve_result, and frees it."""
    try:
        indices = range(library.sieve_result_group_count(handle))
        return Result(tuple(_take_group(handle, i) for i in indices))
    finally:
        library.sieve_result_free(handle)


def _load_units(path: Path) -> tuple[Unit, ...]:
    kinds: dict[str, Any] = {entry.name: entry.type for entry in fields(Unit)}
    with path.open(newline="", encoding="utf-8-sig") as file:
        return tuple(
            Unit(**{name: kinds[name](text) for name, text in line.items() if name in kinds})
            for line in csv.DictReader(file)
        )


def _load_group(folder: Path, entry: dict[str, Any]) -> Group:
    in_microvolts = entry["amplitude_unit"] == "microvolts"  # which only a sort writes
    is_probe = (folder / "template_channels.npy").exists()
    probabilities = np.empty(0, np.float32)
    if entry["spikes"]:
        spikes = folder / "spikes.csv"
        probabilities = np.loadtxt(
            spikes, np.float32, delimiter=",", skiprows=1, usecols=3, ndmin=1
        )
    group = Group(
        number=entry["group"],
        channels=tuple(entry["channels"]) if "channels" in entry and not is_probe else None,
        units=_load_units(folder / "units.csv"),
        labels=np.load(folder / "labels.npy"),
        probabilities=probabilities,
        times=np.load(folder / "times.npy") if (folder / "times.npy").exists() else None,
        features=np.load(folder / "features.npy", mmap_mode="r"),
        templates=np.load(folder / "templates.npy"),
        in_microvolts=in_microvolts,
        template_channels=np.load(folder / "template_channels.npy") if is_probe else None,
        sessions=np.load(folder / "sessions.npy") if (folder / "sessions.npy").exists() else None,
    )
    arrays = (group.labels, group.probabilities, group.times, group.features, group.sessions)
    if any(array is not None and len(array) != entry["spikes"] for array in arrays):
        raise ValueError(f"not all its files hold {entry['spikes']} spikes")
    return group


def load(folder: FilePath) -> Result:
    """Reads a result folder of one group or many. The features are mapped, not read."""
    place = top = Path(folder).expanduser()
    try:
        summary = json.loads((top / "summary.json").read_bytes())
        groups = []
        for entry in summary.get("groups", [summary]):
            place = top if entry is summary else top / f"group-{entry['group']}"
            groups.append(_load_group(place, entry))
    except (AttributeError, EOFError, KeyError, TypeError, ValueError) as cause:
        raise InputError(
            f"{place}: is damaged, or no result of a sort ({cause!r}); name a folder that `sort` "
            "wrote"
        ) from cause
    return Result(tuple(groups))
