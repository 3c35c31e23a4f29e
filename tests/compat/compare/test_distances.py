"""The size of a difference, and the short vectors that stand for updates."""

import math

import numpy as np
import pytest

from estimator_kit.compat.compare import distances


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([4.0, 200.0, 2.0], [4.0, 220.0, 2.0], 0.1),
        pytest.param([1e-9], [3e-9], 2, id="small values count"),
        pytest.param([8.0, 8.0, 0.0], [8.0, 8.0, 2.0], 0.25, id="zero counts as the median"),
        ([math.nan, math.inf, 1], [math.nan, math.inf, 1], 0),
        ([1.0], [math.nan], math.inf),
        ([math.inf], [1.0], math.inf),
        ([2**60, 1], [2**60 + 1, 1], 0.5),
        ([1.0], [[1.0]], math.inf),
        (np.array([b"a"], object), np.array([b"b"], object), 1),
    ],
)
def test_difference(old, new, expected):
    assert distances.difference(old, new) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["dense", "one element", "last element", "equal rows"])
def test_a_sketch_keeps_the_length_of_an_update(kind):
    update = np.zeros((500, 1024), np.float32)
    if kind == "dense":
        update = np.random.default_rng(0).normal(size=update.shape)
    elif kind == "equal rows":
        update += np.linspace(0, 1, 1024)
    else:
        update[(7, 9) if kind == "one element" else (-1, -1)] = 3
    found = distances.length(distances.sketch(update))
    assert found == pytest.approx(np.linalg.norm(update), rel=0.25)


def test_a_nudge_spares_ids_and_goes_both_ways():
    batch = {"x": np.float32([3, 0.3]), "id": np.int64([5])}
    up, down = (distances.nudged_batch(batch, direction) for direction in distances.DIRECTIONS)
    assert (up["x"][0], up["id"][0]) == (3, 5)
    assert (up["x"][1] - batch["x"][1]) * (down["x"][1] - batch["x"][1]) < 0
