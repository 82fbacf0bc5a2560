"""The folders of labelled spikes that the topics `accuracy` and `verdicts` sort."""

import json
from dataclasses import dataclass
from pathlib import Path

from commands import spikesieve

SIMULATED: dict[str, dict[str, float]] = {
    "wire": {"channels": 1, "units": 3},
    "stereotrode": {"channels": 2, "units": 5},
    "tetrode": {"units": 12, "spikes": 20_000},
    "noisy-tetrode": {"units": 8, "noise": 35},
    "drifting-tetrode": {"units": 8, "spikes": 20_000, "drift": 0.5},
    "octrode": {"channels": 8, "units": 20, "spikes": 30_000},
}


@dataclass(frozen=True)
class LabelledSet:
    folder: Path
    kind: str
    settings: dict[str, object]


def open_set(folder: Path) -> LabelledSet:
    file = folder / "about.json"
    about = json.loads(file.read_text()) if file.exists() else {}
    settings: dict[str, object] = {"input.sample_rate": about.get("sample_rate") or "auto"}
    if (folder / "times.npy").exists():
        settings["input.times"] = folder / "times.npy"
    return LabelledSet(folder, about.get("kind", "all"), settings)


def simulate_sets(folder: Path) -> Path:
    for name, keys in SIMULATED.items():
        settings = {f"simulate.{key}": value for key, value in keys.items()}
        spikesieve("simulate", "-o", folder / name, settings=settings)
    return folder
