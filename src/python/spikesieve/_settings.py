"""Settings, from a mapping to the library's own."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from ._errors import SettingError
from ._library import checked, library

Settings: TypeAlias = Mapping[str, Any]
"""Keys as in {"cluster.k": 5}, or in groups as in {"cluster": {"k": 5}}. None sets nothing."""

FilePath: TypeAlias = str | os.PathLike[str]


def flattened(settings: Settings | None, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in (settings or {}).items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}".lower()] = value
    return flat


def _spelt(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable):
        return f"({', '.join(map(_spelt, value))})"
    if isinstance(value, int | float):
        return str(value)
    raise TypeError(f"a setting is a number, text, a path or a list, not a {type(value).__name__}")


def encoded(value: Any) -> bytes:
    text = _spelt(value)
    if "\0" in text:
        raise SettingError(f"{text!r} holds a null character")
    return os.fsencode(text)


@contextmanager
def made(prm: FilePath | None, settings: Settings | None) -> Iterator[int]:
    """A sieve_settings: the defaults, then the file, then the mapping."""
    handle = checked(library.sieve_settings_create)
    try:
        if prm is not None:
            checked(library.sieve_settings_load, handle, encoded(prm))
        for key, value in flattened(settings).items():
            checked(library.sieve_settings_set, handle, encoded(key), encoded(value))
        yield handle
    finally:
        library.sieve_settings_free(handle)
