import collections
import inspect

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.data.util import nest

from estimator_kit.compat.speed import python_values

Pair = collections.namedtuple("Pair", "first second")
NUMBER = tf.int32


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (TypeError, ValueError, OverflowError) as error:
        return repr(error)


@pytest.mark.parametrize(
    ("types", "values"),
    [
        (NUMBER, (1, 2)),
        (({"b": NUMBER, "a": (NUMBER, NUMBER)}, NUMBER), ({"a": ([1], 2), "b": 3}, {"c": 4})),
        ({10: NUMBER, 9: NUMBER}, {9: 1, 10: 2}),
        (Pair(NUMBER, NUMBER), Pair(1, 2)),
        ((NUMBER, NUMBER), Pair(1, 2)),
        ((NUMBER, NUMBER), [1, 2]),
        ((NUMBER, NUMBER), (1, 2, 3)),
        ({"a": NUMBER}, {"b": 1}),
        ((NUMBER, (NUMBER,)), (1, 2)),
    ],
)
def test_an_element_is_taken_apart_or_refused_as_ever(types, values):
    python_values.speed_up()
    stock = inspect.unwrap(nest.flatten_up_to)
    assert stock is not nest.flatten_up_to
    assert outcome(nest.flatten_up_to, types, values) == outcome(stock, types, values)


@pytest.mark.parametrize("dtype", [None, np.int8, np.float32, bool, object, tf.bfloat16])
def test_a_value_becomes_the_same_array(dtype):
    numpy_compat = pytest.importorskip("tensorflow.python.util.numpy_compat")
    python_values.speed_up()
    stock, dtype = inspect.unwrap(numpy_compat.np_asarray), getattr(dtype, "as_numpy_dtype", dtype)
    for value in (300, [1.5, -2], "7", [b"a"], np.eye(2, 3).T, [[1], [2, 3]], np.int8([1])):
        for order in (None, "C"):
            found, wanted = (
                outcome(x, value, dtype, order) for x in (numpy_compat.np_asarray, stock)
            )
            assert (repr(found), found is value) == (repr(wanted), wanted is value)
