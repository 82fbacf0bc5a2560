"""Sorting arrays and files."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._call import observed
from ._errors import InputError, SettingError
from ._library import checked, library, sieve_array, sieve_observer
from ._result import Result, take
from ._settings import FilePath, Settings, encoded, flattened, made


def as_array(values: ArrayLike, name: str) -> NDArray[Any]:
    if np.ma.is_masked(values):
        raise InputError(f"{name}: has masked values; fill them, or remove their rows")
    return np.asarray(values)


def as_vector(values: ArrayLike, name: str, kind: Any) -> "ctypes.Array[Any]":
    """A copy as a C array, which lives as long as any structure that points to it."""
    array = as_array(values, name)
    if array.dtype.kind not in "iuf" or np.squeeze(array).ndim > 1:
        raise InputError(f"{name}: must be a vector of numbers, not {array.dtype} of {array.shape}")
    vector: ctypes.Array[Any] = (kind * array.size).from_buffer_copy(array.ravel().astype(kind))
    return vector


def describe(dtype: DTypeLike, shape: Sequence[int], gains: ArrayLike | None) -> sieve_array:
    """An array that has yet to be given its values."""
    dtype = np.dtype(dtype)
    array = sieve_array(type=dtype.name.encode(), big_endian=dtype.byteorder == ">")
    array.rank, array.shape = len(shape), tuple(shape[:3])
    if gains is not None:
        microvolts = as_vector(gains, "gains", ctypes.c_double)
        array.microvolts, array.gain_count = microvolts, len(microvolts)
    return array


def view(data: ArrayLike, times: ArrayLike | None, gains: ArrayLike | None) -> sieve_array:
    values = as_array(data, "array")
    array = describe(values.dtype, values.shape, gains)
    array.owner = values  # which must outlive the address
    array.values, array.strides = values.ctypes.data, values.ctypes.strides_as(ctypes.c_int64)
    if times is not None:
        seconds = as_vector(times, "times", ctypes.c_double)
        array.times, array.time_count = seconds, len(seconds)
    return array


def run(
    source: sieve_array | Sequence[FilePath],
    settings: Settings,
    prm: FilePath | None,
    model: FilePath | None,
    output: FilePath | None,
    replace: bool,
) -> Result:
    settings = flattened(settings) | flattened({"input.model": model, "output.dir": output})

    def work(observer: sieve_observer) -> Result:
        with made(prm, settings) as handle:
            if isinstance(source, sieve_array):
                return take(checked(library.sieve_sort_array, source, handle, replace, observer))
            checked(library.sieve_settings_set, handle, b"input.path", b"")
            for path in source:
                checked(library.sieve_settings_add_input, handle, encoded(path))
            return take(checked(library.sieve_sort, handle, replace, observer))

    return observed(work)


def sort(
    data: ArrayLike | FilePath | Sequence[FilePath],
    settings: Settings | None = None,
    *,
    times: ArrayLike | None = None,
    sample_rate: float | None = None,
    gains: ArrayLike | None = None,
    model: FilePath | None = None,
    prm: FilePath | None = None,
    output: FilePath | None = None,
    replace: bool = False,
) -> Result:
    """Sorts waveforms, features or a recording into units.

    Args:
        data: An array of integers or floats with any strides, which is neither copied nor changed:
            (spikes, channels, samples), (spikes, columns), or a recording's (samples, channels).
            Or one or more paths, as the command takes them, and then `output` is needed.
        settings: Such as {"cluster.k": 5}. `spikesieve settings` lists the keys.
        times: Each spike's, in seconds.
        sample_rate: In Hz. A recording needs it.
        gains: The microvolts of one count, for each channel or for all.
        model: A result folder or its model.json, to apply instead of fitting one.
        prm: A settings file, which the other arguments override.
        output: A folder for the result, with its model and its report.
        replace: Whether an earlier result in that folder may be replaced.
    """
    settings = flattened(settings) | flattened({"input.sample_rate": sample_rate})
    given: Any = [data] if isinstance(data, str | os.PathLike) else data
    if isinstance(given, list | tuple) and given and isinstance(given[0], str | os.PathLike):
        if times is not None or gains is not None:
            raise SettingError("times and gains go with an array; for a file, set input.times")
        return run(given, settings, prm, model, output, replace)
    return run(view(given, times, gains), settings, prm, model, output, replace)
