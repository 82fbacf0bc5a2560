"""Whether a SpikeInterface recording's channels are still sampled late, as Neuropixels' are.

Its property `inter_sample_shift` stays when `phase_shift` or CatGT has corrected them, so the
traces themselves are asked.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FRAMES = 16384
_LEAST_CORRELATION = 0.5


def _shared_signal_is_late(recording: Any, delays: NDArray[Any]) -> bool | None:
    """Whether the signal that all channels share shows their delays, or None if they share none.

    If the early channels have the mean s, those that are later by d have the mean s + d s'.
    """
    segments = range(recording.get_num_segments())
    length, segment = max((recording.get_num_samples(i), i) for i in segments)
    if length < _FRAMES:
        return None
    start = (length - _FRAMES) // 2
    traces = recording.get_traces(
        segment_index=segment, start_frame=start, end_frame=start + _FRAMES
    )
    is_late = delays > delays.mean()
    # Differences keep the large, slow waves from ruling.
    early, late = (np.diff(traces[:, own].mean(1, dtype=float)) for own in (~is_late, is_late))
    early_slope, late_slope = np.gradient(early), np.gradient(late)
    shared = early_slope @ late_slope
    if not shared > _LEAST_CORRELATION * np.linalg.norm(early_slope) * np.linalg.norm(late_slope):
        return None
    lag = (late @ early_slope - early @ late_slope) / (2 * shared)
    return bool(lag > (delays[is_late].mean() - delays[~is_late].mean()) / 2)


def _may_be_corrected(recording: Any) -> bool:
    """Whether it comes from `phase_shift`, or has been filtered, which usually goes with that."""
    return recording is not None and (
        type(recording).__name__ == "PhaseShiftRecording"
        or recording.is_filtered()
        or _may_be_corrected(recording.get_parent())
    )


def remaining_delays(recording: Any) -> NDArray[Any] | None:
    """Each channel's delay as a share of a sample, or None if there are none to correct."""
    known = recording.get_property("inter_sample_shift")
    delays = np.nan_to_num(np.asarray(0 if known is None else known, float))
    if np.ptp(delays) == 0:
        return None
    is_late = _shared_signal_is_late(recording, delays)
    return delays if (not _may_be_corrected(recording) if is_late is None else is_late) else None
