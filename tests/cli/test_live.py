"""What a stream learns: its first model, drift, and neurons that appear later."""

import io

import numpy as np
import pytest
from neurons import accuracies, neuron, together

SHAPE = {"input.dtype": "float32", "input.channels": 4, "input.samples": 32, "stream.replay": 1}


@pytest.fixture(scope="module")
def live(run):
    def stream_waveforms(waveforms, settings=None):
        data = waveforms.astype(np.float32).tobytes()
        text = run("stream", settings=SHAPE | (settings or {}), stdin=data).stdout
        return np.loadtxt(io.StringIO(text), delimiter=",", usecols=3, dtype=int)

    return stream_waveforms


def main_label(labels):
    return np.bincount(labels).argmax()


def test_answers_0_until_it_has_learnt_what_sort_would(live, sort):
    waveforms, _, truth = together(*(neuron(i, 1000, size=10 + 4 * i) for i in range(3)))
    labels = live(waveforms, {"stream.learn_spikes": 900, "stream.adapt": 0})
    offline = sort(waveforms[900:], None, "-m", sort(waveforms[:900]).path)
    assert not labels[:900].any()
    assert np.array_equal(labels[900:], offline.labels)
    assert accuracies(truth[900:], labels[900:]).min() > 0.98


def test_finds_interleaved_channels_in_flat_rows(live):
    waveforms, _, truth = together(*(neuron(i, 1000, size=10 + 4 * i) for i in range(3)))
    settings = {"stream.learn_spikes": 900, "input.layout": "interleaved"}
    labels = live(waveforms.transpose(0, 2, 1), settings)
    assert np.array_equal(labels, live(waveforms, {"stream.learn_spikes": 900}))
    assert accuracies(truth[900:], labels[900:]).min() > 0.98


def test_follows_drift_under_the_same_numbers(live):
    made = (neuron(i, 6000, size=14, drift=0.7, seconds=600) for i in range(6))
    waveforms, _, truth = together(*made)
    adapting, frozen = (live(waveforms, {"stream.adapt": on})[2000:] for on in (1, 0))
    assert accuracies(truth[2000:], adapting).min() > 0.95
    assert accuracies(truth[2000:], frozen).min() < 0.8
    assert adapting.max() == 6


@pytest.mark.parametrize("method", ["tmix", "gmm", "kmeans"])
def test_a_newcomer_gets_a_new_number_and_a_silent_neuron_keeps_its_own(live, method):
    steady, pausing = (neuron(i, 9000, size=12 + 6 * i, seconds=900) for i in range(2))
    late, late_times = neuron(2, 6000, size=15, seconds=400)
    awake = (pausing[1] < 250) | (pausing[1] > 750)
    waveforms, times, truth = together(
        steady, (pausing[0][awake], pausing[1][awake]), (late, late_times + 300)
    )
    labels = live(waveforms, {"cluster.method": method})
    early, last = (times > 150) & (times < 250), times > 500
    for unit in (1, 2):
        assert main_label(labels[early & (truth == unit)]) == main_label(
            labels[last & (truth == unit)]
        )
    assert main_label(labels[last & (truth == 3)]) == labels.max() == 3
    assert accuracies(truth[last], labels[last]).min() > 0.98


def test_steady_neurons_bring_no_new_numbers_however_long_they_fire(live):
    waveforms, _, truth = together(*(neuron(i, 30000, size=9 + 4 * i, tails=8) for i in range(3)))
    labels = live(waveforms)
    assert labels.max() == 3
    assert accuracies(truth[-20000:], labels[-20000:]).min() > 0.95


def test_spikes_that_no_model_fits_do_not_stop_the_stream(live):
    waveforms = np.concatenate([np.zeros((100, 4, 32)), neuron(0, 300)[0]])
    labels = live(waveforms, {"stream.learn_spikes": 100, "cluster.k": 2})
    assert not labels[:200].any()
    assert labels[200:].all()
