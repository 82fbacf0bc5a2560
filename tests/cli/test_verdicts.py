"""The verdicts on what is no single neuron, and on neurons that resemble such things."""

import numpy as np
import pandas as pd
import pytest

RATE, SECONDS = 30000, 200
LAGS = np.arange(32) - 10
FADING, EVEN = np.array([1, 0.5, 0.3, 0.15]), np.array([0.95, 0.75, 1, 0.85])


def course(width=2.5):
    return 0.3 * np.exp(-(((LAGS - 7) / 4) ** 2)) - np.exp(-((LAGS / width) ** 2))


def train(rng, rate, refractory=0.003, seconds=SECONDS):
    times = np.cumsum(refractory + rng.exponential(1 / rate, int(2 * rate * seconds)))
    return times[times < seconds]


def source(rng, times, gains=FADING, size=15, variation=0.08, shape=None):
    """Waveforms in noise of 1, and their times."""
    template = gains[:, None] * (course() if shape is None else shape)
    sizes = size * rng.lognormal(0, variation, (len(times), 1, 1))
    return sizes * template + rng.normal(size=(len(times), *template.shape)), times


def detected(sources, dead_time=0):
    """What a detector with a dead time keeps of them, on a sampling clock."""
    rows, times = (np.concatenate(part) for part in zip(*sources, strict=True))
    times, kept = np.rint(times * RATE) / RATE, []
    for index in np.argsort(times, kind="stable"):
        if not kept or times[index] - times[kept[-1]] >= dead_time:
            kept.append(index)
    return rows[kept].astype(np.float32), times[kept]


def read_units(folder):
    return pd.read_csv(folder / "units.csv", keep_default_na=False, na_values=["nan"])


@pytest.fixture(scope="module")
def judge(sort, fresh_path):
    """judge(*sources) sorts them beside a plain neuron, and gives each source's row of units.csv.

    The clusters are started at the sources, so that these tests do not depend on the search.
    """

    def judge_sources(*sources, dead_time=0, change=lambda rows: rows, times=lambda times: times):
        rng = np.random.default_rng(99)
        sources = [*sources, source(rng, train(rng, 6), FADING[::-1])]
        rows, stamps = detected(sources, dead_time)
        np.save(path := fresh_path(".npy"), times(stamps))
        centres = np.array([change(rows).mean(axis=0).ravel() for rows, _ in sources])
        np.save(start := fresh_path(".npy"), centres)
        settings = {"input.times": path, "input.sample_rate": RATE, "cluster.centers": start}
        units = read_units(sort(change(rows), settings | {"cluster.method": "kmeans"}).path)
        assert units["verdict"].iloc[-1] == "good"
        return [row for _, row in units.iloc[:-1].iterrows()]

    return judge_sources


@pytest.mark.parametrize(
    ("neurons", "rate", "dead_time"), [(3, 5, 0), (5, 2.5, 0.001), (20, 1, 0.0015), (2, 12, 0.0007)]
)
def test_several_neurons_in_one_unit_are_multi_unit(judge, neurons, rate, dead_time):
    rng = np.random.default_rng(neurons)
    times = np.concatenate([train(rng, rate) for _ in range(neurons)])
    (unit,) = judge(source(rng, times), dead_time=dead_time)
    assert (unit.verdict, unit.reason) == ("multi-unit", "refractory violations")


@pytest.mark.parametrize(
    ("rate", "refractory", "dead_time"),
    [
        (1, 0.003, 0),
        (40, 0.0015, 0.0005),
        (3, 0.002, 0.0016),
        (20, 0.002, 0.002),
        (8, 0.008, 0.001),
    ],
)
def test_one_neuron_is_good_at_any_period_and_dead_time(judge, rate, refractory, dead_time):
    rng = np.random.default_rng(1)
    (unit,) = judge(source(rng, train(rng, rate, refractory)), dead_time=dead_time)
    assert unit.verdict == "good"
    assert unit.contamination < 0.02


def test_a_slow_neuron_with_fast_bursts_is_good(judge):
    rng = np.random.default_rng(2)
    first = train(rng, 1, 0.05)
    second = first + 0.0016 + rng.gamma(3, 0.0006, len(first))
    assert judge(source(rng, np.r_[first, second]))[0].verdict == "good"


@pytest.mark.parametrize("share", [0.05, 0.15, 0.3])
def test_contamination_is_the_share_of_random_spikes(judge, share):
    rng = np.random.default_rng(3)
    own = train(rng, 40, 0.004)
    strays = rng.uniform(0, SECONDS, round(len(own) * share / (1 - share)))
    (unit,) = judge(source(rng, np.r_[own, strays]), dead_time=0.001)
    assert unit.contamination == pytest.approx(share, abs=0.03)
    assert unit.accuracy == pytest.approx(1 - share, abs=0.03)


