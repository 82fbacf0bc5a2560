"""Waveforms with known truth, made without the program's own simulator."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import lfilter

SAMPLES = 32


def neuron(
    seed: int,
    count: int,
    channels: int = 4,
    size: float = 12,
    tails: float = 0,
    drift: float = 0,
    jitter: float = 0.5,
    seconds: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Waveforms and times. `size` is the trough in deviations of the noise, `tails` the degrees of
    freedom of that noise, and `drift` how far each channel's gain moves either way."""
    random = np.random.default_rng(seed)
    width, rebound, delay = random.uniform([1.3, 0.2, 5], [2.2, 0.5, 8])
    gains = random.permutation(np.r_[1, random.uniform(0.2, 0.9, channels - 1)])
    slopes = np.r_[1, random.uniform(-1, 1, channels - 1)]

    lags = np.arange(SAMPLES) - 10 - random.uniform(-jitter, jitter, (count, 1))
    course = rebound * np.exp(-(((lags - delay) / 4) ** 2) / 2) - np.exp(-((lags / width) ** 2) / 2)
    gains = gains * (1 + drift * np.linspace(-1, 1, count)[:, None] * slopes)
    gains *= size * random.lognormal(0, 0.08, (count, 1))
    white = random.standard_normal((count, channels, SAMPLES), np.float32)
    waveforms = lfilter(np.array([0.7], np.float32), np.array([1, -0.7], np.float32), white)
    if tails:
        waveforms /= np.sqrt(random.chisquare(tails, (count, 1, 1)) / tails).astype(np.float32)
    waveforms += gains[:, :, None].astype(np.float32) * course[:, None].astype(np.float32)
    interval = seconds / count if seconds else 0.1
    return 20 * waveforms, np.cumsum(0.002 + random.exponential(interval - 0.002, count))


def together(*neurons: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Waveforms, times and truth, in time order."""
    times = np.concatenate([times for _, times in neurons])
    truth = np.repeat(np.arange(len(neurons)) + 1, [len(times) for _, times in neurons])
    order = np.argsort(times)
    return np.concatenate([rows for rows, _ in neurons])[order], times[order], truth[order]


def accuracies(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """TP / (TP + FN + FP) of each true unit, after pairing."""
    table = np.zeros((truth.max() + 1, max(labels.max(), truth.max()) + 1))
    np.add.at(table, (truth, labels), 1)
    union = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    agreement = (table / np.maximum(union, 1))[1:, 1:]
    return agreement[linear_sum_assignment(-agreement)]
