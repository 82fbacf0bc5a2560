"""Writing a result for another program."""

from ._call import observed
from ._library import checked, library, sieve_observer
from ._settings import FilePath, Settings, encoded, flattened, made


def export(
    result: FilePath,
    *formats: str,
    output: FilePath | None = None,
    settings: Settings | None = None,
    replace: bool = False,
) -> None:
    """Writes each format into a folder of its name.

    Args:
        result: The folder of a result.
        formats: Any of "phy", "nwb", "klusters", "tint", "wave_clus" and "neuralynx".
        output: Where those folders go, if not into the result.
        settings: Such as output.start_time, or input.path if the input has moved.
        replace: Whether an earlier export that has not been changed may be replaced.
    """
    own = flattened({"output.export": ",".join(formats) or None, "output.dir": output})

    def work(observer: sieve_observer) -> None:
        with made(None, flattened(settings) | own) as handle:
            checked(library.sieve_export, encoded(result), handle, replace, observer)

    observed(work)