def pulses(rng, period, jitter=0.0, kept=1.0, seconds=SECONDS):
    times = np.arange(0.1, seconds, period)
    return (times + rng.normal(0, jitter, len(times)))[rng.random(len(times)) < kept]


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: pulses(rng, 2),
        lambda rng: pulses(rng, 1 / 60, 2e-5, 0.6),
        lambda rng: np.r_[pulses(rng, 1), pulses(rng, 1) + 0.05],
        lambda rng: np.add.outer(train(rng, 0.2, 1), 0.025 * np.arange(10)).ravel(),
    ],
    ids=["slow", "mains with misses", "paired", "trains"],
)
def test_a_machines_times_are_noise(judge, make):
    rng = np.random.default_rng(4)
    (unit,) = judge(source(rng, make(rng)))
    assert (unit.verdict, unit.reason) == ("noise", "clock-like times")


@pytest.mark.parametrize(
    "make",
    [lambda rng: pulses(rng, 0.5, 0.0002), lambda rng: np.cumsum(rng.normal(0.025, 0.0005, 7000))],
    ids=["follows a stimulus", "pacemaker"],
)
def test_a_well_timed_neuron_is_good(judge, make):
    rng = np.random.default_rng(5)
    assert judge(source(rng, make(rng)))[0].verdict == "good"


def test_coarse_timestamps_are_no_machines(judge):
    rng = np.random.default_rng(6)
    (unit,) = judge(source(rng, train(rng, 60, 0.01)), times=lambda times: times.round(2))
    assert unit.verdict == "good"


@pytest.mark.parametrize(
    ("gains", "variation"), [(EVEN, 0), (np.ones(4), 0.1), (np.array([1, 0.6, -0.5, 0.8]), 0.1)]
)
@pytest.mark.parametrize("pause", [0, 0.05], ids=["at random", "spaced"])
def test_one_signal_on_every_wire_is_noise(judge, gains, variation, pause):
    rng = np.random.default_rng(7)
    (unit,) = judge(source(rng, train(rng, 3, pause), gains, 20, variation))
    assert (unit.verdict, unit.reason) == ("noise", "one shape on every wire")


@pytest.mark.parametrize(
    ("gains", "variation", "pause"),
    [(EVEN, 0.2, 0.1), (np.array([1, 0.55, 0.8, 0.7]), 0, 0.1), (EVEN, 0, 0.003)],
    ids=["stimuli of many strengths", "uneven stimuli", "constant, but refractory"],
)
def test_a_unit_with_only_some_signs_of_an_artefact_is_unsure(judge, gains, variation, pause):
    rng = np.random.default_rng(7)
    (unit,) = judge(source(rng, train(rng, 6, pause), gains, 30, variation))
    assert (unit.verdict, unit.reason) == ("unsure", "may be an artefact")


@pytest.mark.parametrize(
    ("size", "variation", "rate", "pause", "verdict"),
    [
        (60, 0, 6, 0.1, "unsure"),
        (12, 0, 6, 0.1, "unsure"),
        (40, 0, 1.5, 0, "unsure"),
        (60, 0.05, 6, 0.1, "good"),
        (12, 0.1, 6, 0.1, "good"),
        (40, 0.05, 1.5, 0.003, "good"),
        (40, 0, 15, 0.003, "good"),
    ],
)
def test_on_one_wire_a_neuron_varies_or_has_a_refractory_period(
    judge, size, variation, rate, pause, verdict
):
    rng = np.random.default_rng(7)
    event = source(rng, train(rng, rate, pause), FADING[::-1], size, variation, course(6))
    assert judge(event, change=lambda rows: rows[:, 3:])[0].verdict == verdict


@pytest.mark.parametrize("size", [20, 93])
def test_a_neuron_that_all_wires_see_alike_is_known_by_its_firing(judge, size):
    rng = np.random.default_rng(7)
    (unit,) = judge(source(rng, train(rng, 6), np.array([1, 0.9, 0.95, 0.9]), size))
    assert unit.verdict == "good"


def test_neurons_that_are_large_on_every_wire_are_good(judge):
    rng = np.random.default_rng(8)
    shapes = np.array([course(width) for width in (2.2, 2.4, 2.6, 2.8)])
    for neuron in {"gains": EVEN}, {"gains": np.ones(4), "shape": shapes}:
        assert judge(source(rng, train(rng, 3), size=20, **neuron))[0].verdict == "good"


