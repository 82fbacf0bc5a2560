"""What a bare array holds and how it is laid out is read from its values."""

import re

import numpy as np
import pytest
from scipy.io import loadmat

QUICK = {"cluster.method": "kmeans", "cluster.k": 1, "align.enabled": False, "pca.method": "none"}


def arrangements(spikes):
    """The four ways to save (spikes, channels, samples), each with whether it is interleaved."""
    turned = np.ascontiguousarray(spikes.transpose(0, 2, 1))
    for array, interleaved in ((np.ascontiguousarray(spikes), False), (turned, True)):
        yield array, interleaved
        yield array.reshape(len(array), array.shape[1] * array.shape[2]), interleaved


def recorded(result):
    """The kind, channels, samples and layout in run.prm."""
    group = re.search(r"input\b[^{]*\{(.*?)\}", (result.path / "run.prm").read_text(), re.DOTALL)
    values = dict(re.findall(r'(\w+) = "?(\w+)', group[1]))
    return tuple(values[key] for key in ("kind", "channels", "samples", "layout"))


def assert_read(sort, spikes):
    _, channels, samples = spikes.shape
    for array, interleaved in arrangements(spikes):
        layout = "interleaved" if interleaved and channels > 1 else "side_by_side"
        assert recorded(sort(array, QUICK)) == ("waveforms", str(channels), str(samples), layout)


@pytest.fixture(scope="module")
def spikes(simulate):
    def make(channels=4, samples=32, **others):
        settings = {"spikes": 400, "channels": channels, "samples": samples, **others}
        result = simulate({f"simulate.{key}": value for key, value in settings.items()})
        return result.waveforms.reshape(-1, channels, samples)

    return make


@pytest.fixture(scope="module")
def tetrode(spikes):
    return spikes()


@pytest.mark.parametrize("units", [1, 5])
@pytest.mark.parametrize(
    "shape", [(1, 16), (1, 128), (2, 16), (3, 40), (8, 128), (16, 16), (32, 16), (32, 64)], ids=str
)
def test_simulated_shapes(sort, spikes, shape, units):
    assert_read(sort, spikes(*shape, units=units))


@pytest.mark.parametrize("others", [{"sample_rate": 10000}, {"sample_rate": 48000}, {"jitter": 3}])
def test_rates_and_jitter(sort, spikes, others):
    assert_read(sort, spikes(**others))


CHANGES = {
    "positive": lambda x, _: -x,
    "both polarities": lambda x, random: x * random.choice([-1, 1], (len(x), 1, 1)),
    "dead wire": lambda x, _: x * [[1], [1], [1], [0]],
    "weak wire": lambda x, _: x * [[1], [0.05], [1], [1]],
    "shorted pair": lambda x, _: x[:, [0, 0, 2, 3]],
    "all shorted": lambda x, _: x[:, [1, 1, 1, 1]],
    "offsets": lambda x, _: x + np.array([[900], [-2000], [0], [4000]]),
    "unsigned": lambda x, _: (x + 32768.0).astype(np.uint16),
    "volts": lambda x, _: x * 1e-6,
    "artefacts": lambda x, random: (
        x + (np.arange(len(x)) % 100 == 0)[:, None, None] * random.normal(0, 1e5, x.shape)
    ),
    "ten rows": lambda x, _: x[:10],
}


@pytest.mark.parametrize("change", CHANGES)
def test_imperfect_tetrodes(sort, tetrode, change):
    assert_read(sort, CHANGES[change](tetrode, np.random.default_rng(1)))


@pytest.mark.parametrize("shape", [(4, 32), (16, 16)], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_copies_give_the_same_labels_and_run_prm_repeats_them(sort, spikes, shape, order):
    original = spikes(*shape)
    expected = sort(original)
    assert expected.labels.max() > 1
    for array, _ in arrangements(original):
        result = sort(np.asarray(array, order=order))
        assert result.stderr.count("taken as") == 1
        assert f"{shape[0]} channels of {shape[1]} samples" in result.stderr
        again = sort(None, None, "-p", result.path / "run.prm")
        assert "taken as" not in again.stderr
        for copy in (result, again):
            np.testing.assert_array_equal(copy.labels, expected.labels)
            np.testing.assert_array_equal(copy.templates, expected.templates)


@pytest.mark.parametrize("shape", [{"input.channels": 4}, {"input.samples": 32}])
def test_a_given_shape_is_side_by_side_unless_told(sort, tetrode, shape):
    flat = tetrode.transpose(0, 2, 1).reshape(-1, 128)
    as_stored = sort(flat, QUICK | shape).templates[0]
    np.testing.assert_allclose(as_stored, flat.mean(0).reshape(4, 32), atol=0.01)
    told = sort(flat, QUICK | shape | {"input.layout": "interleaved"}).templates[0]
    np.testing.assert_allclose(told, tetrode.mean(0), atol=0.01)


@pytest.mark.parametrize("layout", ["side_by_side", "interleaved"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)], ids=str)
def test_given_channels_settle_an_oblong_array_whatever_the_layout(sort, tetrode, axes, layout):
    array = np.ascontiguousarray(tetrode.transpose(axes))
    result = sort(array, QUICK | {"input.channels": 4, "input.layout": layout})
    np.testing.assert_allclose(result.templates[0], tetrode.mean(0), atol=0.01)


