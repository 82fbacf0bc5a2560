"""What the tests of exports share."""

import numpy as np

RATE = 30000
START = 2**33 // RATE * RATE  # the sample at which make_spikes' first whole second begins


def load_phy(folder):
    from phylib.io.model import load_model

    return load_model(folder / "params.py")


def make_spikes(count=600, channels=4, units=3, seed=0):
    """Whole-numbered waveforms, and their times in samples, which are out of order."""
    random = np.random.default_rng(seed)
    shape = -np.exp(-(((np.arange(32) - 10) / 2) ** 2))
    heights = random.uniform(100, 400, (units, channels)) * np.arange(1, units + 1)[:, None]
    clean = heights[np.arange(count) % units, :, None] * shape
    waveforms = np.rint(clean + random.normal(0, 8, clean.shape)).astype(np.int16)
    return waveforms, 2**33 + 400 * random.permutation(count)


def save_spikes(folder, waveforms, samples, name="spikes.npy"):
    """The input's path, and the settings that give its times."""
    np.save(folder / name, waveforms)
    np.save(folder / "when.npy", samples / RATE)
    return folder / name, {"input.times": folder / "when.npy", "input.sample_rate": RATE}
