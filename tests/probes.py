"""Recordings of a dense probe with known spikes, made without the program's own simulator.

Each neuron is a point source beside a shank with two columns of contacts.
"""

import json
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import lfilter

RATE = 20000
NOISE = 20  # counts
LAGS = np.arange(-16, 32)


@dataclass(frozen=True)
class Scene:
    frames: np.ndarray  # samples x channels
    contacts: np.ndarray  # channels x 2
    places: np.ndarray  # neurons x 2
    samples: np.ndarray
    units: np.ndarray  # from 0

    def with_frames(self, frames):
        return replace(self, frames=frames)


def shank(channels):
    index = np.arange(channels)
    return np.c_[24.0 * (index % 2), 10.0 * index]


def swing(seconds, depth):
    """A slow swing and a sudden step, both larger at the top of the probe."""
    return (10 * np.sin(seconds / 2.5) + 8 * (seconds > 9)) * (0.6 + depth / 800)


def make_scene(channels=32, neurons=8, seconds=12, motion=None, take=0, rate=12, silent=()):
    """`motion(seconds, depth)` is the tissue's shift. Another `take` has the same neurons, with
    other spikes and noise. The `rate` may be given for each neuron."""
    cells, random = np.random.default_rng(1), np.random.default_rng([2, take])
    contacts = shank(channels)
    depths = np.linspace(25, contacts[-1, 1] - 25, neurons) + cells.uniform(-5, 5, neurons)
    places = np.c_[cells.uniform(0, 24, neurons), depths]
    white = random.standard_normal((int(seconds * RATE), channels + 1), np.float32)
    traces = lfilter([0.9], [1, -0.4], white[:, 1:] + 0.3 * white[:, :-1], axis=0)
    traces += 0.5 * random.standard_normal((len(traces), 1))
    spikes = []
    for unit, place in enumerate(places):
        width, rebound, reach, size = cells.uniform([2, 0.2, 22, 12], [3, 0.5, 32, 24])
        sign = -1 if unit == 1 else 1
        own = np.broadcast_to(rate, neurons)[unit]
        times = np.cumsum(0.003 + random.exponential(1 / own, int(3 * own * seconds))) * RATE
        times = times[:0] if unit in silent else times
        for time in times[(times > 50) & (times < len(traces) - 50)]:
            shift = motion(time / RATE, place[1]) if motion else 0
            distances = np.hypot(*(contacts - place - (0, shift)).T)
            lags = LAGS[:, None] - time % 1
            course = rebound * np.exp(-(((lags - 10) / 6) ** 2) / 2)
            course -= np.exp(-((lags / width) ** 2) / 2)
            gains = size * random.lognormal(0, 0.06) / (1 + (distances / reach) ** 2) ** 1.5
            traces[int(time) + LAGS] += sign * course * gains
            spikes.append((round(time), unit))
    samples, units = np.array(sorted(spikes), np.int64).reshape(-1, 2).T
    return Scene(np.rint(NOISE * traces).astype("<i2"), contacts, places, samples, units)


def save_scene(scene, folder):
    """Returns the recording's path and the settings that read it."""
    folder.mkdir()
    scene.frames.tofile(folder / "recording.bin")
    probe = {
        "si_units": "um",
        "contact_positions": scene.contacts.tolist(),
        "device_channel_indices": list(range(len(scene.contacts))),
    }
    (folder / "probe.json").write_text(json.dumps({"probes": [probe]}))
    return folder / "recording.bin", {
        "input.format": "raw",
        "input.dtype": scene.frames.dtype.name,
        "input.channels": scene.frames.shape[1],
        "input.sample_rate": RATE,
        "input.probe": folder / "probe.json",
    }


def are_near(samples, others, window):
    """Which of the samples have one of the others, which are sorted, within the window."""
    return np.searchsorted(others, samples + window, "right") > np.searchsorted(
        others, samples - window
    )


def pair_units(true_samples, true_units, samples, labels, window=0.0004 * RATE):
    """Each true unit's accuracy, TP / (TP + FN + FP), and the label that it is paired with."""
    trains = [true_samples[true_units == unit] for unit in np.unique(true_units)]
    table = np.zeros((len(trains), max(labels.max(initial=0), len(trains))))
    for label in np.unique(labels[labels > 0]):
        found = samples[labels == label]
        for unit, train in enumerate(trains):
            hits = min(are_near(train, found, window).sum(), len(found))
            table[unit, label - 1] = hits / (len(train) + len(found) - hits)
    rows, columns = linear_sum_assignment(-table)
    return table[rows, columns], columns + 1


def paired(scene, result):
    return pair_units(scene.samples, scene.units, result.samples, result.labels)
