"""The part of spikesieve.h that this package uses. A test holds the structures to the header."""

import ctypes
import os
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_void_p,
)
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import DeviceError, Error, InputError, SettingError

Note = CFUNCTYPE(None, c_void_p, c_char_p)
FrameReader = CFUNCTYPE(c_bool, c_void_p, c_int64, c_int64, c_void_p)

EXCEPTIONS = {1: SettingError, 2: InputError, 3: OSError, 4: MemoryError, 5: DeviceError}


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class sieve_error(Structure):
    _fields_ = (("status", c_int), ("message", c_char * 8192))

    def exception(self) -> Exception:
        return EXCEPTIONS.get(self.status, Error)(os.fsdecode(self.message))


class sieve_observer(Structure):
    _fields_ = (("note", Note), *_fields(c_void_p, "progress context"), ("stop", POINTER(c_int)))


class sieve_array(Structure):
    _fields_ = (
        ("values", c_void_p),
        ("type", c_char_p),
        ("big_endian", c_bool),
        ("rank", c_int),
        ("shape", c_int64 * 3),
        ("strides", POINTER(c_int64)),
        ("name", c_char_p),
        ("times", POINTER(c_double)),
        ("time_count", c_int64),
        ("microvolts", POINTER(c_double)),
        ("gain_count", c_int),
        ("breaks", POINTER(c_int64)),
        ("break_count", c_int64),
        ("read", FrameReader),
        ("context", c_void_p),
    )


class sieve_table(Structure):
    _fields_ = (("values", c_void_p), ("rows", c_int64), ("columns", c_int), ("is_double", c_bool))


class sieve_unit(Structure):
    _fields_ = (
        ("number", c_int32),
        ("accuracy", c_float),
        ("spikes", c_int64),
        *_fields(c_double, "amplitude rate snr"),
        ("noise_source", c_char_p),
        *_fields(c_double, "isolation_distance l_ratio nn_hit_rate nn_miss_rate"),
        *_fields(c_double, "isi_violation_ratio presence_ratio false_positives misses"),
        ("verdict", c_int),
        ("contamination", c_float),
        ("reason", c_char_p),
    )


class sieve_group(Structure):
    _fields_ = (
        ("number", c_int),
        ("spikes", c_int64),
        ("labels", c_void_p),
        ("unit_count", c_int),
        ("units", POINTER(sieve_unit)),
        *_fields(c_void_p, "probabilities times"),
        ("features", sieve_table),
        ("templates", c_void_p),
        *_fields(c_int, "channels samples"),
        *_fields(c_bool, "waveforms in_microvolts"),
        ("columns", POINTER(c_int)),
    )


class sieve_edit(Structure):
    _fields_ = (("kind", c_int), ("text", c_char_p))


class sieve_place(Structure):
    _fields_ = (*_fields(c_double, "x depth"), ("channel", c_int), ("columns", POINTER(c_int32)))


class sieve_tracked_unit(Structure):
    _fields_ = (
        *_fields(c_int, "session group"),
        *_fields(c_int32, "unit cell"),
        ("probability", c_double),
    )


class sieve_tracks(Structure):
    _fields_ = (*_fields(c_int, "unit_count cell_count"), ("units", POINTER(sieve_tracked_unit)))


class sieve_neighbours(Structure):
    _fields_ = (
        ("queries", c_int64),
        ("count", c_int),
        *_fields(c_void_p, "indices distances labels votes"),
        ("on_gpu", c_bool),
    )


def _load() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(resources.files("spikesieve") / "libspikesieve.so"))
    error, observer, table = POINTER(sieve_error), POINTER(sieve_observer), POINTER(sieve_table)
    settings = result = c_void_p
    neighbours, tracks = POINTER(sieve_neighbours), POINTER(sieve_tracks)
    signatures: dict[str, tuple[Any, ...]] = {  # what is returned, and then the arguments
        "version": (c_char_p,),
        "verdict_name": (c_char_p, c_int),
        "settings_create": (settings, error),
        "settings_free": (None, settings),
        "settings_load": (c_bool, settings, c_char_p, error),
        "settings_set": (c_bool, settings, c_char_p, c_char_p, error),
        "settings_add_input": (c_bool, settings, c_char_p, error),
        "sort": (result, settings, c_bool, observer, error),
        "sort_array": (result, POINTER(sieve_array), settings, c_bool, observer, error),
        "curate": (result, c_char_p, POINTER(sieve_edit), c_int, settings, c_bool, observer, error),
        "export": (c_bool, c_char_p, settings, c_bool, observer, error),
        "track": (tracks, POINTER(c_char_p), c_int, settings, c_bool, observer, error),
        "tracks_free": (None, tracks),
        "result_group_count": (c_int, result),
        "result_group": (sieve_group, result, c_int),
        "result_place": (sieve_place, result, c_int, c_int),
        "result_sessions": (c_void_p, result, c_int),
        "result_free": (None, result),
        "knn_tables": (neighbours, settings, table, c_void_p, table, observer, error),
        "neighbours_free": (None, neighbours),
    }
    for name, (returned, *arguments) in signatures.items():
        function = getattr(loaded, f"sieve_{name}")
        function.restype, function.argtypes = returned, arguments
    return loaded


library = _load()


def checked(function: Any, *arguments: Any) -> Any:
    """Calls a function whose last argument is a sieve_error, and raises that if it fails."""
    error = sieve_error()
    if returned := function(*arguments, error):
        return returned
    raise error.exception()


def copy_of(address: int | None, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    array = np.empty(shape, dtype)
    if address:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array
