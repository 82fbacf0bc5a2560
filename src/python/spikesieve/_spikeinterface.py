"""SpikeInterface's recordings and snippets in, and its sortings out. It is imported only then."""

import ctypes
import inspect
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._library import FrameReader
from ._result import Result, Unit
from ._settings import FilePath, Settings, flattened
from ._sort import as_vector, describe, run, view


class _Traces:
    """A recording's segments, end to end, for the library to read piece by piece."""

    def __init__(self, recording: Any) -> None:
        self.recording = recording
        lengths = map(recording.get_num_samples, range(recording.get_num_segments()))
        self.edges = np.cumsum([0, *lengths])
        self.dtype = np.dtype(recording.get_dtype())
        self.channels = int(recording.get_num_channels())
        self.failure: BaseException | None = None

    def fill(self, first: int, frames: NDArray[Any]) -> None:
        while len(frames):
            segment = int(np.searchsorted(self.edges, first, "right")) - 1
            count = min(len(frames), int(self.edges[segment + 1]) - first)
            start = first - int(self.edges[segment])
            traces = self.recording.get_traces(
                segment_index=segment, start_frame=start, end_frame=start + count
            )
            np.copyto(frames[:count], traces)
            first, frames = first + count, frames[count:]

    def read(self, _context: None, first: int, count: int, address: int) -> bool:
        try:
            room = ctypes.c_char * (count * self.channels * self.dtype.itemsize)
            self.fill(
                first, np.ndarray((count, self.channels), self.dtype, room.from_address(address))
            )
        except BaseException as failure:  # it cannot pass through C
            self.failure = failure
        return self.failure is None


def _sorting(result: Result, rate: float, starts: NDArray[Any], groups: list[Any]) -> Any:
    """`starts` has the sample at which each segment begins, and `groups` a name for each group."""
    from spikeinterface.core import NumpySorting, SpikeVectorSortingSegment

    units: list[Unit] = []
    places = []
    for group in result.groups:
        assert group.times is not None
        assigned = group.labels > 0
        samples = np.rint(group.times[assigned] * rate).astype(np.int64)
        places.append((samples, group.labels[assigned] - 1 + len(units)))
        units += group.units
    samples, indices = np.concatenate(places, axis=1)
    order = np.lexsort((indices, samples))

    names = ("sample_index", "unit_index", "segment_index")
    spikes = np.empty(len(order), [(name, np.int64) for name in names])
    spikes["segment_index"] = np.searchsorted(starts, samples[order], "right") - 1
    spikes["sample_index"] = samples[order] - starts[spikes["segment_index"]]
    spikes["unit_index"] = indices[order]
    # Releases that have snippets cannot be told of empty segments at the end, only given them.
    counts = "num_segments" in inspect.signature(NumpySorting).parameters
    segments = {"num_segments": len(starts)} if counts else {}
    sorting = NumpySorting(spikes, rate, np.arange(1, len(units) + 1), **segments)
    for segment in range(sorting.get_num_segments(), len(starts)):
        sorting.add_sorting_segment(SpikeVectorSortingSegment(spikes, segment, sorting.unit_ids))

    sorting.set_property("group", np.repeat(groups, [len(group.units) for group in result.groups]))
    for entry in fields(Unit):
        kind: Any = entry.type
        sorting.set_property(entry.name, np.array([getattr(u, entry.name) for u in units], kind))
    return sorting


def sort_recording(
    recording: Any,
    settings: Settings | None = None,
    *,
    model: FilePath | None = None,
    prm: FilePath | None = None,
    output: FilePath | None = None,
    replace: bool = False,
) -> Any:
    """Sorts a SpikeInterface recording into a sorting, reading a piece at a time.

    Each channel group is sorted apart, unless the settings give input.groups or input.probe, and
    all the segments share their units. The other arguments are those of `sort`.
    """
    rate, traces = float(recording.get_sampling_frequency()), _Traces(recording)
    shape = (int(traces.edges[-1]), traces.channels)
    array = describe(traces.dtype, shape, recording.get_property("gain_to_uV"))
    breaks = as_vector(np.unique(traces.edges)[1:-1], "segments", ctypes.c_int64)
    array.name, array.read = b"recording", FrameReader(traces.read)
    array.breaks, array.break_count = breaks, len(breaks)

    settings = flattened(settings) | {"input.sample_rate": rate}
    owners = recording.get_property("group")
    names = [] if owners is None else list(np.unique(owners))
    if len(names) > 1 and not settings.keys() & {"input.groups", "input.probe"}:
        settings["input.groups"] = [np.flatnonzero(owners == name) for name in names]
    elif len(names) > 1:
        names = []
    try:
        result = run(array, settings, prm, model, output, replace)
    except OSError:
        if traces.failure is None:
            raise
        raise traces.failure from None

    if len(names) != len(result.groups):
        names = [group.number for group in result.groups]
    sorting = _sorting(result, rate, traces.edges[:-1], names)
    sorting.register_recording(recording)
    return sorting


def sort_snippets(
    snippets: Any,
    settings: Settings | None = None,
    *,
    model: FilePath | None = None,
    prm: FilePath | None = None,
    output: FilePath | None = None,
    replace: bool = False,
) -> Any:
    """Sorts the SpikeInterface snippets of one channel group into a sorting.

    All the segments share their units. The other arguments are those of `sort`.
    """
    owners = snippets.get_property("group")
    names = [0] if owners is None else list(np.unique(owners))
    if len(names) > 1:
        raise InputError(
            f"snippets: have {len(names)} channel groups, but a snippet does not say whose spike "
            "it is; sort each group's own snippets, or give all the channels one group"
        )
    rate = float(snippets.get_sampling_frequency())
    segments = range(snippets.get_num_segments())
    frames = [np.asarray(snippets.get_frames(segment_index=i), np.int64) for i in segments]
    pieces = [snippets.get_snippets(segment_index=i) for i in segments]
    waveforms = (pieces[0] if len(pieces) == 1 else np.concatenate(pieces)).transpose(0, 2, 1)

    # A second between the segments keeps their spikes out of each other's refractory periods.
    starts = np.cumsum([0, *(part.max(initial=0) + round(rate) for part in frames[:-1])])
    samples = np.concatenate([part + start for part, start in zip(frames, starts, strict=True)])
    array = view(waveforms, samples / rate, snippets.get_property("gain_to_uV"))
    array.name = b"snippets"
    known = {"kind": "waveforms", "channels": waveforms.shape[1], "sample_rate": rate}
    settings = flattened(settings) | flattened({"input": known})
    return _sorting(run(array, settings, prm, model, output, replace), rate, starts, names)
