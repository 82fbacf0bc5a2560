"""SpikeInterface's recordings and snippets in, and its sortings out. It is imported only then."""

import ctypes
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._delays import remaining_delays
from ._errors import InputError
from ._library import FrameReader
from ._settings import FilePath, Settings, flattened
from ._sort import as_vector, describe, run, view
from ._sorting import Timeline, group_names, make_sorting, samples_of, segment_edges


class _Traces:
    """A recording's segments, end to end, for the library to read piece by piece."""

    def __init__(self, recording: Any) -> None:
        self.recording = recording
        self.edges = segment_edges(recording)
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


def _names_groups(prm: FilePath | None) -> bool:
    """Whether a settings file has a say in the groups. The library reports one that is missing."""
    if prm is None or not Path(prm).is_file():
        return False
    return bool(re.search(rb"(?im)^[^#\n]*\b(groups|probe)\s*[=:]", Path(prm).read_bytes()))


def _grouping(recording: Any, prm: FilePath | None, scratch: Path) -> dict[str, Any]:
    """The settings that give the recording's probe or, if it has none, its channel groups."""
    owners = recording.get_property("group")
    owners = np.zeros(recording.get_num_channels()) if owners is None else owners
    names, shanks = np.unique(owners, return_inverse=True)
    if not recording.has_probe() or _names_groups(prm):
        lists = [np.flatnonzero(shanks == shank) for shank in range(len(names))]
        return {"input.groups": lists} if len(lists) > 1 else {}

    # The library numbers the groups in the order of their contacts.
    order = np.argsort(shanks, kind="stable")
    positions = recording.get_channel_locations(axes="xyz" if recording.has_3d_probe() else "xy")
    probe = {
        "si_units": recording.get_probes()[0].si_units,
        "contact_positions": positions[order].tolist(),
        "shank_ids": shanks[order].tolist(),
        "device_channel_indices": order.tolist(),
    }
    if (delays := remaining_delays(recording)) is not None:
        probe["contact_annotations"] = {"inter_sample_shift": delays[order].tolist()}
    (scratch / "probe.json").write_text(json.dumps({"probes": [probe]}))
    return {"input.probe": scratch / "probe.json"}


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

    Each channel group is sorted apart, with the positions and sampling delays of the recording's
    probe, unless the settings give input.groups or input.probe. All the segments share their units.
    The other arguments are those of `sort`.
    """
    rate, traces = float(recording.get_sampling_frequency()), _Traces(recording)
    shape = (int(traces.edges[-1]), traces.channels)
    array = describe(traces.dtype, shape, recording.get_property("gain_to_uV"))
    breaks = as_vector(np.unique(traces.edges)[1:-1], "segments", ctypes.c_int64)
    array.name, array.read = b"recording", FrameReader(traces.read)
    array.breaks, array.break_count = breaks, len(breaks)

    settings = flattened(settings) | {"input.sample_rate": rate}
    try:
        with TemporaryDirectory(prefix="spikesieve-") as scratch:
            if not settings.keys() & {"input.groups", "input.probe"}:
                settings |= _grouping(recording, prm, Path(scratch))
            result = run(array, settings, prm, model, output, replace)
    except OSError:
        if traces.failure is None:
            raise
        raise traces.failure from None

    timeline = Timeline(rate, samples_of(result, rate), traces.edges[:-1])
    sorting = make_sorting(result, timeline, group_names(result, recording))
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
    result = run(array, settings, prm, model, output, replace)
    return make_sorting(result, Timeline(rate, samples_of(result, rate), starts), names)
