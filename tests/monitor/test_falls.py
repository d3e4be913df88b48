"""Seeded simulations: which falls are raised, and when they end."""

import numpy as np
import pytest

from streamnb.monitor.falls import FallDetector
from streamnb.monitor.history import OF_ACCURACY
from tests.support.simulated import Simulation

RUNS = range(20)


def run(seed, *stretches):
    """For each stretch of accuracy and rows: the falls raised, and if one held after each batch."""
    chance, detector, rows, results = np.random.default_rng(seed), FallDetector(), 0, []
    for accuracy, length in stretches:
        raised, held, end = [], [], rows + length
        while rows < end:
            size = min(end - rows, int(chance.choice([1, 20, 100, 500, 2000])))
            raised += detector.add_each(
                (chance.random(size) < accuracy).tobytes(), rows, OF_ACCURACY
            )
            held.append(detector.fall is not None)
            rows += size
        results.append((raised, held))
    assert len(detector.buckets) < 250
    return results


@pytest.mark.parametrize(("before", "after"), [(0.85, 0.78), (0.95, 0.88)])
def test_a_lasting_fall_is_raised_and_never_cleared_and_a_second_is_raised_too(before, after):
    for seed in RUNS:
        stable, first, second = run(seed, (before, 5000), (after, 40_000), (after - 0.1, 5000))
        assert (len(stable[0]), len(first[0]), len(second[0])) == (0, 1, 1)
        assert first[1] == sorted(first[1])
        assert all(second[1])


@pytest.mark.parametrize(("usual", "low"), [(0.85, 0.78), (0.95, 0.88), (0.85, 0.3)])
def test_a_real_recovery_clears(usual, low):
    for seed in RUNS:
        _, fallen, recovered = run(seed, (usual, 5000), (low, 5000), (usual, 25_000))
        assert fallen[1][-1]
        assert (recovered[0], recovered[1][-1]) == ([], False)


def test_a_recovery_in_part_does_not_clear():
    for seed in RUNS:
        *_, (_, held) = run(seed, (0.85, 5000), (0.4, 2000), (0.76, 20_000))
        assert all(held)


def test_a_fall_below_what_a_young_model_has_since_reached_is_raised():
    for seed in RUNS[:5]:
        *growing, (raised, _) = run(seed, (0.5, 2000), (0.7, 2000), (0.85, 5000), (0.78, 8000))
        assert [len(falls) for falls, _ in growing] + [len(raised)] == [0, 0, 0, 1]


@pytest.mark.slow
def test_stable_streams_of_100000_raise_at_most_one_alarm_in_all():
    alarms = 0
    for seed in RUNS:
        stream = Simulation(seed, shares=[0.45, 0.45, 0.05, 0.05])
        stream.learn(100_000, accuracy=[0.99, 0.85, 0.5, 0.95][seed % 4], batch=400)
        alarms += len(stream.history.notes.drifts)
    assert alarms <= 1