def test_headerless_rows_may_be_interleaved(sort, tetrode, tmp_path):
    path = tmp_path / "spikes.bin"
    tetrode.transpose(0, 2, 1).astype("<f4").tofile(path)
    shape = {"input.channels": 4, "input.samples": 32, "input.layout": "interleaved"}
    result = sort(None, QUICK | shape | {"input.path": path, "input.dtype": "float32"})
    np.testing.assert_allclose(result.templates[0], tetrode.mean(0), atol=0.01)


def test_a_symmetric_square_is_refused_until_settled(sort, spikes):
    wire = spikes(1, 16)[:, 0].astype(float)
    square = wire[:, :, None] * wire[:, None, :]
    square[:, 0, 1] += 10
    assert "input.layout" in sort(square, QUICK, status=1).stderr
    mean = square.mean(0)
    for layout, expected in (("side_by_side", mean), ("interleaved", mean.T)):
        result = sort(square, QUICK | {"input.layout": layout})
        np.testing.assert_allclose(result.templates[0], expected, atol=0.1)


@pytest.mark.parametrize("shape", [(4, 32), (16, 16)], ids=str)
def test_rows_without_evidence_are_not_refused(sort, spikes, shape):
    one = spikes(*shape)[:1]
    for rows in (one[:0], one, one.repeat(20, 0), 0 * one.repeat(20, 0)):
        for array, _ in arrangements(rows):
            assert sort(array).labels.shape == (len(rows),)


@pytest.mark.parametrize("columns", [2, 12, 16, 32, 48, 128, 784])
@pytest.mark.parametrize("spread", [0.1, 20])
def test_blobs_are_features(sort, simulate, columns, spread):
    settings = {"kind": "blobs", "spikes": 300, "dimensions": columns, "spread": spread}
    blobs = simulate({f"simulate.{key}": value for key, value in settings.items()})
    assert recorded(sort(blobs.waveforms, QUICK))[0] == "features"


def test_scores_are_features(sort, tetrode):
    def scores(rows, count):
        left, sizes, _ = np.linalg.svd(rows - rows.mean(0), full_matrices=False)
        return (left * sizes)[:, :count]

    by_channel = np.stack([scores(tetrode[:, channel], 3) for channel in range(4)], axis=1)
    for array in (scores(tetrode.reshape(-1, 128), 32), by_channel, by_channel.reshape(-1, 12)):
        assert recorded(sort(array, QUICK))[0] == "features"


def test_public_waveforms(sort, shared):
    data = shared / "data"
    for name in ("hc1", "mearec"):
        assert_read(sort, np.load(data / name / "waveforms.npy"))
    for path in (data / "neuralynx/Sample1.ntt", data / "neuralynx/Sample3.ntt"):
        records = np.fromfile(path, [("head", "V48"), ("wave", "<i2", (32, 4))], offset=16384)
        assert_read(sort, records["wave"].transpose(0, 2, 1))
    body = (data / "axona/DVH_2012101525.6").read_bytes().split(b"data_start")[1][:-12]
    records = np.frombuffer(body, [("time", ">u4"), ("wave", "i1", 50)]).reshape(-1, 4)
    assert_read(sort, records["wave"])
    assert_read(sort, loadmat(data / "matlab/ldadp_Sample.mat")["this_waveforms"][:, None])


def test_public_features(sort, shared):
    digits = np.loadtxt(shared / "data/mnist/mnist_5k.csv.gz", delimiter=",", dtype=np.uint8)
    scores = np.loadtxt(shared / "data/klusters/electrode.fet.1", skiprows=1)
    for array in (digits, digits[:, :-1], scores):
        assert recorded(sort(array, QUICK))[0] == "features"
