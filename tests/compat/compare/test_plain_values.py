"""Two rounds of a loop are told apart by what their functions hold."""

import functools

import numpy as np
import pytest

from estimator_kit.compat.compare import plain_values


class Reader:
    def __init__(self, path):
        self.path = path

    def read(self):
        return self.path


@pytest.mark.parametrize(
    "make",
    [
        lambda x: lambda: x,
        lambda x: functools.partial(print, end=x),
        lambda x: Reader(x).read,
        lambda x: lambda rows={"x": np.full(3, x)}: rows,  # noqa: B008
    ],
    ids=["closure", "partial", "method", "array"],
)
def test_functions_are_alike_only_with_the_same_values(make):
    first, same, other = (plain_values.of_items({"function": make(x)}) for x in (1, 1, 2))
    assert first == same != other
