"""The advice below an error that cannot be mended, or that `--tf1` would mend."""

import array
import xml.etree.ElementTree

import numpy as np
import pytest

from estimator_kit.compat.legacy import hints

NEW_NUMPY = pytest.mark.skipif(hasattr(np.ndarray, "tostring"), reason="This NumPy still has it.")


@pytest.mark.parametrize(
    ("statement", "cure"),
    [
        pytest.param("int(np.ones(1))", "numpy<2.3", marks=NEW_NUMPY),
        pytest.param("np.ones(1).tostring()", "numpy<2.3", marks=NEW_NUMPY),
        pytest.param("np.npv", "numpy-financial", marks=NEW_NUMPY),
        ("list(map(np.array, [[[1], [2, 3]]]))", "dtype=object"),
        ("array.array('b').tostring()", "tobytes"),
        ("xml.etree.ElementTree.Element('a').getchildren()", "list(element)"),
        ("raise ImportError(\"No module named 'imp'\")", "pip install zombie-imp"),
        ("raise ImportError(\"No module named 'imghdr'\")", "pip install standard-imghdr"),
    ],
)
def test_hints(statement, cure):
    with pytest.raises((AttributeError, ImportError, TypeError, ValueError)) as caught:
        exec(statement, {"np": np, "array": array, "xml": xml})
    assert cure in hints.advice(caught.value)


@pytest.mark.parametrize(
    ("statement", "needs_tf1"),
    [
        ("tf.contrib", True),
        ("tf.train.AdamOptimizer", True),
        ("tf.estimator.tpu", True),
        ("tf.losses.softmax_cross_entropy", True),
        ("tf.keras.backend.get_session", True),
        ("tf.data.Dataset.range(1).make_one_shot_iterator()", True),
        ("tf.reduce_sum([1], keep_dims=True)", True),
        ("from tensorflow import gfile", True),
        ("import tensorflow.contrib.slim", True),
        ("tf.zeros([1]).shape[0].value", True),
        ("tf.compat.v1.placeholder(tf.bool)", True),
        ("tf.no_such_thing", False),
        ("import no_such_thing", False),
        ("1 / 0", False),
    ],
)
def test_which_errors_get_the_hint(statement, needs_tf1):
    with pytest.raises(
        (AttributeError, ImportError, RuntimeError, TypeError, ZeroDivisionError)
    ) as caught:
        exec(f"import tensorflow as tf; {statement}")
    assert hints.needs_tf1(caught.value) == needs_tf1
