"""Recordings of a few wires with known spikes, made without the program's own simulator."""

import numpy as np
from helpers import raw_settings

SECONDS = 24
THREE = [
    (200, 0.15, [1, 0.5, 0.3, 0.2]),
    (160, 0.2, [0.3, 1, 0.6, 0.2]),
    (130, 0.13, [0.2, 0.3, 0.5, 1]),
]


class Rig:
    """Noise of 10 counts and some neurons, each as (height, width in ms, gain on each wire)."""

    def __init__(self, neurons=THREE, rate=20000, burst=1, jitter=None):
        self.rate, self.random = rate, np.random.default_rng(0)
        white = self.random.normal(size=(SECONDS * rate + 1, len(neurons[0][2])))
        self.trace = 9 * white[1:] + 4.5 * white[:-1]
        self.clock = np.arange(len(self.trace)) / rate
        self.trains = [self.fire(*neuron, burst, jitter) for neuron in neurons]

    def fire(self, height, width, gains, burst=1, jitter=None, interval=0.07):
        times = np.cumsum(0.01 * burst + self.random.exponential(interval * burst, 20 * SECONDS))
        if jitter:
            times = np.arange(1, 50 * SECONDS) / 50 + self.random.normal(
                0, jitter, 50 * SECONDS - 1
            )
        times = (times[times < SECONDS - 0.05, None] + 0.004 * np.arange(burst)).ravel()
        lags = np.arange(-3 * self.rate // 1000, 8 * self.rate // 1000)
        for place in times * self.rate:
            x = (lags - place % 1) / self.rate * 1000 / width
            course = 0.35 * np.exp(-((x - 3.2) ** 2) / 8) - np.exp(-(x**2) / 2)
            size = height * self.random.lognormal(0, 0.05)
            self.trace[int(place) + lags] += size * np.outer(course, gains)
        return times

    @property
    def frames(self):
        return np.rint(self.trace).astype("<i2")

    @property
    def settings(self):
        return raw_settings(self.trace.shape[1], self.rate)

    def match(self, times, labels, start=0, stop=SECONDS):
        """Each neuron's best unit and its accuracy, in a period, to within 0.2 ms."""
        found = []
        for train in self.trains:
            true = train[(train > start) & (train < stop)]
            scores = {0: 0}
            for unit in set(labels) - {0}:
                own = times[(labels == unit) & (times > start) & (times < stop)]
                hits = np.sum(np.abs(true[:, None] - own).min(axis=1, initial=1) < 0.0002)
                scores[unit] = hits / (len(true) + len(own) - hits)
            found.append(max(scores.items(), key=lambda item: item[1]))
        return [unit for unit, _ in found], min(score for _, score in found)