def test_a_lost_packet_on_one_wire_is_noise(judge):
    rng = np.random.default_rng(9)
    (unit,) = judge(source(rng, train(rng, 3), shape=-1.0 * (abs(LAGS - 4) < 6)))
    assert (unit.verdict, unit.reason) == ("noise", "not a spike's shape")


@pytest.mark.parametrize("size", [30, 60])
def test_a_clipped_neuron_is_not_at_the_threshold(judge, size):
    rng = np.random.default_rng(10)
    clipped = source(rng, train(rng, 0.8), size=size)
    assert judge(clipped, change=lambda rows: rows.clip(-30, 30))[0].verdict == "good"


def test_a_clean_unit_of_few_spikes_is_unsure(judge):
    rng = np.random.default_rng(11)
    (unit,) = judge(source(rng, train(rng, 0.3)[:30]))
    assert (unit.verdict, unit.reason) == ("unsure", "too few spikes to judge")


@pytest.mark.parametrize(("size", "verdict"), [(7, "multi-unit"), (11, "good")])
def test_accuracy_counts_the_spikes_under_the_threshold(judge, size, verdict):
    rng = np.random.default_rng(12)
    rows, times = source(rng, train(rng, 10), size=size)
    found = rows[:, 0].min(axis=1) < -7
    (unit,) = judge((rows[found], times[found]))
    assert unit.verdict == verdict
    assert unit.accuracy == pytest.approx(found.mean(), abs=0.12)


def test_the_parts_of_one_neuron_are_unsure_and_two_like_neurons_are_good(judge):
    rng = np.random.default_rng(13)
    times, others = train(rng, 20), train(rng, 5)
    for part in times < 90, rng.random(len(times)) < 0.5:
        units = judge(source(rng, times[part], size=25), source(rng, times[~part], size=12))
        assert [unit.reason for unit in units] == [
            f"may be one neuron with unit {number}" for number in (2, 1)
        ]
    units = judge(source(rng, times, size=25), source(rng, others[others > 130], size=12))
    assert [unit.verdict for unit in units] == ["good"] * 2


def test_a_spikes_late_phase_is_a_duplicate(judge):
    rng = np.random.default_rng(14)
    times = train(rng, 4, 0.01)
    late = source(rng, times[::2] + 0.002, np.roll(FADING, 1), 12)
    assert [unit.reason for unit in judge(source(rng, times), late)] == ["", "duplicate of unit 1"]


@pytest.fixture(scope="module")
def judge_groups(sort, fresh_path):
    """Sorts a recording with a tetrode for each list of (times, size), and gives its units.csv."""

    def judge_recording(groups, seconds):
        rng = np.random.default_rng(98)
        frames = rng.standard_normal((seconds * RATE, len(groups), 4), np.float32)
        for group, sources in enumerate(groups):
            for turn, (times, size) in enumerate([*sources, (train(rng, 8, 0.003, seconds), 14)]):
                template = size * course()[:, None] * np.roll(FADING, turn)
                for frame in np.rint(times[(times > 0.1) & (times < seconds - 0.1)] * RATE):
                    frames[int(frame) + LAGS, group] += template * rng.lognormal(0, 0.05)
        settings = {"input.kind": "recording", "input.sample_rate": RATE, "input.groups": 4}
        result = sort((20 * frames.reshape(len(frames), -1)).astype(np.int16), settings)
        units = read_units(result.path)
        for group, own in units.groupby("group"):
            written = read_units(result.path / f"group-{group}")
            assert written["reason"].tolist() == own["reason"].tolist()
        return units.query("count > 80 and snr > 8")

    return judge_recording


def test_of_a_neuron_in_two_groups_the_better_is_kept(judge_groups):
    times = train(np.random.default_rng(15), 10, seconds=20)
    units = judge_groups([[(times + 0.0001, 18)], [(times, 30)], []], 20)
    (copy,) = units.query("verdict != 'good'").itertuples()
    assert (copy.group, copy.verdict, copy.reason) == (0, "noise", "duplicate of unit 1 of group 1")
    assert len(units) == 5


def test_an_event_on_many_groups_is_noise_and_the_neurons_that_it_drives_are_good(judge_groups):
    rng = np.random.default_rng(16)
    times = train(rng, 10, 0.02, 20)
    groups = [
        [(times, size), (times + rng.normal(0.006, 0.0004, len(times)), 18)]
        for size in (25, 40, 30)
    ]
    units = judge_groups(groups, 20)
    assert units["reason"].tolist() == ["at the same instant on many groups", "", ""] * 3
