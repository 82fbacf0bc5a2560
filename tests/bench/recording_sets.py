"""Recordings whose true spikes are known.

A set is a folder with recording.bin (int16 frames), true_samples.npy, true_units.npy, and an
about.json with its "sample_rate" and "channels". Without "channels", a waveforms.npy tells. A dense
probe's set also has a probe.json.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Recording:
    folder: Path
    rate: float
    channels: int

    @property
    def path(self) -> Path:
        return self.folder / "recording.bin"

    def settings(self, threads: int | str) -> dict[str, object]:
        keys = {"format": "raw", "dtype": "int16", "channels": self.channels}
        if (probe := self.folder / "probe.json").exists():
            keys["probe"] = probe
        return {f"input.{key}": value for key, value in keys.items()} | {
            "input.sample_rate": self.rate,
            "compute.threads": threads,
            "compute.device": "cpu",
        }

    def save_truth(self, folder: Path) -> None:
        """As `spikesieve compare` reads it."""
        samples, units = (np.load(self.folder / f"true_{n}.npy") for n in ("samples", "units"))
        save_spikes(folder, samples / self.rate, units.astype(np.int32))


def open_set(folder: Path) -> Recording:
    about = json.loads((folder / "about.json").read_text())
    channels = about.get("channels") or np.load(folder / "waveforms.npy", mmap_mode="r").shape[1]
    return Recording(folder, about["sample_rate"], channels)


def save_spikes(folder: Path, times: np.ndarray, labels: np.ndarray) -> None:
    folder.mkdir(exist_ok=True)
    np.save(folder / "times.npy", times)
    np.save(folder / "labels.npy", labels)
