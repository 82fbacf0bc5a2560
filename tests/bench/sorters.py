"""Other sorters' clustering, untuned. Each takes (spikes, channels, samples) and a seed, and gives
labels from 1."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from mountainsort5 import Scheme1SortingParameters
from mountainsort5.core.compute_pca_features import compute_pca_features
from mountainsort5.core.isosplit6_subdivision_method import isosplit6_subdivision_method
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture


def mountainsort(waveforms: np.ndarray, seed: int) -> np.ndarray:
    """The two steps of its scheme 1. A single wire gets as many PCs as a subdivision takes, where
    the scheme would keep only 3."""
    defaults = Scheme1SortingParameters()
    count = max(defaults.npca_per_channel * waveforms.shape[1], defaults.npca_per_subdivision)
    rows = waveforms.reshape(len(waveforms), -1)
    features = compute_pca_features(rows, npca=count, random_seed=seed)
    return isosplit6_subdivision_method(
        features, npca_per_subdivision=defaults.npca_per_subdivision, random_seed=seed
    )


def channel_features(waveforms: np.ndarray) -> np.ndarray:
    """3 PCs a channel, or 5 on a single wire."""
    pca = PCA(5 if waveforms.shape[1] == 1 else 3, svd_solver="full")
    return np.hstack([pca.fit_transform(rows) for rows in waveforms.swapaxes(0, 1)]).astype(float)


def gaussian_mixture(waveforms: np.ndarray, seed: int) -> np.ndarray:
    """Adds components until three in a row have not lowered the BIC."""
    features = channel_features(waveforms)
    fits: list[tuple[float, GaussianMixture]] = []
    best = 0
    while len(fits) <= best + 3 and len(fits) < len(features):
        mixture = GaussianMixture(len(fits) + 1, random_state=seed).fit(features)
        fits.append((mixture.bic(features), mixture))
        best = int(np.argmin([bic for bic, _ in fits]))
    return fits[best][1].predict(features) + 1


def klustakwik(waveforms: np.ndarray, seed: int) -> np.ndarray:
    """From 20 starting clusters. Its cluster 1 is noise."""
    features = channel_features(waveforms)
    count = features.shape[1]
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "set.fet.1", features, "%.7g", header=str(count), comments="")
        options = f"-UseFeatures {'1' * count} -MinClusters 20 -MaxClusters 20 -RandomSeed {seed}"
        command = ["KlustaKwik", "set", "1", *options.split()]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return np.loadtxt(Path(folder) / "set.clu.1", int, skiprows=1) - 1


PEERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "MountainSort5": mountainsort,
    "GMM": gaussian_mixture,
    "KlustaKwik": klustakwik,
}
