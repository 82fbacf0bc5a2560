"""What real rigs record: ringing spikes, both signs, noise, hum, dying wires and lost packets; and
the choice of the time to sort."""

import io

import numpy as np
import pytest
from helpers import read_table
from numpy.testing import assert_allclose, assert_array_equal
from rigs import write_open_ephys
from scipy.signal import butter, sosfilt
from wires import SECONDS, THREE, Rig


@pytest.fixture(scope="module")
def offline(sort, fresh_path):
    def sort_rig(rig, settings=None, *arguments, **options):
        rig.frames.tofile(path := fresh_path(".bin"))
        return sort(path, rig.settings | (settings or {}), *arguments, **options)

    return sort_rig


@pytest.fixture(scope="module")
def live(run):
    def stream_rig(rig, *arguments):
        keys = rig.settings | {"stream.learn_spikes": 300, "stream.replay": 1}
        text = run("stream", *arguments, settings=keys, stdin=rig.frames.tobytes()).stdout
        answers = np.loadtxt(io.StringIO(text), delimiter=",")
        return answers[:, 1] / rig.rate, answers[:, 3].astype(int)

    return stream_rig


@pytest.fixture(scope="module")
def clean(offline):
    return offline(Rig())


def intervals(result):
    rows = read_table(result.path / "intervals.csv")
    return [
        (float(row["start"]), float(row["stop"]), row["channels"], row["cause"]) for row in rows
    ]


def accuracy(rig, result, *period):
    return rig.match(result.times, result.labels, *period)[1]


def assert_live_is_offline(live, rig, result):
    times, labels = live(rig, "-m", result.path)
    assert_array_equal(times, result.times)
    assert_array_equal(labels, result.labels)


def test_a_clean_recording_loses_no_time(clean):
    assert intervals(clean) == []
    assert (clean.model["recording"]["mains"], clean.model["recording"]["polarity"]) == (
        0,
        "negative",
    )
    assert accuracy(Rig(), clean) > 0.97


@pytest.mark.parametrize(
    ("rate", "height", "width", "gains"),
    [
        (25000, 1200, 0.35, [1]),
        (30000, 3000, 0.45, [1, 0.6]),
        (15000, -800, 0.3, [1]),
        (32000, 5000, 0.16, [1]),
    ],
)
def test_a_large_or_broad_spike_is_one_event(offline, rate, height, width, gains):
    rig = Rig([(height, width, gains)], rate)
    result = offline(rig)
    assert len(result.times) < 1.02 * len(rig.trains[0])
    assert accuracy(rig, result) > 0.97


def test_bursts_survive(offline):
    rig = Rig([(400, 0.2, [1, 0.5])], burst=4)
    result = offline(rig)
    assert accuracy(rig, result) > 0.95
    assert intervals(result) == []


def test_a_rare_upward_neuron_is_timed_at_its_own_peak(offline, live):
    rig = Rig([(200, 0.15, [1]), (120, 0.12, [1])])
    rig.trains.append(rig.fire(-150, 0.2, [1], interval=0.4))
    result = offline(rig)
    assert result.model["recording"]["polarity"] == "both"
    assert accuracy(rig, result) > 0.9
    assert_live_is_offline(live, rig, result)


@pytest.mark.parametrize(("rate", "mains", "wander"), [(20000, 50, 0), (30000, 60.04, 0.04)])
def test_hum_is_removed(offline, live, rate, mains, wander):
    rig = Rig(rate=rate)
    phase = 2 * np.pi * (mains * rig.clock + wander * 3 * np.sin(rig.clock / 3))
    rig.trace += np.outer(
        sum(400 / k * np.sin(k * phase + k * k) for k in range(1, 20)), [1, 0.7, 1.2, 0.9]
    )
    result = offline(rig)
    assert f"multiples of {round(mains)}." in result.stderr
    assert accuracy(rig, result, 0.5) > 0.96
    assert max(result.model["recording"]["noise"]) < 10
    assert_live_is_offline(live, rig, result)


def test_a_line_besides_the_hum_is_removed_too(offline, live):
    rig = Rig()
    for frequency, height in (300, 100), (420, 80), (1000, 40):
        rig.trace += height * np.sin(2 * np.pi * frequency * rig.clock)[:, None]
    result = offline(rig)
    assert result.model["recording"]["second_mains"] > 0
    assert accuracy(rig, result, 0.8) > 0.96
    assert_live_is_offline(live, rig, result)


