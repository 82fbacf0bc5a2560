"""PCA against NumPy's SVD in double."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

METHODS = ["svd", "nipals"]


@pytest.fixture(scope="session")
def pca(sort):
    def run(rows, components, method="svd", qr="auto", precision="double", **options):
        settings = {
            "input.kind": "features",
            "pca.components": components,
            "pca.method": method,
            "pca.qr": qr,
            "cluster.method": "kmeans",
            "cluster.k": 1,
            "compute.precision": precision,
        }
        return sort(rows, settings, **options)

    return run


def with_spectrum(values, rows=300, seed=0):
    """Centred rows with these singular values."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(rows, len(values)))
    left = np.linalg.qr(noise - noise.mean(axis=0))[0]
    return left * values @ np.linalg.qr(rng.normal(size=(len(values), len(values))))[0]


def assert_matches_numpy(result, rows, tolerance=1e-9):
    """Each score is right to the tolerance, relative to its own component's size."""
    components = result.features.shape[1]
    shifted = rows.astype(float) - rows[0]
    centred = shifted - shifted.mean(axis=0)
    _, values, axes = np.linalg.svd(centred)
    axes, values = axes[:components], np.pad(values, (0, components))
    signs = np.sign(axes[np.arange(components), np.abs(axes).argmax(axis=1)])
    errors = np.linalg.norm(result.features - centred @ axes.T * signs, axis=0)
    assert np.all(errors <= tolerance * values[:components] + 1e-13 * values[0])
    shares = values[:components] ** 2 / ((values**2).sum() or 1)
    ratios = result.summary["explained_variance_ratio"]
    np.testing.assert_allclose(ratios, shares, rtol=1e-6, atol=1e-25, equal_nan=False)


@given(
    shape=st.tuples(st.integers(1, 600), st.integers(1, 50)),
    components=st.integers(1, 12),
    method=st.sampled_from(METHODS),
    qr=st.sampled_from(["auto", "cholesky", "householder"]),
    scale=st.sampled_from([1e-9, 1, 1e6]),
)
def test_any_shape_and_scale(pca, shape, components, method, qr, scale):
    rows = scale * np.random.default_rng(1).normal(1, 1, shape)
    result = pca(rows, min(components, shape[1]), method, qr)
    assert_matches_numpy(result, rows)
    assert result.summary["qr"] == qr.replace("auto", "cholesky")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("components", [5, 12])
def test_dead_and_shorted_channels_keep_the_fast_path(pca, method, components):
    rows = np.random.default_rng(2).normal(size=(500, 12))
    rows[:, :3] = [0, 0.1, -2048]
    if components == 5:
        rows[:, 3:6] = rows[:, 6:9]
    result = pca(rows, components, method)
    assert_matches_numpy(result, rows)
    assert result.summary["qr"] == "cholesky"


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("qr", ["cholesky", "householder"])
def test_a_large_offset(pca, qr, precision):
    rows = 1e9 + with_spectrum(np.geomspace(100, 10, 16))
    assert_matches_numpy(pca(rows, 6, qr=qr, precision=precision), rows, 1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("qr", ["cholesky", "householder"])
@pytest.mark.parametrize("count", [1, 1000])
def test_identical_rows(pca, method, qr, count):
    result = pca(np.tile([0.1, -3.3, 7e5], (count, 1)), 3, method, qr)
    assert not result.features.any()
    assert result.summary["explained_variance_ratio"] == [0, 0, 0]


@pytest.mark.parametrize("method", METHODS)
def test_ill_conditioned_rows_take_householder(pca, method):
    rows = with_spectrum(np.geomspace(1, 1e-9, 10))
    result = pca(rows, 10, method)
    assert_matches_numpy(result, rows)
    assert result.summary["qr"] == "householder"
    assert "householder" in pca(rows, 10, method, "cholesky", status=1).stderr


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6])
def test_nipals_parts_close_singular_values(pca, gap):
    rows = with_spectrum(1 - gap * np.arange(60))
    assert_matches_numpy(pca(rows, 10, "nipals"), rows, 1e-12 / gap)


def test_real_spikes(pca, shared):
    rows = np.load(shared / "data" / "hc1" / "waveforms.npy")[:1000].reshape(-1, 160)
    for method in METHODS:
        assert_matches_numpy(pca(rows, 20, method), rows)
