"""The class behind SpikeInterface's run_sorter("spikesieve", recording)."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from spikeinterface.core import load
from spikeinterface.sorters.basesorter import BaseSorter
from spikeinterface.sorters.sorterlist import sorter_dict, sorter_full_list

from ._library import library
from ._spikeinterface import sort_recording

# By their folders, the recordings that SpikeInterface cannot describe in a file.
_in_memory: WeakValueDictionary[Path, Any] = WeakValueDictionary()


class SpikesieveSorter(BaseSorter):  # type: ignore[misc]
    sorter_name = "spikesieve"
    sorter_description = "An automatic sorter for wires, tetrodes and dense probes."
    handle_multi_segment = True

    _default_params: ClassVar[dict[str, Any]] = {"settings": {}, "model": None, "prm": None}
    _params_description: ClassVar = {
        "settings": 'Keys and values, such as {"detect.threshold": 5}.',
        "model": "A result folder or its model.json, to apply instead of fitting one.",
        "prm": "A settings file, which `settings` overrides.",
    }

    @classmethod
    def is_installed(cls) -> bool:
        return True

    @classmethod
    def get_sorter_version(cls) -> str:
        return str(library.sieve_version().decode())

    @classmethod
    def initialize_folder(cls, recording: Any, output_folder: Any, *others: Any) -> Path:
        """The base class makes the folder, and then refuses a recording that is only in memory.

        Other sorters run as other processes. This one does not, so it can read such a recording.
        """
        if recording.check_serializability("json") or recording.check_serializability("pickle"):
            return Path(super().initialize_folder(recording, output_folder, *others))
        folder = Path(output_folder or f"{cls.sorter_name}_output").absolute()
        with suppress(RuntimeError):
            super().initialize_folder(recording, folder, *others)
        _in_memory[folder] = recording
        return folder

    @classmethod
    def load_recording_from_folder(cls, output_folder: Path, with_warnings: bool = False) -> Any:
        if any(output_folder.glob("spikeinterface_recording.*")):
            return super().load_recording_from_folder(output_folder, with_warnings)
        return _in_memory.get(output_folder.absolute())

    @classmethod
    def _check_apply_filter_in_params(cls, params: dict[str, Any]) -> bool:
        return True

    @classmethod
    def _setup_recording(cls, *arguments: Any) -> None:
        """The recording is read where it lies, so there is nothing to prepare."""

    @classmethod
    def _run_from_folder(cls, folder: Path, params: dict[str, Any], verbose: bool) -> None:
        recording = cls.load_recording_from_folder(folder.parent)
        sorting = sort_recording(recording, output=folder / "result", **params)
        with warnings.catch_warnings():  # that the recording is not saved along with it
            warnings.simplefilter("ignore", UserWarning)
            sorting.save(folder=folder / "sorting")

    @classmethod
    def _get_result_from_folder(cls, folder: Path) -> Any:
        return load(Path(folder) / "sorting")


if SpikesieveSorter.sorter_name not in sorter_dict:
    sorter_dict[SpikesieveSorter.sorter_name] = SpikesieveSorter
    sorter_full_list.append(SpikesieveSorter)
