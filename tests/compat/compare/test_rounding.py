"""Weights that only rounding errors move are told from those that really differ."""

import numpy as np
import pytest

from estimator_kit.compat.compare import rounding


@pytest.mark.parametrize("slot", ["w/Adam", "w/adam_m", "training/Adam/w/m"])
@pytest.mark.parametrize(
    ("gradients", "expected"),
    [
        ([1, -1e-8], [("w", [False, True])]),
        pytest.param([1, 1e-8], [], id="another learning rate"),
        pytest.param([1, 1e-3], [], id="another gradient"),
    ],
)
def test_only_rounding_counts_as_noise(slot, gradients, expected):
    old = {"w": np.zeros(2), slot: np.array([1, 1e-8])}
    new = {"w": np.full(2, 0.01), slot: np.array(gradients)}
    assert [
        (name, list(mask)) for name, mask in rounding.find_noisy_weights(old, new, 1e-5)
    ] == expected


def test_a_faint_gradient_is_named():
    values = {"a": np.ones(1), "a/Adam": np.ones(1), "b": np.ones(1), "b/Adam": np.full(1, 1e-4)}
    assert [name for name in values if rounding.has_tiny_gradient(name, values)] == ["b"]
