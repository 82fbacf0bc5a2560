"""Exact nearest neighbours."""

import ctypes
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._call import observed
from ._errors import InputError
from ._library import checked, copy_of, library, sieve_neighbours, sieve_observer, sieve_table
from ._settings import Settings, flattened, made
from ._sort import as_array, as_vector


@dataclass(frozen=True, eq=False)
class Neighbours:
    indices: NDArray[np.int32]
    """(queries, k): rows of the references, nearest first."""
    distances: NDArray[np.float64]
    labels: NDArray[np.int32] | None
    """The commonest among each query's neighbours, if the references have labels."""
    votes: NDArray[np.float32] | None
    """The share of the neighbours that have that label."""


def _table(rows: ArrayLike, name: str) -> sieve_table:
    array = as_array(rows, name)
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        raise InputError(f"{name}: must be a matrix of numbers, not {array.dtype} of {array.shape}")
    is_double = not np.can_cast(array.dtype, np.float32)
    values = np.ascontiguousarray(array, np.float64 if is_double else np.float32)
    table = sieve_table(values.ctypes.data, *values.shape, is_double)
    table.owner = values  # which must outlive the address
    return table


def _labels(labels: ArrayLike, count: int) -> "ctypes.Array[ctypes.c_int32]":
    vector = as_vector(labels, "labels", ctypes.c_int32)
    if len(vector) != count or not np.array_equal(vector, np.ravel(labels)):
        raise InputError(f"labels: must be {count} whole numbers that fit 32 bits")
    return vector


def _take(found: sieve_neighbours) -> Neighbours:
    return Neighbours(
        copy_of(found.indices, np.int32, found.queries, found.count),
        copy_of(found.distances, np.float64, found.queries, found.count),
        copy_of(found.labels, np.int32, found.queries) if found.labels else None,
        copy_of(found.votes, np.float32, found.queries) if found.votes else None,
    )


def knn(
    references: ArrayLike,
    queries: ArrayLike | None = None,
    *,
    k: int | None = None,
    labels: ArrayLike | None = None,
    settings: Settings | None = None,
) -> Neighbours:
    """Finds the k references that are nearest to each query or, with no queries, to each other.

    `labels` has a whole number for each reference. The setting cluster.metric chooses the distance.
    """
    among = _table(references, "references")
    asked = None if queries is None else _table(queries, "queries")
    voters = None if labels is None else _labels(labels, among.rows)

    def work(observer: sieve_observer) -> Neighbours:
        with made(None, flattened(settings) | flattened({"knn.k": k})) as handle:
            found = checked(library.sieve_knn_tables, handle, among, voters, asked, observer)
        try:
            return _take(found.contents)
        finally:
            library.sieve_neighbours_free(found)

    return observed(work)
