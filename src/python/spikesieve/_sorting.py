"""Results as SpikeInterface sortings. SpikeInterface is imported only when one is made."""

import inspect
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._call import logger
from ._errors import InputError
from ._result import Group, Result, Unit, load
from ._settings import FilePath

# As in the exports: a clock whose first spike comes later than both began before the recording did.
LEAD_IN_SECONDS, LEAD_IN_SHARE = 10, 0.05


@dataclass(frozen=True)
class Timeline:
    rate: float
    samples: Sequence[NDArray[np.int64]]
    """Of each group's spikes, with the segments laid end to end."""
    starts: NDArray[Any]
    """The sample at which each segment begins."""


def samples_of(result: Result, rate: float, origin: float = 0) -> list[NDArray[np.int64]]:
    times = (np.empty(0) if group.times is None else group.times for group in result.groups)
    return [np.rint((seconds - origin) * rate).astype(np.int64) for seconds in times]


def segment_edges(recording: Any) -> NDArray[np.int64]:
    lengths = map(recording.get_num_samples, range(recording.get_num_segments()))
    return np.cumsum([0, *lengths])


def _channels_of(group: Group) -> list[int]:
    if group.template_channels is None:
        return list(group.channels or ())
    return [int(channel) for channel in group.template_channels[:, 0]]


def group_names(result: Result, recording: Any) -> list[Any]:
    """The recording's own names for the groups, if these are its groups, or else their numbers."""
    owners = None if recording is None else recording.get_property("group")
    if owners is not None:
        names = [np.unique(owners[_channels_of(group)]) for group in result.groups]
        if all(len(name) == 1 for name in names) and len(np.unique(names)) == len(names):
            return [name[0] for name in names]
    return [group.number for group in result.groups]


def _with_new_units(units: tuple[Unit, ...], labels: NDArray[np.int32]) -> list[Unit]:
    """Labels that were edited by hand may name units that were never measured."""
    blanks: dict[Any, Any] = {int: -1, float: math.nan, str: ""}
    blank = Unit(**{entry.name: blanks[entry.type] for entry in fields(Unit)})
    counts = np.bincount(labels)
    return [*units] + [
        replace(blank, unit=number, count=int(counts[number]), verdict="unsorted")
        for number in range(len(units) + 1, len(counts))
    ]


def make_sorting(result: Result, timeline: Timeline, names: Sequence[Any]) -> Any:
    """`names` has one for each group."""
    from spikeinterface.core import NumpySorting, SpikeVectorSortingSegment

    units: list[Unit] = []
    owners: list[Any] = []
    places = []
    for group, name, own_samples in zip(result.groups, names, timeline.samples, strict=True):
        assigned = group.labels > 0
        places.append((own_samples[assigned], group.labels[assigned] - 1 + len(units)))
        units += _with_new_units(group.units, group.labels)
        owners += [name] * (len(units) - len(owners))
    samples, indices = np.concatenate(places, axis=1)
    order, starts = np.lexsort((indices, samples)), timeline.starts

    columns = ("sample_index", "unit_index", "segment_index")
    spikes = np.empty(len(order), [(column, np.int64) for column in columns])
    spikes["segment_index"] = np.searchsorted(starts, samples[order], "right") - 1
    spikes["sample_index"] = samples[order] - starts[spikes["segment_index"]]
    spikes["unit_index"] = indices[order]
    # Releases that have snippets cannot be told of empty segments at the end, only given them.
    counts = "num_segments" in inspect.signature(NumpySorting).parameters
    segments = {"num_segments": len(starts)} if counts else {}
    sorting = NumpySorting(spikes, timeline.rate, np.arange(1, len(units) + 1), **segments)
    for segment in range(sorting.get_num_segments(), len(starts)):
        sorting.add_sorting_segment(SpikeVectorSortingSegment(spikes, segment, sorting.unit_ids))

    sorting.set_property("group", np.array(owners))
    for entry in fields(Unit):
        kind: Any = entry.type
        sorting.set_property(entry.name, np.array([getattr(u, entry.name) for u in units], kind))
    return sorting


def _origin(result: Result, input_format: str | None) -> int:
    """What the rig's clock is taken to have read when a recording of unknown start began."""
    times = [group.times for group in result.groups if group.times is not None and len(group.times)]
    first = min((float(seconds.min()) for seconds in times), default=0)
    last = max((float(seconds.max()) for seconds in times), default=0)
    longest = max(LEAD_IN_SECONDS, LEAD_IN_SHARE * (last - first))
    begins_with_clock = first <= longest or input_format in ("Klusters", "NWB")
    return 0 if first >= 0 and begins_with_clock else math.floor(first)


def _stored_rate(folders: Sequence[Path]) -> float:
    models = (json.loads((folder / "model.json").read_bytes()) for folder in folders)
    return float(max(model["sample_rate"] for model in models))


def load_sorting(
    folder: FilePath, recording: Any = None, *, sample_rate: float | None = None
) -> Any:
    """Reads a result folder as a SpikeInterface sorting.

    Args:
        folder: What `sort` wrote, from the command line or from Python.
        recording: The one that was sorted. The sorting gets its segments, and is registered to it.
        sample_rate: In Hz, for a result that was sorted without one.
    """
    top, result = Path(folder).expanduser(), load(folder)
    summary = json.loads((top / "summary.json").read_bytes())
    folders = [top / f"group-{g.number}" if "groups" in summary else top for g in result.groups]
    if any(group.times is None and len(group.labels) for group in result.groups):
        raise InputError(f"{top}: has no spike times; sort with times, or with input.times")
    if any(group.labels.min(initial=0) < 0 for group in result.groups):
        raise InputError(f"{top}: has a negative label; units count from 1, and 0 is unassigned")
    rate = sample_rate or summary.get("sample_rate") or _stored_rate(folders)
    if not rate > 0:
        raise InputError(f"{top}: was sorted without a sample rate; give sample_rate")

    edges = np.zeros(2, np.int64) if recording is None else segment_edges(recording)
    if recording is not None and summary.get("samples", edges[-1]) != edges[-1]:
        raise InputError(
            f"{top}: was sorted from {summary['samples']} samples, but the recording has "
            f"{edges[-1]}; give the recording that was sorted"
        )
    if all((own / "samples.npy").exists() for own in folders):
        samples, origin = [np.load(own / "samples.npy") for own in folders], 0
    else:
        origin = _origin(result, summary.get("groups", [summary])[0].get("format"))
        samples = samples_of(result, rate, origin)
        if origin or "samples" in summary:
            logger.warning("%s: sample 0 is taken to be at %d s on the rig's clock", top, origin)

    sorting = make_sorting(
        result, Timeline(rate, samples, edges[:-1]), group_names(result, recording)
    )
    sorting.annotate(rig_clock_offset=origin)
    if recording is not None:
        sorting.register_recording(recording)
    return sorting
