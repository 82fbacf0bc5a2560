"""What amplifiers and their files do wrong ends in the right units, or in a message saying why."""

import numpy as np
import pytest
from helpers import raw_settings_for, read_table
from neurons import accuracies, neuron, together

RATE = 25000
RECORDS = {"input.format": "binary", "input.channels": 4, "input.samples": 32}


@pytest.fixture(scope="module")
def spikes():
    rows, _, truth = together(*[neuron(seed, 300, size=8 + 4 * seed) for seed in (1, 2, 4)])
    return rows.round().astype(np.int16), truth


@pytest.fixture(scope="module")
def trace(spikes):
    """Frames, and the sample at which each spike of `spikes` has its trough."""
    rows, truth = spikes
    frames = np.random.default_rng(0).normal(0, 20, (250 * len(rows) + 250, 4))
    troughs = 250 * np.arange(len(rows)) + 250
    for unit in 1, 2, 3:
        template = rows[truth == unit].mean(axis=0).T
        frames[troughs[truth == unit, None] + np.arange(32) - 10] += template
    return frames.round().astype(np.int16), troughs


@pytest.fixture(scope="module")
def sort_trace(sort, fresh_path):
    def sort_frames(*pieces, settings=None, arguments=(), **options):
        paths = [fresh_path(".bin") for _ in pieces]
        for piece, path in zip(pieces, paths, strict=True):
            piece.tofile(path)
        return sort(
            paths[0],
            raw_settings_for(pieces[0], RATE) | (settings or {}),
            *paths[1:],
            *arguments,
            **options,
        )

    return sort_frames


def trace_accuracies(result, troughs, truth):
    """Every spike that was found counts, and every true one."""
    samples = np.rint(result.times * RATE)
    nearest = np.abs(samples[:, None] - troughs).argmin(axis=1)
    matched = np.abs(samples - troughs[nearest]) <= 10
    missed = np.delete(truth, nearest[matched])
    return accuracies(
        np.r_[truth[nearest] * matched, missed], np.r_[result.labels, np.zeros_like(missed)]
    )


def unsigned(values):
    """As an amplifier that counts from 0 gives them."""
    kind = f"u{values.itemsize}"
    return values.view(kind) ^ np.array(1 << 8 * values.itemsize - 1, kind)


def wrongly_signed(values):
    """Both mistakes, each with the type that would have been right."""
    kind = values.dtype.name
    return [(unsigned(values).view(kind), f"u{kind}"), (values.view(f"u{kind}"), kind)]


