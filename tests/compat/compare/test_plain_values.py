"""Two rounds of a loop are told apart by what their functions hold."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.compare import plain_values


class Reader:
    def __init__(self, path):
        self.path = path

    def read(self):
        return self.path


def with_a_config_class(x):
    return eval("lambda: lambda: Config.rate", {"Config": type("Config", (), {"rate": x})})


@pytest.mark.parametrize(
    "make",
    [
        lambda x: lambda: x,
        lambda x: functools.partial(print, end=x),
        lambda x: Reader(x).read,
        lambda x: lambda rows={"x": np.full(3, x)}: rows,  # noqa: B008
        lambda x: functools.partial(print, tf.train.AdamOptimizer(x / 10)),
        with_a_config_class,
    ],
    ids=["closure", "partial", "method", "array", "optimizer", "config"],
)
def test_functions_are_alike_only_with_the_same_values(make):
    first, same, other = (plain_values.of_items({"function": make(x)}) for x in (1, 1, 2))
    assert first == same != other