def test_a_neuron_that_follows_a_50_hz_stimulus_is_not_hum(offline):
    rig = Rig([(200, 0.15, [1])], jitter=0.0001)
    result = offline(rig)
    assert result.model["recording"]["mains"] == 0
    assert accuracy(rig, result) > 0.99


def test_chewing_is_left_out(offline, live):
    rig = Rig()
    muscle = sosfilt(
        butter(2, [200, 3000], "band", fs=rig.rate, output="sos"),
        rig.random.normal(size=len(rig.clock)),
    )
    chews = (rig.clock < 10) * np.sin(2 * np.pi * 4 * rig.clock).clip(0) ** 2
    rig.trace += np.outer(300 * muscle * chews, [1, 0.9, 1.1, 1])
    result = offline(rig)
    assert accuracy(rig, result, 10.2) > 0.97
    lost = sum(stop - start for start, stop, *rest in intervals(result) if rest == ["all", "noise"])
    assert 9.5 < lost < 10.2
    for unit in read_table(result.path / "units.csv"):
        assert_allclose(float(unit["rate"]), int(unit["count"]) / (SECONDS - lost), rtol=0.01)
    assert_live_is_offline(live, rig, result)


def test_the_threshold_follows_a_rise_of_the_noise(offline):
    rig = Rig()
    rig.trace += (rig.clock[:, None] > 12) * rig.random.normal(0, 18, rig.trace.shape)
    result = offline(rig)
    assert len(result.times) < 1.2 * sum(map(len, rig.trains))
    assert accuracy(rig, result, 0, 12) > 0.97
    assert accuracy(rig, result, 12) > 0.8


@pytest.mark.parametrize(
    ("cause", "noise"), [("saturated or frozen", 0), ("flat", 0.7), ("noise", 100)]
)
def test_the_other_wires_go_on_under_the_same_numbers(offline, live, clean, cause, noise):
    rig = Rig()
    rig.trace[12 * rig.rate :, 1] = rig.random.normal(0, noise, 12 * rig.rate)
    result = offline(rig)
    start, stop, *rest = intervals(result)[-1]
    assert (12 <= start < 12.1, stop, rest) == (
        True,
        pytest.approx(SECONDS, abs=0.001),
        ["1", cause],
    )
    for answers in (result.times, result.labels), live(rig, "-m", clean.path):
        (before, _), (after, least) = rig.match(*answers, 0, 12), rig.match(*answers, 12.1)
        assert before == after
        assert least > 0.9


@pytest.mark.parametrize("start", [0, 5])
def test_a_wire_that_is_noisy_for_most_of_the_time_is_left_out(offline, start):
    rig = Rig()
    rig.trace[:, 1] += (rig.clock > start) * rig.random.normal(0, 200, len(rig.clock))
    result = offline(rig)
    assert [row[2:] for row in intervals(result)] == [("1", "bad channel")]
    assert accuracy(rig, result) > 0.9


def test_a_wire_with_a_higher_gain_is_kept(offline):
    rig = Rig()
    rig.trace[:, 1] *= 5
    assert intervals(offline(rig)) == []


def test_a_model_serves_a_session_in_which_a_wire_is_dead(offline, clean):
    rig = Rig()
    rig.trace[:, 2] = 0
    result = offline(rig, None, "-m", clean.path)
    units, least = rig.match(result.times, result.labels)
    assert units == rig.match(clean.times, clean.labels)[0]
    assert least > 0.9


@pytest.mark.parametrize("factor", [0.3, 3])
def test_a_stream_outgrows_an_unusual_first_second(live, factor):
    rig = Rig()
    rig.trace[: rig.rate] *= factor
    assert rig.match(*live(rig), 14)[1] > 0.9


@pytest.mark.parametrize(("neurons", "length"), [(THREE, 4), ([(200, 0.15, [1])], 12)])
def test_lost_packets_are_no_spikes(offline, neurons, length):
    rig = Rig(neurons)
    rig.trace += 700
    starts = np.arange(1, 100) * 4321
    rig.trace[starts[:, None] + np.arange(length)] = 0
    result = offline(rig)
    assert [row[2:] for row in intervals(result)] == [("all", "lost packet")] * len(starts)
    assert np.abs(result.times[:, None] - starts / rig.rate).min() > 0.001
    assert accuracy(rig, result) > 0.93


