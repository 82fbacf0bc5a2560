"""Bringing a person's corrections back into a result."""

import os
from collections.abc import Iterable, Mapping

from ._call import observed
from ._library import checked, library, sieve_edit, sieve_observer
from ._result import Result, take
from ._settings import FilePath, Settings, encoded, flattened, made

FROM, MERGE, SPLIT, LABEL = range(4)

UnitName = int | tuple[int, int]


def _name(unit: UnitName) -> str:
    return f"{unit[0]}:{unit[1]}" if isinstance(unit, tuple) else str(unit)


def curate(
    result: FilePath,
    output: FilePath,
    *,
    source: FilePath | Iterable[FilePath] | None = None,
    merge: Iterable[Iterable[UnitName]] = (),
    split: Iterable[UnitName] = (),
    label: Mapping[UnitName, str] | None = None,
    settings: Settings | None = None,
    replace: bool = False,
) -> Result:
    """Writes a new result from an earlier one and your corrections, which its model learns.

    The corrections are made in the order of the arguments. A unit is its number or, with several
    groups, (group, number). Merged and split units get the next free numbers.

    Args:
        result: The folder of the earlier result, which is not changed.
        output: A folder for the new result.
        source: A phy folder, a .clu, .cut or .npy file of labels, or a curation's JSON; or a list
            of them, such as one for each group.
        merge: Lists of units that are one neuron, such as [[3, 5]].
        split: Units to cut in two.
        label: Verdicts, such as {7: "noise"}.
        settings: Such as {"output.export": "phy"}, or input.path if the input has moved.
        replace: Whether an earlier result in `output` may be replaced.
    """
    sources = [source] if isinstance(source, (str, os.PathLike)) else source or ()
    edits = [(FROM, encoded(path)) for path in sources]
    edits += [(MERGE, ",".join(map(_name, units)).encode()) for units in merge]
    edits += [(SPLIT, _name(unit).encode()) for unit in split]
    edits += [(LABEL, f"{_name(unit)}={word}".encode()) for unit, word in (label or {}).items()]
    array = (sieve_edit * len(edits))(*(sieve_edit(*edit) for edit in edits))

    def work(observer: sieve_observer) -> Result:
        with made(None, flattened(settings) | flattened({"output.dir": output})) as handle:
            arguments = encoded(result), array, len(edits), handle, replace, observer
            return take(checked(library.sieve_curate, *arguments))

    return observed(work)