@pytest.mark.parametrize(("dtype", "step"), [("int8", 6), ("int16", 1), ("int32", 1)])
def test_waveforms_with_the_wrong_sign_are_refused(run, sort, spikes, dtype, step):
    rows = (spikes[0] // step).astype(dtype)
    for wrong, right in wrongly_signed(rows):
        records = RECORDS | {"input.dtype": wrong.dtype.name}
        for process in (
            sort(wrong, status=1),
            run("stream", settings=records, stdin=wrong.tobytes(), status=1),
        ):
            assert f"range of {wrong.dtype}, as {right} samples" in process.stderr
    assert accuracies(spikes[1], sort(unsigned(rows)).labels).min() > 0.98


def test_a_trace_with_the_wrong_sign_is_refused(run, sort_trace, trace):
    """With the last offset, only the troughs of the largest unit wrap round."""
    frames = trace[0]
    for wrong, right in [*wrongly_signed(frames), ((frames + 400).view("uint16"), "int16")]:
        assert f"as {right} samples" in sort_trace(wrong, status=1).stderr
        live = run(
            "stream", settings=raw_settings_for(wrong, RATE), stdin=wrong.tobytes(), status=1
        )
        assert f"as {right} samples" in live.stderr


def test_features_may_lie_at_both_ends_of_their_type(sort):
    rows = np.random.default_rng(0).integers(1, 20, (400, 3), np.uint8)
    rows[::2] += 230
    assert "input.kind=features" in sort(rows, status=1).stderr
    labels = sort(rows, {"input.kind": "features", "cluster.k": 2}).labels
    assert accuracies(np.arange(400) % 2 + 1, labels).min() == 1


def shorted(values):
    """The channel is the second axis of both frames and waveforms."""
    return values[:, [0, 0, 2, 3]].copy()


def clipped(values):
    """Flattens the troughs of the two larger units."""
    return values.clip(-280, 280)


@pytest.mark.parametrize("fault", [shorted, clipped])
def test_shorted_wires_and_clipped_spikes_still_sort(run, sort, sort_trace, spikes, trace, fault):
    rows, truth = fault(spikes[0]), spikes[1]
    assert accuracies(truth, sort(rows).labels).min() > 0.98
    assert trace_accuracies(sort_trace(fault(trace[0])), trace[1], truth).min() > 0.95

    live = RECORDS | {"input.dtype": "int16", "stream.learn_spikes": 500, "stream.replay": 1}
    lines = run("stream", settings=live, stdin=rows.tobytes()).stdout.splitlines()
    labels = np.array([int(line.split(",")[3]) for line in lines])
    assert accuracies(truth[500:], labels[500:]).min() > 0.98


def test_a_clipped_neuron_is_one_good_unit(sort):
    rows, _, truth = together(neuron(1, 400, size=10), neuron(2, 100, size=40))
    result = sort(rows.clip(-700, 700))
    assert accuracies(truth, result.labels).min() > 0.98
    assert result.stdout.count(" good") == 2


def test_the_tiny_units_of_a_real_clipping_tetrode_are_not_good(sort, shared):
    units = read_table(sort(shared / "data/neuralynx/Sample1.ntt").path / "units.csv")
    counts = [int(unit["count"]) for unit in units if unit["verdict"] == "good"]
    assert len(counts) == 2
    assert min(counts) > 1000


@pytest.mark.parametrize("noise", [0, 0.4, 2])
def test_a_nearly_flat_recording_that_rails_has_no_neurons(run, sort_trace, noise):
    random = np.random.default_rng(0)
    frames = random.normal(0, noise, (4 * RATE, 4)).round().astype(np.int16)
    for number, start in enumerate(range(500, len(frames), 500)):
        frames[start : start + [1, 8, 8, 100][number % 4]] = -32768
    result = sort_trace(frames)
    assert "saturated" in result.stderr or "flat" in result.stderr
    assert len(result.labels) < 20
    assert (
        run("stream", settings=raw_settings_for(frames, RATE), stdin=frames.tobytes()).stdout.count(
            "\n"
        )
        < 20
    )


def test_brief_rails_among_spikes_make_no_unit(sort_trace, spikes, trace):
    frames, troughs = trace[0].copy(), trace[1]
    frames[troughs[::5, None] + np.arange(60, 68)] = 32767
    result = sort_trace(frames)
    assert result.summary["units"] == 3
    assert trace_accuracies(result, troughs, spikes[1]).min() > 0.95


def test_a_step_between_joined_files_is_no_spike(sort_trace, spikes, trace):
    frames, troughs = trace
    joins = troughs[[200, 400, 600]] + 90
    offsets = [0, -900, 2000, 0]
    result = sort_trace(*map(np.add, np.split(frames, joins), np.int16(offsets)))
    assert "jumps at 3 of the joins" in result.stderr
    assert np.abs(result.times[:, None] * RATE - joins).min() > 50
    assert trace_accuracies(result, troughs, spikes[1]).min() > 0.98

    within_spikes = sort_trace(*np.split(frames, troughs[100:110] + np.arange(-5, 5)))
    assert np.array_equal(within_spikes.times, sort_trace(frames).times)


@pytest.mark.parametrize("gain", [0.195, 1000])
def test_a_model_notices_another_scale(run, sort, sort_trace, spikes, trace, gain):
    rows, frames = spikes[0] * np.float32(gain), trace[0][:RATE] * np.float32(gain)
    model = sort(spikes[0]).path
    trace_model = sort_trace(trace[0][:RATE]).path
    records = RECORDS | {"input.dtype": "float32"}
    for process in (
        sort(rows, None, "-m", model),
        run("stream", "-m", model, settings=records, stdin=rows.tobytes()),
        sort_trace(frames, arguments=["-m", trace_model], status=None),
    ):
        told = process.stderr.split(" times the scale")[0].split()[-1]
        assert float(told) == pytest.approx(gain, rel=0.2)


@pytest.mark.parametrize(
    ("gain", "told"), [(0.195, "on about 0.2"), (5, "on about 5"), (1000, "saturated")]
)
def test_a_live_trace_on_another_scale_is_told_of(run, sort_trace, trace, gain, told):
    model, frames = sort_trace(trace[0][:RATE]).path, trace[0][:RATE].astype(np.float32)
    same, other = (
        run(
            "stream",
            "-m",
            model,
            settings=raw_settings_for(frames, RATE),
            stdin=(frames * factor).tobytes(),
        ).stderr
        for factor in (1, gain)
    )
    assert told in other
    assert same.startswith("spikesieve: end of input")


def test_a_model_takes_one_of_its_neurons_and_tells_of_another_offset(sort, spikes):
    rows, truth = spikes
    model = sort(rows)
    alone = sort(rows[truth == 2], None, "-m", model.path)
    assert np.mean(alone.labels == model.labels[truth == 2]) > 0.99
    assert "unlike the model" in sort(unsigned(rows), None, "-m", model.path, status=1).stderr
    forced = sort(unsigned(rows), {"input.check_model": "false"}, "-m", model.path)
    assert "900 of 900 spikes fit no unit" in forced.stderr


def test_a_group_with_fewer_spikes_than_k_spares_the_others(sort_trace, spikes, trace):
    quiet = np.random.default_rng(1).normal(0, 20, trace[0].shape).astype(np.int16)
    quiet[1000:1300] = trace[0][100:400]
    settings = {"input.groups": 4, "cluster.k": 3, "detect.threshold": 6}
    result = sort_trace(np.c_[trace[0], quiet], settings=settings)
    assert [group["units"] for group in result.summary["groups"]] == [3, 1]
    assert "fewer distinct spikes than cluster.k" in result.stderr
    result.path /= "group-0"
    assert trace_accuracies(result, trace[1], spikes[1]).min() > 0.95