def test_a_run_without_spikes_says_so(offline, clean):
    rig = Rig([(0, 0.15, [1])])
    assert "no spikes of a neuron were found. The likely causes" in offline(rig).stderr
    assert "no spikes" not in clean.stderr


def test_only_the_chosen_time_of_a_recording_is_sorted(offline, tmp_path):
    rig = Rig()
    rig.trace[(rig.clock < 4) | ((rig.clock > 10) & (rig.clock < 12))] *= 30
    (tmp_path / "bad.csv").write_text("start,stop\n10,12\n")
    result = offline(rig, {"input.time_range": [4, 20], "input.exclude": tmp_path / "bad.csv"})
    assert intervals(result) == [
        (0, 4, "all", "time range"),
        (10, 12, "all", "excluded"),
        (20, 24, "all", "time range"),
    ]
    assert np.all((result.times > 4) & (result.times < 20) & (np.abs(result.times - 11) > 1))
    assert min(accuracy(rig, result, 4.01, 9.99), accuracy(rig, result, 12.01, 19.99)) > 0.95
    for unit in read_table(result.path / "units.csv"):
        assert_allclose(float(unit["rate"]), int(unit["count"]) / 14, rtol=1e-6)


def test_times_are_chosen_on_the_rigs_clock(sort, tmp_path):
    rig = Rig(rate=25000)
    clock = np.arange(len(rig.clock)) + 25000 * np.where(rig.clock < 12, 100, 150)
    result = sort(
        write_open_ephys(tmp_path / "rig", rig.frames, clock), {"input.exclude": [105, 106]}
    )
    assert_allclose([row[:2] for row in intervals(result)], [(105, 106), (112, 162)], atol=1e-4)
    assert [row[3] for row in intervals(result)] == ["excluded", "gap"]
    assert "saturated" not in result.stderr


def test_excluded_spikes_of_a_file_keep_their_rows_and_have_no_say(run, sort, simulate, fresh_path):
    made = simulate({"simulate.spikes": 1500, "simulate.units": 3})
    waveforms, times = made.waveforms, made.times
    start, stop = times[500], times[1000]
    keys = {"input.times": made.path / "times.npy", "input.exclude": [[start, stop]]}
    result = sort(made.path / "waveforms.npy", keys)
    valid = (times < start) | (times >= stop)
    np.save(kept := fresh_path(".npy"), times[valid])
    alone = sort(waveforms[valid], {"input.times": kept})
    assert_array_equal(result.labels[valid], alone.labels)
    assert_array_equal(result.features[valid], alone.features)
    assert not result.labels[~valid].any()
    assert_allclose(intervals(result)[0][:2], (start, stop))
    for unit in read_table(result.path / "units.csv"):
        seconds = np.ptp(times) - (stop - start)
        assert_allclose(float(unit["rate"]), int(unit["count"]) / seconds, rtol=0.01)
    run("export", result.path, "phy", settings={"input.sample_rate": 30000})
    run("curate", result.path, "--merge", "1,2", "-o", curated := fresh_path())
    assert not np.load(curated / "labels.npy")[~valid].any()


def test_a_gain_gives_microvolts(offline, sort, simulate, clean):
    scaled = offline(Rig(), {"input.gain": 0.25})
    assert_allclose(scaled.templates, clean.templates / 4)
    waveforms = simulate({"simulate.spikes": 300, "simulate.units": 2}).waveforms
    assert_allclose(sort(waveforms, {"input.gain": 2}).templates, 2 * sort(waveforms).templates)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"input.time_range": [30, 40]}, "leave nothing to sort; its times run from 0 to 24 s"),
        ({"input.time_range": [[1, 2], [3, 4]]}, "takes one start and one stop"),
        ({"input.exclude": [5, 2]}, "does not end after it begins"),
        ({"input.exclude": [1, 2, 3]}, "give a start and a stop"),
    ],
)
def test_impossible_times_are_refused(offline, keys, message):
    assert message in offline(Rig([(0, 0.15, [1])]), keys, status=2).stderr
